#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/quantity.h"
#include "cli/commands.h"
#include "cli/ops_flags.h"
#include "cli/terminal.h"
#include "results/record.h"

struct values {
    struct vb_ops_flags shared;
    const char *filter, *number, *junit;
    bool json, quiet, skip_unsupported;
};

static const struct vb_option options[] = {
    {VB_FLAG("filter", TEXT, filter), .placeholder = "REGEX",
     .help = "only cases whose operator, type and shapes match, such as 'gemm F16' or 'strides'"},
    {VB_FLAG("case", TEXT, number), .placeholder = "N", .help = "only case N of each file"},
    {VB_FLAG("warmup", COUNT, shared.warmup), .max = VB_MAX_OP_CALLS, .fallback = "3",
     .help = "calls before the timed ones"},
    {VB_FLAG("run", COUNT, shared.runs), .max = VB_MAX_OP_CALLS, .fallback = "25",
     .help = "timed calls; 0 only checks"},
    {VB_FLAG("json", SWITCH, json), .help = "print records, one a line"},
    {VB_FLAG("junit", TEXT, junit), .placeholder = "FILE", .help = "also write JUnit XML"},
    {VB_FLAG("quiet", SWITCH, quiet), .letter = 'q', .help = "list only the cases that fail"},
    {VB_FLAG("skip-unsupported", SWITCH, skip_unsupported),
     .help = "do not count a case that the back end declines as a failure"},
    {0},
};

struct report {
    const struct values *values;
    struct vb_session session;
    json_t *run, *records;
    size_t passed, failed, skipped, weak;
};

static char **command_line;

static void free_report(struct report *report)
{
    vb_backend_free(&report->session.backend);
    g_clear_pointer(&report->session.filter, g_regex_unref);
    json_decref(report->run);
    json_decref(report->records);
}

static void print_measures(const struct vb_outcome *outcome)
{
    const struct vb_check_result *result = &outcome->result;
    const struct vb_distribution *us = &result->total.us;
    g_autofree char *place = vb_outcome_worst_place(outcome);
    if (place)
        printf("    worst error %.3g at %s (got %.9g, want %.9g; atol %.3g, rtol %.3g)\n",
               result->worst.error, place, result->worst.got, result->worst.want,
               outcome->tolerance.absolute, outcome->tolerance.relative);
    if (!result->total.calls)
        return;
    double bytes = vb_case_bytes(outcome->test), flops = vb_case_flops(outcome->test);
    printf("    p50 %.2f us (min %.2f, p95 %.2f, max %.2f)", us->p50, us->min, us->p95, us->max);
    if (bytes > 0)
        printf(", %.4g GB/s", bytes / us->p50 / 1e3);
    if (flops > 0)
        printf(", %.4g GFLOP/s", flops / us->p50 / 1e3);
    putchar('\n');
}

static void print_case(const struct vb_session *session, const struct vb_outcome *outcome)
{
    printf("%s %s", vb_verdicts[outcome->result.verdict].word, outcome->path);
    if (outcome->number >= 0)
        printf(" #%" PRId64, outcome->number);
    if (outcome->test)
        printf(" %s %s", outcome->op, outcome->label);
    putchar('\n');
    if (outcome->result.verdict != VB_VERDICT_PASS)
        printf("    %s\n", outcome->result.reason);
    print_measures(outcome);
    if (outcome->weakness)
        printf("    weak test: %s\n", outcome->weakness);
    g_autofree char *rerun = vb_outcome_rerun(session, outcome);
    printf("    rerun: %s\n", rerun);
}

static void finish_case(void *context, const struct vb_outcome *outcome)
{
    struct report *report = context;
    const struct values *values = report->values;
    bool passed = outcome->result.verdict == VB_VERDICT_PASS;
    bool skipped = outcome->result.verdict == VB_VERDICT_UNSUPPORTED && values->skip_unsupported;
    report->passed += passed;
    report->skipped += skipped;
    report->failed += !passed && !skipped;
    report->weak += passed && outcome->weakness;

    json_auto_t *record =
        report->run ? vb_outcome_record(&report->session, report->run, outcome) : NULL;
    if (values->junit)
        json_array_append(report->records, record);
    if (values->json)
        vb_print_json(json_incref(record));
    else if (!values->quiet || (!passed && !skipped))
        print_case(&report->session, outcome);
    if (values->json && outcome->result.verdict == VB_VERDICT_INVALID)
        vb_note("%s", outcome->result.reason);
    fflush(stdout);
}

static bool choose_cases(struct vb_session *session, const struct values *values,
                         struct vb_error *error)
{
    uint64_t number = 0;
    if (values->number && (!vb_parse_count(values->number, &number) || number > INT64_MAX))
        return VB_BAD_USAGE(error, "--case: '%.200s' is not a case's number", values->number);
    session->only = values->number ? (int64_t)number : -1;
    if (values->filter && !g_utf8_validate(values->filter, -1, NULL))
        return VB_BAD_USAGE(error, "--filter: is not UTF-8 text");
    g_autoptr(GError) failure = NULL;
    if (values->filter)
        session->filter = g_regex_new(values->filter, G_REGEX_CASELESS, 0, &failure);
    return !failure || VB_BAD_USAGE(error, "--filter: %s", failure->message);
}

static bool check_junit_path(const char *path, char **files, struct vb_error *error)
{
    if (g_str_has_suffix(path, ".gguf"))
        return VB_BAD_USAGE(error, "--junit: '%s' looks like a test file, not a name for the XML",
                            path);
    for (char **file = files; *file; file++)
        if (!vb_output_check_distinct(path, *file, error))
            return false;
    return vb_output_check(path, error);
}

static bool conclude(const struct report *report, struct vb_error *error)
{
    const struct values *values = report->values;
    FILE *stream = values->json ? stderr : stdout;
    fprintf(stream, "%zu passed", report->passed);
    if (report->weak)
        fprintf(stream, " (%zu of them weak)", report->weak);
    fprintf(stream, ", %zu failed", report->failed);
    if (report->skipped)
        fprintf(stream, ", %zu unsupported", report->skipped);
    fprintf(stream, "; back end: %s\n", report->session.backend.description);
    if (values->junit &&
        !vb_junit_save(values->junit, report->records, values->skip_unsupported, error))
        return false;
    if (!report->passed && !report->failed)
        return VB_FAIL(error, "no case ran: %s",
                       report->skipped ? "the back end declined them all" : "none matches");
    return !report->failed;
}

static bool run(char **files, void *pointer, struct vb_error *error)
{
    const struct values *values = pointer;
    __attribute__((cleanup(free_report))) struct report report = {
        .values = values,
        .session = {.finished = finish_case, .context = &report},
        .records = json_array()};
    if (!vb_ops_configure(&report.session, &values->shared, error) ||
        !choose_cases(&report.session, values, error) ||
        (values->junit && !check_junit_path(values->junit, files, error)))
        return false;
    if (values->json || values->junit)
        report.run = vb_session_run_record(command_line);
    if (values->json)
        vb_print_json(json_incref(report.run));
    else if (!values->quiet)
        printf("Back end: %s\n", report.session.backend.description);
    for (char **file = files; *file; file++)
        if (!vb_session_run_file(&report.session, *file, error))
            return false;
    return conclude(&report, error);
}

static int start(int argc, char **argv)
{
    g_autofree char **words = g_new0(char *, argc + 3);
    words[0] = "vecbench";
    words[1] = "ops";
    memcpy(words + 2, argv, (size_t)argc * sizeof *argv);
    command_line = words;
    return vb_ops_command_run(&vb_command_ops_test, argv);
}

const struct vb_command vb_command_ops_test = {
    .name = "ops test",
    .arguments = "FILE...",
    .summary = "Check kernels against GGUF test files, and time those that pass.",
    .min_arguments = 1,
    .max_arguments = INT_MAX,
    .groups = {{options, 0}, {vb_ops_options, offsetof(struct values, shared)}},
    .values_size = sizeof(struct values),
    .run = run,
    .main = start,
};
