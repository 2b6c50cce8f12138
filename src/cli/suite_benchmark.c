#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/matrix.h"
#include "base/memory.h"
#include "cli/commands.h"
#include "cli/suite.h"
#include "cli/suite_faiss.h"
#include "cli/suite_plan.h"
#include "formats/values.h"
#include "measure/loop.h"
#include "probe/machine.h"
#include "results/stats.h"
#include "vecbench/files.h"
#include "vecbench/truth.h"

static const char usage[] =
    "usage: benchmark <index> <query> <gt> <top> <percentages> <cases>\n"
    "top is k or k1@k2; percentages look like 50,99,99.9. cases are divided by ';', and each is\n"
    "[parameters]/[<loop>x]<batch>x<threads>[:<cpu>,...], as in 'nprobe=8/1x4;/5x8x2:0,1'.\n";

struct benchmark {
    struct vb_suite_plan plan;
    struct vb_matrix queries;
    struct vb_neighbors truth;
    const char *truth_path;
    struct vb_settings settings;
    struct vb_index index;
    struct vb_bandwidth *bandwidth;
};

static void release(struct benchmark *benchmark)
{
    vb_bandwidth_close(benchmark->bandwidth);
    vb_index_destroy(&benchmark->index);
    vb_settings_free(&benchmark->settings);
    vb_neighbors_free(&benchmark->truth);
    vb_matrix_free(&benchmark->queries);
    vb_suite_plan_free(&benchmark->plan);
}

static bool load_queries(struct vb_matrix *queries, const char *path, struct vb_error *error)
{
    VB_AUTO_MATRIX stored = {0};
    if (!vb_matrix_load(&stored, path, VB_ROLE_QUERIES, 0, error))
        return false;
    return vb_matrix_alloc(queries, stored.rows, stored.dim, VB_FLOAT32, error) &&
           vb_convert_rows(&stored, 0, queries, &(struct vb_conversion){.cut = true}, error);
}

static bool load_truth(struct benchmark *benchmark, struct vb_error *error)
{
    const struct vb_neighbors *truth = &benchmark->truth;
    const char *path = benchmark->truth_path;
    if (!vb_neighbors_load(&benchmark->truth, path, error))
        return false;
    if (truth->rows < benchmark->queries.rows)
        return VB_FAIL(error, "%s: truth for %" PRIu64 " queries, but there are %" PRIu64, path,
                       truth->rows, benchmark->queries.rows);
    if (truth->k < benchmark->plan.true_k)
        return VB_FAIL(error, "%s: %zu ids for each query, but top needs %" PRIu64, path, truth->k,
                       benchmark->plan.true_k);
    return true;
}

/* A case keeps a time for each call and then for each query, beside its answers. */
static bool check_memory(const struct benchmark *benchmark, struct vb_error *error)
{
    const struct vb_suite_plan *plan = &benchmark->plan;
    double rows = (double)benchmark->queries.rows, available = (double)vb_memory_available();
    for (size_t i = 0; available > 0 && i < plan->case_count; i++) {
        const struct vb_suite_case *spec = &plan->cases[i];
        double count = rows * (double)spec->loops, batch = fmin((double)spec->batch, count);
        double answers = (rows + batch * (double)(spec->threads + 1)) * (double)plan->answer_k;
        double bytes = sizeof(int64_t) * (count / batch + count + answers);
        if (bytes > available)
            return VB_FAIL(error,
                           "case %zu, '%.200s': its samples and answers take %.3g GB of memory, "
                           "and %.3g GB is free",
                           i + 1, spec->text, bytes / 1e9, available / 1e9);
    }
    return true;
}

/* The first of the `k` leading ids of `rows` lists that is `limit` or more; NULL if none is. */
static const int64_t *find_id_from(const struct vb_neighbors *lists, uint64_t rows, size_t k,
                                   uint64_t limit)
{
    for (uint64_t row = 0; row < rows; row++)
        for (size_t i = 0; i < k; i++)
            if (lists->ids[row * lists->k + i] >= (int64_t)limit)
                return &lists->ids[row * lists->k + i];
    return NULL;
}

/* An index may have been given ids of its own, beyond its row count: only its answers show that. */
static bool check_truth_fits(struct benchmark *benchmark, const struct vb_neighbors *answers,
                             struct vb_error *error)
{
    const struct vb_neighbors *truth = &benchmark->truth;
    uint64_t rows = vb_index_describe(&benchmark->index).rows;
    const int64_t *id = find_id_from(truth, answers->rows, benchmark->plan.true_k, rows);
    if (!id || find_id_from(answers, answers->rows, answers->k, rows))
        return true;
    return VB_FAIL(error,
                   "%s: row %zu has id %" PRId64 ", but the index has %" PRIu64
                   " rows: this truth belongs to another base",
                   benchmark->truth_path, (size_t)(id - truth->ids) / truth->k, *id, rows);
}

/* The settings only grow, so a parameter persists into later cases. */
static bool tune_for_case(struct benchmark *benchmark, size_t number, struct vb_error *error)
{
    const struct vb_suite_case *spec = &benchmark->plan.cases[number];
    if (vb_suite_put_parameters(&benchmark->settings, spec->parameters, error) &&
        vb_index_tune(&benchmark->index, &benchmark->settings, error))
        return true;
    vb_error_prefix(error, "case %zu, '%.200s'", number + 1, spec->text);
    return false;
}

/* Faiss checks a parameter only by setting it, which cannot be undone: so a copy of this process
 * sets them all, and reports the first that is refused. */
static bool check_parameters(struct benchmark *benchmark, struct vb_error *error)
{
    int ends[2];
    pid_t copy = pipe(ends) == 0 ? fork() : -1;
    if (copy < 0)
        return VB_FAIL_ERRNO(error, "cases", "check their parameters");
    if (copy == 0) {
        bool ok = true;
        for (size_t i = 0; ok && i < benchmark->plan.case_count; i++)
            ok = tune_for_case(benchmark, i, error);
        _exit(!ok && write(ends[1], error, sizeof *error) < 0);
    }
    close(ends[1]);
    bool refused = read(ends[0], error, sizeof *error) > 0;
    close(ends[0]);
    waitpid(copy, NULL, 0);
    return !refused;
}

static void append_distribution(GString *text, const struct vb_suite_plan *plan, bool is_recall,
                                double *values, size_t count)
{
    static const double none = NAN;
    vb_sort_reals(values, count);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    /* Ranks count from the best value, which for recall is the largest. */
    const double *best = !count ? &none : is_recall ? values + count - 1 : values;
    ptrdiff_t step = !count ? 0 : is_recall ? -1 : 1;
    int digits = is_recall ? 6 : 17;
    g_string_append_printf(text, "%s: best=%.*g worst=%.*g average=%g",
                           is_recall ? "recall" : "latency", digits, *best, digits,
                           best[step * ((ptrdiff_t)count - 1)], count ? sum / (double)count : none);
    for (size_t i = 0; plan->labels[i]; i++) {
        size_t rank = vb_percentile_index(MAX(count, 1), plan->percentages[i]);
        g_string_append_printf(text, " P(%s%%)=%.*g", plan->labels[i], digits,
                               best[step * (ptrdiff_t)rank]);
    }
    g_string_append_c(text, '\n');
}

static bool append_distributions(GString *text, const struct benchmark *benchmark,
                                 const struct vb_load *load, const struct vb_round *round,
                                 struct vb_error *error)
{
    const struct vb_suite_plan *plan = &benchmark->plan;
    g_autofree double *values = vb_alloc(load->count, sizeof *values, error);
    if (!values)
        return false;
    /* Every query is charged its batch's full time, in whole microseconds. */
    for (uint64_t i = 0; i < load->count; i++) {
        uint64_t ns = round->latency_ns[i / load->batch];
        values[i] = rint((double)ns / 1e3);
    }
    append_distribution(text, plan, false, values, load->count);

    struct vb_recall_spec spec = {.k = plan->true_k, .answer_k = load->k, .per_query = values};
    if (!vb_recall(&round->answers, &benchmark->truth, &spec, &(struct vb_recall){0}, error))
        return false;
    size_t scored = 0;
    for (uint64_t i = 0; i < round->answers.rows; i++)
        if (!isnan(values[i]))
            values[scored++] = (float)values[i];
    append_distribution(text, plan, true, values, scored);
    return true;
}

static bool run_case(struct benchmark *benchmark, const struct vb_suite_case *spec,
                     struct vb_error *error)
{
    uint64_t count = spec->loops * benchmark->queries.rows;
    struct vb_load load = {.queries = &benchmark->queries,
                           .count = count,
                           .k = benchmark->plan.answer_k,
                           .batch = MIN(spec->batch, count),
                           .threads = (unsigned)spec->threads,
                           .cpus = spec->cpus,
                           .bandwidth = benchmark->bandwidth};
    VB_AUTO_ROUND round = {0};
    if (!vb_loop_run(&benchmark->index, &load, &round, error) ||
        (spec == benchmark->plan.cases && !check_truth_fits(benchmark, &round.answers, error)))
        return false;

    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "qps: %g\ncpu-util: %g\nmem-r-bw: %g\nmem-w-bw: %g\n",
                    (double)count / round.seconds, round.cpu_seconds / round.seconds,
                    round.traffic.read / round.seconds / 1e6,
                    round.traffic.written / round.seconds / 1e6);
    return append_distributions(text, benchmark, &load, &round, error) &&
           vb_suite_print(text->str, error);
}

static bool run(char **argv, struct vb_error *error)
{
    __attribute__((cleanup(release))) struct benchmark benchmark = {.truth_path = argv[3]};
    if (!vb_suite_plan_parse(&benchmark.plan, argv[4], argv[5], argv[6], error) ||
        !load_queries(&benchmark.queries, argv[2], error) || !load_truth(&benchmark, error) ||
        !check_memory(&benchmark, error) ||
        !vb_suite_start_faiss(&benchmark.settings, argv[1], error) ||
        !vb_suite_create_index(&benchmark.index, &benchmark.settings, benchmark.queries.dim,
                               error) ||
        !vb_suite_load_index(&benchmark.index, argv[1], error) ||
        !check_parameters(&benchmark, error))
        return false;
    benchmark.bandwidth = vb_bandwidth_open(VB_PMU_FOLDER, &(struct vb_error){0});
    for (size_t i = 0; i < benchmark.plan.case_count; i++)
        if (!tune_for_case(&benchmark, i, error) ||
            !run_case(&benchmark, &benchmark.plan.cases[i], error))
            return false;
    return true;
}

static int benchmark_main(int argc, char **argv)
{
    struct vb_error error = {0};
    bool ok = vb_suite_check_argument_count(argc - 1, 6, 6, &error) && run(argv, &error);
    return vb_suite_exit(ok, &error, usage);
}

const struct vb_command vb_command_suite_benchmark = {
    .name = "suite benchmark",
    .summary = "Drop-in: measure a Faiss index file.",
    .main = benchmark_main,
    .usage = usage,
};
