#include "cli/suite_plan.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/threads.h"
#include "cli/suite.h"
#include "probe/placement.h"

enum {
    MAX_TOP = 1000000
};

/* Never empty, and with no space around a piece. */
static char **split(const char *text, const char *separators, int most)
{
    char **pieces = g_strsplit_set(*text ? text : " ", *text ? separators : "", most);
    for (char **piece = pieces; *piece; piece++)
        g_strstrip(*piece);
    return pieces;
}

static bool parse_top(struct vb_suite_plan *plan, const char *text, struct vb_error *error)
{
    g_auto(GStrv) ks = split(text, "@", 2);
    return vb_suite_parse_count("top", ks[0], 1, MAX_TOP, &plan->true_k, error) &&
           vb_suite_parse_count("k2 of top", ks[ks[1] != NULL], plan->true_k, MAX_TOP,
                                &plan->answer_k, error);
}

static bool parse_percentages(struct vb_suite_plan *plan, const char *text, struct vb_error *error)
{
    plan->labels = split(text, ",", -1);
    plan->percentages = g_new(double, g_strv_length(plan->labels));
    for (size_t i = 0; plan->labels[i]; i++) {
        if (!vb_suite_parse_real("a percentage", plan->labels[i], &plan->percentages[i], error))
            return false;
        if (plan->percentages[i] < 0 || plan->percentages[i] > 100)
            return VB_BAD_USAGE(error, "a percentage is '%s', expected 0 to 100", plan->labels[i]);
    }
    return true;
}

/* Only the kernel can say: a thread may be moved outside the CPUs that it started with. */
static bool check_cpu(int cpu, struct vb_error *error)
{
    cpu_set_t before;
    bool usable = cpu < CPU_SETSIZE && sched_getaffinity(0, sizeof before, &before) == 0 &&
                  vb_pin_thread(&cpu, 1, error) &&
                  sched_setaffinity(0, sizeof before, &before) == 0;
    return usable || VB_FAIL(error, "CPU %d is absent, or closed to this process", cpu);
}

static bool parse_cpus(struct vb_suite_case *parsed, const char *text, struct vb_error *error)
{
    g_auto(GStrv) cpus = split(text, ",", -1);
    if (g_strv_length(cpus) != parsed->threads)
        return VB_BAD_USAGE(error, "expected one CPU for each of %" PRIu64 " threads, got %u",
                            parsed->threads, g_strv_length(cpus));
    parsed->cpus = g_new(int, parsed->threads);
    for (size_t i = 0; cpus[i]; i++) {
        gint64 cpu;
        if (!g_ascii_string_to_signed(cpus[i], 10, INT_MIN, INT_MAX, &cpu, NULL))
            return VB_BAD_USAGE(error, "a CPU is '%s', expected its number", cpus[i]);
        parsed->cpus[i] = (int)cpu;
        if (!check_cpu(parsed->cpus[i], error))
            return false;
    }
    return true;
}

static bool parse_case(struct vb_suite_case *parsed, struct vb_error *error)
{
    g_auto(GStrv) halves = split(parsed->text, "/", 2);
    g_auto(GStrv) load = split(halves[1] ? halves[1] : "", ":", 2);
    g_auto(GStrv) counts = split(load[0], "xX", -1);
    unsigned given = g_strv_length(counts);
    if (given != 2 && given != 3)
        return VB_BAD_USAGE(error, "expected [parameters]/[<loop>x]<batch>x<threads>[:<cpus>]");
    parsed->parameters = g_strdup(halves[0]);
    return vb_suite_parse_count("loop", given == 3 ? counts[0] : "1", 1, UINT32_MAX, &parsed->loops,
                                error) &&
           vb_suite_parse_count("batch", counts[given - 2], 1, INT64_MAX, &parsed->batch, error) &&
           vb_suite_parse_count("threads", counts[given - 1], 1, VB_MAX_THREADS, &parsed->threads,
                                error) &&
           (!load[1] || parse_cpus(parsed, load[1], error));
}

bool vb_suite_plan_parse(struct vb_suite_plan *plan, const char *top, const char *percentages,
                         const char *cases, struct vb_error *error)
{
    if (!parse_top(plan, top, error) || !parse_percentages(plan, percentages, error))
        return false;
    plan->case_texts = split(cases, ";", -1);
    plan->case_count = g_strv_length(plan->case_texts);
    plan->cases = g_new0(struct vb_suite_case, plan->case_count);
    for (size_t i = 0; i < plan->case_count; i++) {
        plan->cases[i].text = plan->case_texts[i];
        if (!parse_case(&plan->cases[i], error)) {
            vb_error_prefix(error, "case %zu, '%.200s'", i + 1, plan->case_texts[i]);
            return false;
        }
    }
    return true;
}

void vb_suite_plan_free(struct vb_suite_plan *plan)
{
    for (size_t i = 0; i < plan->case_count; i++) {
        g_free(plan->cases[i].parameters);
        g_free(plan->cases[i].cpus);
    }
    g_free(plan->cases);
    g_strfreev(plan->case_texts);
    g_free(plan->percentages);
    g_strfreev(plan->labels);
}
