/* MemoryAgentBench's tasks, or TAU-2's results. No model is asked. */
#include "quality/agent_tasks.h"
#include "fuzz.h"
#include "quality/agent_tau2.h"

static bool check_record(void *context, json_t *record, struct vb_error *error)
{
    (void)context, (void)error;
    g_autofree char *line = json_dumps(record, 0);
    REQUIRE(line);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree char *path = scratch_file("input.json", bytes, size);
    struct vb_error error;
    VB_AUTO_DOCUMENT document = {0};
    if (!vb_document_open(&document, path, &error))
        return 0;
    const struct vb_node *first = vb_document_next(&document);
    if (vb_is_tau2(first)) {
        g_autoptr(GPtrArray) runs = vb_tau2_runs_new();
        if (vb_tau2_add(runs, &document, first))
            vb_tau2_report(runs, check_record, NULL, &error);
        return 0;
    }
    const struct vb_agent_selection selection = {
        .questions = size % 3, .chunk_tokens = 4 + size % 7, .has_judge = size % 2};
    VB_AUTO_AGENT_TASKS tasks = {0};
    if (vb_agent_tasks_load(&tasks, &document, first, &selection))
        for (size_t i = 0; i < tasks.memories->len; i++)
            REQUIRE(g_utf8_validate(tasks.memories->pdata[i], -1, NULL));
    return 0;
}
