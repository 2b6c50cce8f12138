#include "cli/experiment.h"

#include <math.h>
#include <string.h>

#include "base/output.h"
#include "cli/terminal.h"
#include "kernels/kernels.h"
#include "measure/cache.h"
#include "report/report.h"
#include "results/record.h"

bool vb_cli_write_experiment(struct vb_experiment *experiment, const char *folder, const char *name,
                             const char *text, struct vb_error *error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return vb_output_folder(folder, error) && vb_output_save(path, text, strlen(text), error) &&
           vb_experiment_load(experiment, path, error);
}

json_t *vb_cli_command_words(void)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    json_t *words = json_array();
    g_file_get_contents("/proc/self/cmdline", &text, &size, NULL);
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        json_array_append_new(words, vb_json_setting(text + at));
    return words;
}

static json_t *run_record(const struct vb_experiment *experiment)
{
    json_t *text = vb_json_setting(experiment->text);
    g_autofree char *hash = vb_hash_json(text);
    return vb_run_record(experiment->name,
                         json_pack("{so s{so ss so}}", "command", vb_cli_command_words(),
                                   "experiment", "path", vb_json_text(experiment->path), "hash",
                                   hash, "text", text));
}

static void note_resume(const struct vb_plan *plan, const struct vb_journal *journal,
                        const char *folder)
{
    size_t finished = 0;
    for (size_t i = 0; i < plan->cases->len; i++)
        finished += vb_journal_is_final(json_object_get(journal->cases, vb_plan_at(plan, i)->id));
    if (journal->torn)
        vb_note("%s: skipped %zu line%s cut short by a crash", journal->results, journal->torn,
                journal->torn == 1 ? "" : "s");
    if (journal->set_aside)
        vb_note("%zu old case%s moved to %s/earlier.jsonl: the experiment, data, software or "
                "machine has changed",
                journal->set_aside, journal->set_aside == 1 ? "" : "s", folder);
    if (json_object_size(journal->passes))
        vb_note("resuming: %zu of %u cases are already done", finished, plan->cases->len);
}

static bool open_folder(const struct vb_experiment *experiment, const struct vb_plan *plan,
                        const char *folder, struct vb_journal *journal, struct vb_error *error)
{
    if (!vb_journal_open(journal, folder, plan, error))
        return false;
    note_resume(plan, journal, folder);
    json_auto_t *record = run_record(experiment);
    return vb_journal_add(journal, record, error);
}

static bool measure(const struct vb_ranks *ranks, const struct vb_experiment *experiment,
                    struct vb_plan *plan, const char *folder, struct vb_schedule schedule,
                    struct vb_journal *journal, struct vb_error *error)
{
    schedule.progress = ranks->count == 1 ? vb_terminal_progress() : NULL;
    return vb_ranks_agree(ranks, vb_isa_check(error), error) &&
           vb_spread_identify(ranks, plan, error) &&
           vb_ranks_agree(ranks,
                          ranks->rank || open_folder(experiment, plan, folder, journal, error),
                          error) &&
           vb_spread_run(ranks, &schedule, plan, journal, error);
}

bool vb_cli_measure(const struct vb_experiment *experiment, struct vb_plan *plan,
                    const char *folder, struct vb_schedule schedule, struct vb_journal *journal,
                    struct vb_error *error)
{
    return measure(&vb_one_rank, experiment, plan, folder, schedule, journal, error);
}

bool vb_cli_report(const char *folder, bool findings, struct vb_error *error)
{
    g_autofree char *page = g_build_filename(folder, "report.html", NULL);
    g_autoptr(GPtrArray) headlines = g_ptr_array_new_with_free_func(g_free);
    struct vb_report_spec spec = {.output = page, .headlines = headlines};
    if (!vb_report_write((const char *[]){folder, NULL}, &spec, error))
        return false;
    for (size_t i = 0; findings && i < headlines->len; i++)
        printf("\n%s\n", (const char *)headlines->pdata[i]);
    if (findings)
        printf("\nReport: %s\n", page);
    return true;
}

static void print_case(const struct vb_planned_case *planned, const json_t *record)
{
    g_autofree char *data = vb_case_describe_data(planned), *load = vb_case_describe_load(planned);
    g_autofree char *engine = vb_case_describe_engine(planned);
    const char *reason = json_string_value(json_object_get(record, "reason"));
    double recall = vb_json_number(record, "summary.recall");
    vb_progress_clear();
    printf("%-24s %-32s %-44s ", data, load, engine);
    if (reason)
        printf("%s: %s", json_string_value(json_object_get(record, "status")), reason);
    else
        printf("%9.0f QPS  p50 %9.1f us", vb_json_number(record, "summary.qps"),
               vb_json_number(record, "summary.latency_us.p50"));
    if (!reason && !isnan(recall))
        printf("  recall %.4f", recall);
    putchar('\n');
    fflush(stdout);
}

/* An engine that is missing, too big or short of its recall is a result, and no fault of the run.
 */
static bool summarize(const struct vb_plan *plan, const struct vb_journal *journal,
                      struct vb_error *error)
{
    static const struct {
        const char *name;
        bool is_fault;
    } statuses[] = {{"ok", false},   {"unsupported", false}, {"recall_not_reached", false},
                    {"wrong", true}, {"failed", true},       {"timeout", true}};
    g_autoptr(GString) text = g_string_new(NULL);
    bool faulty = false;
    for (size_t s = 0; s < G_N_ELEMENTS(statuses); s++) {
        size_t count = 0;
        for (size_t i = 0; i < plan->cases->len; i++) {
            const json_t *record = json_object_get(journal->cases, vb_plan_at(plan, i)->id);
            count += vb_case_has_status(record, statuses[s].name);
        }
        if (count)
            g_string_append_printf(text, "%s%zu %s", text->len ? ", " : "", count,
                                   statuses[s].name);
        faulty |= count && statuses[s].is_fault;
    }
    if (!faulty)
        printf("Cases: %s\n", text->str);
    return !faulty || VB_FAIL(error, "cases: %s; the report gives the reasons", text->str);
}

bool vb_cli_run(const struct vb_ranks *ranks, const struct vb_experiment *experiment,
                const char *folder, uint64_t memory, struct vb_error *error)
{
    VB_AUTO_PLAN plan = {0};
    VB_AUTO_JOURNAL journal = {0};
    struct vb_schedule schedule = {.memory = memory, .ended = print_case};
    return vb_ranks_agree(ranks, vb_plan_make(&plan, experiment, error), error) &&
           measure(ranks, experiment, &plan, folder, schedule, &journal, error) &&
           (ranks->rank ||
            (vb_cli_report(folder, true, error) && summarize(&plan, &journal, error)));
}
