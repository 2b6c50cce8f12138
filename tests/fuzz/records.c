/* A file of records, read for each kind of report, for a comparison and for resuming. */
#include "fuzz.h"
#include "report/compare.h"
#include "report/report.h"
#include "results/store.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const outputs[] = {"out.html",   "out.md",   "out.csv",
                                          "out.sqlite", "suite.db", "memory.csv"};
    const size_t choice = size % (G_N_ELEMENTS(outputs) + 2);
    g_autofree char *path = scratch_file("results.jsonl", bytes, size);
    struct vb_error error;
    if (choice < G_N_ELEMENTS(outputs)) {
        g_autofree char *output = scratch_path(outputs[choice]);
        struct vb_report_spec spec = {
            .output = output,
            .table = g_str_has_suffix(output, "memory.csv") ? "memory" : NULL,
            .schema = g_str_has_suffix(output, ".db") ? VB_SCHEMA_FAISS_SUITE : VB_SCHEMA_VECBENCH};
        vb_report_write((const char *[]){path, NULL}, &spec, &error);
    } else if (choice == G_N_ELEMENTS(outputs)) {
        json_auto_t *same = vb_compare(path, path, 0.05, &error);
        REQUIRE(!same || json_is_integer(json_object_get(same, "regressions")));
    } else {
        size_t torn = 0;
        json_decref(vb_records_load(path, &torn, &error));
    }
    return 0;
}
