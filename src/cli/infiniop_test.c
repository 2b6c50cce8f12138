/* InfiniCore's infiniop-test, with its flags, its output and its exit statuses. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/ops_flags.h"
#include "cli/terminal.h"

enum {
    MOST_FAILURES = 254, /* that an exit status can count */
    CANNOT_RUN = 255
};

static const char rule[] = "=====================================";

/* The original's defaults, which only BF16 needs loosened. */
static const struct vb_tolerance upstream_tolerance = {0.0015, 0.001};

static struct {
    bool opened, finished;
    size_t cases, failures;
} tally;

static const struct vb_option options[] = {
    {"warmup", VB_OPTION_COUNT, .offset = offsetof(struct vb_ops_flags, warmup),
     .max = VB_MAX_OP_CALLS, .fallback = "0", .help = "calls before the timed ones"},
    {"run", VB_OPTION_COUNT, .offset = offsetof(struct vb_ops_flags, runs), .max = VB_MAX_OP_CALLS,
     .fallback = "0", .help = "timed calls; 0 only checks"},
    {0},
};

static void print_start(void *context, const char *path, size_t cases)
{
    const struct vb_session *session = context;
    vb_note("back end: %s", session->backend.description);
    printf("%s\nFound %zu tests\n%s\n", path, cases, rule);
    tally.opened = true;
}

static void print_operands(const struct vb_outcome *outcome)
{
    g_autofree char *attributes = vb_case_attribute_text(outcome->test);
    if (*attributes)
        printf("- %s\n", attributes);
    int places[VB_MAX_OPERANDS];
    for (int i = 0, count = vb_case_operands(outcome->test, places); i < count; i++) {
        const struct vb_tensor *tensor = &outcome->test->call.tensors[places[i]];
        printf("- %s: Shape: %s, Strides: %s, Type: %s\n", tensor->name,
               vb_list_text(tensor->shape, tensor->rank).text,
               vb_list_text(tensor->strides, tensor->rank).text, vb_elements[tensor->type].name);
    }
    printf("- rtol=%.2e, atol=%.2e\n", outcome->tolerance.relative, outcome->tolerance.absolute);
}

static void print_verdict(const char *text, bool good)
{
    if (isatty(STDOUT_FILENO))
        printf("\033[%dm%s\033[0m\n", good ? 32 : 31, text);
    else
        puts(text);
}

static void print_case(void *context, const struct vb_outcome *outcome)
{
    const struct vb_session *session = context;
    const struct vb_check_result *result = &outcome->result;
    if (!tally.opened) {
        vb_note("%s", result->reason);
        return;
    }
    tally.cases++;
    tally.failures += result->verdict != VB_VERDICT_PASS;
    fputs("Status: ", stdout);
    print_verdict(vb_verdicts[result->verdict].upstream, result->verdict == VB_VERDICT_PASS);
    printf("Description: %s\n", outcome->op ? outcome->op : "unknown");
    if (outcome->test)
        print_operands(outcome);
    printf("- backend=%s\n", session->backend.description);
    if (outcome->weakness)
        printf("- weak test: %s\n", outcome->weakness);
    if (result->total.calls)
        printf("\nTime: %.6g us\n", result->total.us.mean);
    else
        puts("\nTime: N/A");
    if (result->verdict != VB_VERDICT_PASS) {
        g_autofree char *rerun = vb_outcome_rerun(session, outcome);
        printf("Error: %s\nRerun: %s\n", result->reason, rerun);
    }
    printf("\n%s\n", rule);
    fflush(stdout);
}

static bool run(char **arguments, void *values, struct vb_error *error)
{
    struct vb_session session = {.settings.tolerance.least = upstream_tolerance,
                                 .only = -1,
                                 .found = print_start,
                                 .finished = print_case,
                                 .context = &session};
    bool ok = vb_ops_configure(&session, values, error) &&
              vb_session_run_file(&session, arguments[0], error) && tally.opened;
    vb_backend_free(&session.backend);
    if (!ok)
        return false;
    g_autofree char *failed =
        g_strdup_printf("%zu of %zu tests failed", tally.failures, tally.cases);
    print_verdict(tally.failures ? failed : "All tests passed", !tally.failures);
    tally.finished = true;
    return true;
}

static int start(int argc, char **argv)
{
    (void)argc;
    if (vb_ops_command_run(&vb_command_infiniop_test, argv) != 0 || !tally.finished)
        return CANNOT_RUN;
    return (int)MIN(tally.failures, MOST_FAILURES);
}

const struct vb_command vb_command_infiniop_test = {
    .name = "infiniop-test",
    .arguments = "FILE",
    .summary = "Check and time one file of operator cases, as InfiniCore's program does.\n"
               "Exits with the number of failures (at most 254), or 255 if it cannot run.",
    .min_arguments = 1,
    .max_arguments = 1,
    .groups = {{options, 0}, {vb_ops_options, 0}},
    .values_size = sizeof(struct vb_ops_flags),
    .run = run,
    .main = start,
};
