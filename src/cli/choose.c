#include "experiment/choose.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/matrix.h"
#include "base/output.h"
#include "base/threads.h"
#include "cli/case_text.h"
#include "cli/commands.h"
#include "cli/experiment.h"
#include "cli/terminal.h"
#include "report/duel.h"
#include "report/findings.h"
#include "results/record.h"

struct values {
    struct vb_choice_spec spec;
    const char *folder;
};

static const struct vb_option options[] = {
    {VB_FLAG("recall", REAL, spec.recall), .min = 0.001, .max = 1, .fallback = "0.95",
     .placeholder = "R", .help = "the least recall that will do"},
    {VB_FLAG("memory", BYTES, spec.memory), .min = 1, .help = "the largest index that will do"},
    {VB_FLAG("time", SECONDS, spec.seconds), .min = 1, .max = 1e7, .fallback = "10m",
     .help = "stop trying engines after this long"},
    {VB_FLAG("metric", TEXT, spec.metric), .placeholder = "l2|ip|cosine|l1|hamming",
     .help = "(default: the file's own, else cosine for floats and l2 for integers)"},
    {VB_FLAG("k", COUNT, spec.k), .min = 1, .max = 1 << 20, .fallback = "10",
     .help = "neighbours for each query"},
    {VB_FLAG("threads", COUNT, spec.threads), .min = 1, .max = VB_MAX_THREADS, .fallback = "1",
     .help = "concurrent clients"},
    {VB_FLAG("interpreter", TEXT, spec.interpreter), .fallback = "python3", .placeholder = "PYTHON",
     .help = "where to look for usearch and scann"},
    {VB_FLAG("output", TEXT, folder), .letter = 'o', .fallback = "vecbench-choice",
     .placeholder = "DIR", .help = "for the experiment files, the results and the report"},
    {0},
};

static char *describe(const struct vb_candidate *candidate)
{
    size_t search_from = 0;
    g_auto(GStrv) settings = vb_candidate_settings(candidate, &search_from);
    GString *text = g_string_new(candidate->planned->spec.engine);
    for (char **setting = settings; *setting; setting++)
        if (!g_str_has_prefix(*setting, "interpreter="))
            g_string_append_printf(text, " %s", *setting);
    return g_string_free(text, FALSE);
}

static void print_figure(const char *unit, int decimals, double value)
{
    g_autofree char *text =
        isnan(value) ? g_strdup("-") : g_strdup_printf("%.*f%s", decimals, value, unit);
    printf("%11s", text);
}

static void print_candidate(const struct vb_candidate *candidate)
{
    g_autofree char *engine = describe(candidate);
    print_figure("", 0, candidate->qps);
    print_figure(" us", 0, vb_json_number(candidate->record, "summary.latency_us.p99"));
    print_figure("", 4, candidate->recall);
    print_figure(" MiB", 1, candidate->bytes / 0x1p20);
    print_figure(" s", 1, vb_json_number(candidate->record, "build.seconds"));
    printf("  %s%s%s\n", engine, candidate->objection ? ": " : "",
           candidate->objection ? candidate->objection : "");
}

static void print_table(const GArray *ranked)
{
    const struct vb_candidate *all = (const struct vb_candidate *)ranked->data;
    const struct vb_planned_case *any = all[0].planned;
    g_autofree char *data = vb_case_describe_data(any), *load = vb_case_describe_load(any);
    printf("%s, %s, %" PRIu64 " rows held out as queries\n\n", data, load, any->source->query_rows);
    printf("%11s%11s%11s%11s%11s  %s\n", "QPS", "p99", "recall", "index", "build", "engine");
    for (size_t i = 0; i < ranked->len && !isnan(all[i].qps); i++) {
        if (all[i].objection && (i == 0 || !all[i - 1].objection))
            puts("Ruled out:");
        print_candidate(&all[i]);
    }
}

/* An engine that is not installed is named once, however many candidates it has. */
static void print_unmeasured(const GArray *ranked)
{
    g_autoptr(GHashTable) told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool ran_out = false;
    for (size_t i = 0; i < ranked->len; i++) {
        const struct vb_candidate *one = &g_array_index(ranked, struct vb_candidate, i);
        if (!isnan(one->qps))
            continue;
        if (!g_hash_table_size(told))
            puts("Not measured:");
        char *engine =
            one->planned->unsupported ? g_strdup(one->planned->spec.engine) : describe(one);
        if (g_hash_table_add(told, engine))
            printf("  %s: %s\n", engine, one->objection);
        ran_out |= vb_case_has_status(one->record, "timeout");
    }
    if (ran_out)
        puts("A longer --time may find a better engine. The indexes built so far are kept.");
}

static struct vb_figure speed_of(const struct vb_candidate *candidate)
{
    return (struct vb_figure){.value = candidate->qps,
                              .n = vb_json_number(candidate->record, "spread.qps.n"),
                              .low = vb_json_number(candidate->record, "spread.qps.low"),
                              .high = vb_json_number(candidate->record, "spread.qps.high")};
}

static void print_lead(const struct vb_candidate *best, const struct vb_candidate *second)
{
    struct vb_figure mine = speed_of(best), theirs = speed_of(second);
    g_autoptr(GString) text = g_string_new(NULL);
    vb_say_ratio(text, vb_figure_ratio(&mine, &theirs), "the throughput of", "the runner-up");
    printf("It has %s.\n", text->str);
}

static void print_verdict(const GArray *ranked, const char *experiment)
{
    const struct vb_candidate *best = (const struct vb_candidate *)ranked->data;
    const struct vb_candidate *second = ranked->len > 1 && !best[1].objection ? best + 1 : NULL;
    g_autofree char *engine = describe(best);
    printf("\nRecommended: %s\n", engine);
    if (second)
        print_lead(best, second);
    printf("To measure it again: vecbench run %s -o DIR\n", experiment);
}

static bool recommend(const struct values *values, const struct vb_experiment *experiment,
                      const GArray *ranked, struct vb_error *error)
{
    const struct vb_candidate *best = (const struct vb_candidate *)ranked->data;
    g_autofree char *path = g_build_filename(values->folder, "choice.yaml", NULL);
    print_table(ranked);
    print_unmeasured(ranked);
    if (best->objection) {
        unlink(path); /* an earlier answer, to another question */
        return VB_FAIL(error, "no engine meets the requirements; the table gives the reasons");
    }
    g_autofree char *text = vb_choice_experiment(experiment, best);
    if (!vb_output_save(path, text, strlen(text), error))
        return false;
    print_verdict(ranked, path);
    printf("Report: %s/report.html\n", values->folder);
    vb_note_case_flags(best->record);
    return true;
}

static bool run(char **arguments, void *parsed, struct vb_error *error)
{
    struct values *values = parsed;
    struct vb_schedule schedule = {.deadline_ns =
                                       vb_now_ns() + (uint64_t)(values->spec.seconds * 1e9)};
    values->spec.file = arguments[0];
    enum vb_metric metric;
    if (values->spec.metric && !vb_metric_parse(values->spec.metric, &metric, error))
        return false;
    g_autofree char *text = vb_choice_candidates(&values->spec, error);
    VB_AUTO_EXPERIMENT experiment = {0};
    VB_AUTO_PLAN plan = {0};
    VB_AUTO_JOURNAL journal = {0};
    if (!text ||
        !vb_cli_write_experiment(&experiment, values->folder, "candidates.yaml", text, error) ||
        !vb_plan_make(&plan, &experiment, error) ||
        !vb_cli_measure(&experiment, &plan, values->folder, schedule, &journal, error) ||
        !vb_cli_report(values->folder, false, error))
        return false;
    g_autoptr(GArray) ranked = vb_choice_rank(&values->spec, &plan, &journal);
    vb_progress_clear();
    return recommend(values, &experiment, ranked, error);
}

const struct vb_command vb_command_choose = {
    .name = "choose",
    .arguments = "FILE",
    .summary = "Find the engine and parameters that search one file of vectors fastest.",
    .min_arguments = 1,
    .max_arguments = 1,
    .groups = {{.options = options}},
    .values_size = sizeof(struct values),
    .run = run,
};
