#include "cli/scoreboard.h"

#include <math.h>

#include "base/error.h"
#include "base/output.h"
#include "cli/experiment.h"
#include "cli/terminal.h"
#include "report/report.h"
#include "results/cases.h"
#include "results/record.h"

void vb_scoreboard_start(struct vb_scoreboard *scoreboard, const struct vb_board *board,
                         const char *folder)
{
    json_t *run =
        vb_run_record(board->record, json_pack("{so}", "command", vb_cli_command_words()));
    *scoreboard = (struct vb_scoreboard){board, folder, run, json_array()};
}

void vb_scoreboard_free(struct vb_scoreboard *scoreboard)
{
    json_decref(scoreboard->run);
    json_decref(scoreboard->records);
}

bool vb_scoreboard_add(void *context, json_t *record, struct vb_error *error)
{
    struct vb_scoreboard *scoreboard = context;
    g_autofree char *path = g_build_filename(scoreboard->folder, "results.jsonl", NULL);
    if (!vb_output_folder(scoreboard->folder, error))
        return false;
    json_object_set(record, "run", json_object_get(scoreboard->run, "id"));
    json_array_append(scoreboard->records, record);
    return (json_array_size(scoreboard->records) > 1 ||
            vb_records_append(path, scoreboard->run, error)) &&
           vb_records_append(path, record, error);
}

/* Notes what is wrong with the record, and is false then. */
static bool check(const json_t *record)
{
    g_autoptr(GString) name = g_string_new(json_string_value(json_object_get(record, "label")));
    double filler = vb_json_number(record, "filler.rows");
    if (filler > 0)
        vb_append(name, " with a filler of ", vb_format(VB_UNIT_COUNT, filler).text, NULL);
    if (!vb_case_has_status(record, "ok"))
        vb_note("%s: %s: %s", name->str, json_string_value(json_object_get(record, "status")),
                json_string_value(json_object_get(record, "reason")));
    if (json_is_null(vb_json_find(record, "guardrail.passed")))
        vb_note("%s: the guardrail has no score to check: that takes evidence or a reader",
                name->str);
    const json_t *fallen = vb_json_find(record, "guardrail.fallen");
    for (size_t i = 0; i < json_array_size(fallen); i++) {
        const char *score = json_string_value(json_array_get(fallen, i));
        const json_t *paired =
            json_object_get(vb_json_find(record, "guardrail.differences"), score);
        vb_note("%s: %s is %.4f below exact search, beyond the margin of %g", name->str, score,
                fabs(vb_json_number(paired, "difference")),
                vb_json_number(record, "guardrail.margin"));
    }
    return vb_case_has_status(record, "ok") && !json_array_size(fallen);
}

bool vb_scoreboard_finish(const struct vb_scoreboard *scoreboard, bool json, struct vb_error *error)
{
    g_autofree char *page = g_build_filename(scoreboard->folder, "report.html", NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    vb_progress_clear();
    for (size_t i = 0; json && i < json_array_size(scoreboard->records); i++)
        vb_print_json(json_incref(json_array_get(scoreboard->records, i)));
    if (!json)
        vb_board_append_plain(text, scoreboard->board, scoreboard->records);
    fputs(text->str, stdout);
    if (!vb_report_write((const char *[]){scoreboard->folder, NULL},
                         &(struct vb_report_spec){.output = page}, error))
        return false;
    if (!json)
        printf("\nReport: %s\n", page);
    fflush(stdout);
    bool passed = true;
    for (size_t i = 0; i < json_array_size(scoreboard->records); i++)
        passed &= check(json_array_get(scoreboard->records, i));
    error->kind = VB_ERROR_NONE;
    return passed;
}
