#include "exact/audit.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/matrix.h"
#include "base/threads.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "formats/neighbors.h"
#include "formats/rows.h"
#include "results/record.h"

struct values {
    const char *base, *query, *metric;
    uint64_t k, sample, seed, rows, queries, threads, memory;
    bool strict, json;
    struct vb_filter_spec filter;
};

static const struct vb_option options[] = {
    {VB_FLAG("base", TEXT, base), .placeholder = "FILE",
     .help = "the vectors (default: the truth's HDF5 file)"},
    {VB_FLAG("query", TEXT, query), .placeholder = "FILE",
     .help = "the queries (default: the base's HDF5 file)"},
    {VB_FLAG("metric", TEXT, metric), .placeholder = "M",
     .help = "l2, ip, cosine, l1 or hamming (default: what an HDF5 file says)"},
    {VB_FLAG("k", COUNT, k), .min = 1, .help = "check only the first K neighbours of each query"},
    {VB_FLAG("sample", COUNT, sample), .min = 1, .help = "search again for only N of the queries"},
    {VB_FLAG("seed", COUNT, seed), .fallback = "1", .help = "for the sample"},
    {VB_FLAG("rows", COUNT, rows), .min = 1, .help = "use only the first N rows of the base"},
    {VB_FLAG("query-rows", COUNT, queries), .min = 1, .help = "use only the first N queries"},
    {VB_FLAG("strict", SWITCH, strict), .help = "allow nothing for float32 rounding"},
    {VB_FLAG("threads", COUNT, threads), .min = 1, .max = VB_MAX_THREADS,
     .help = "threads (default: every CPU allowed)"},
    {VB_FLAG("memory", BYTES, memory), .min = 1,
     .help = "for a search with no filter (default: what the machine can spare)"},
    VB_FILTER_OPTIONS(offsetof(struct values, filter)),
    {VB_FLAG("json", SWITCH, json), .help = "print one line of JSON"},
    {0},
};

static json_t *text_or_null(const char *text)
{
    return vb_json_text(*text ? text : NULL);
}

static void print_json(const struct vb_audit *audit, enum vb_metric metric, uint64_t queries)
{
    /* clang-format off */
    vb_print_json(json_pack("{sb ss sI sI sI sI sI sI sI sI sf so so so so}",
        "passed", audit->passed,
        "metric", vb_metric_name(metric),
        "k", (json_int_t)audit->k,
        "queries", (json_int_t)queries,
        "checked", (json_int_t)audit->checked,
        "identical", (json_int_t)audit->identical,
        "tied", (json_int_t)audit->tied,
        "near_tied", (json_int_t)audit->near_tied,
        "wrong", (json_int_t)audit->wrong,
        "wrong_distances", (json_int_t)audit->wrong_distances,
        "recall", audit->recall,
        "cause", text_or_null(audit->cause),
        "explanation", text_or_null(audit->explanation),
        "first_error", text_or_null(audit->first_error),
        "note", text_or_null(audit->note)));
    /* clang-format on */
}

static void print_text(const char *name, const struct vb_audit *audit, enum vb_metric metric,
                       uint64_t queries)
{
    const struct {
        uint64_t count;
        const char *text;
    } counts[] = {{audit->identical, "are identical to exact search"},
                  {audit->tied, "differ only among equal distances"},
                  {audit->near_tied, "differ only within float32 rounding"},
                  {audit->wrong, "have wrong ids"},
                  {audit->wrong_distances, "have right ids but wrong distances"}};
    printf("%s: %s under %s at k=%zu; checked %" PRIu64 " of %" PRIu64 " queries\n", name,
           audit->passed ? "right" : "WRONG", vb_metric_name(metric), audit->k, audit->checked,
           queries);
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        if (counts[i].count)
            printf("%9" PRIu64 " %s\n", counts[i].count, counts[i].text);
    if (audit->wrong) /* rounding must not hide a missing id */
        printf("It names %.4f%% of the true neighbours.\n", floor(1e6 * audit->recall) / 1e4);
    if (!audit->passed)
        printf("First error: %s\nLikely cause: %s\n", audit->first_error, audit->explanation);
    if (*audit->note)
        printf("Note: %s\n", audit->note);
}

/* An HDF5 file may hold the vectors too. Release with g_free. */
static char *name_or_same_file(const char *given, const char *other, const char *flag,
                               struct vb_error *error)
{
    g_autofree char *path = vb_file_path(other);
    if (given || vb_file_is_set(path))
        return g_strdup(given ? given : path);
    (void)VB_BAD_USAGE(error, "%s is required, as %s is no HDF5 file", flag, other);
    return NULL;
}

static bool find_metric(const char *given, const char *truth, const char *base,
                        enum vb_metric *metric, struct vb_error *error)
{
    if (given)
        return vb_metric_parse(given, metric, error);
    return vb_file_metric(truth, metric) || vb_file_metric(base, metric) ||
           VB_BAD_USAGE(error, "--metric is required: l2, ip, cosine, l1 or hamming");
}

static bool audit_base(const struct values *values, const char *name,
                       const struct vb_neighbors *truth, const struct vb_matrix *queries,
                       const struct vb_audit_spec *spec, struct vb_audit *audit,
                       struct vb_error *error)
{
    enum vb_filter_kind kind = VB_FILTER_NONE;
    if (!vb_filter_check(values->filter.text, &kind, error))
        return false;
    const struct vb_base_file file = {.name = name, .rows = values->rows, .memory = values->memory};
    if (kind == VB_FILTER_NONE)
        return vb_audit_of_file(truth, &file, queries, spec, audit, error);
    VB_AUTO_MATRIX base = {0};
    VB_AUTO_FILTER filter = {0};
    return vb_matrix_map(&base, name, VB_ROLE_BASE, values->rows, error) &&
           vb_filter_make(&filter, &values->filter, &base, queries->rows, spec->metric, error) &&
           vb_filtered_audit(truth, &base, queries, spec, &filter, audit, error);
}

static bool run(char **arguments, void *parsed, struct vb_error *error)
{
    const struct values *values = parsed;
    const char *name = arguments[0];
    struct vb_audit_spec spec = {.k = values->k,
                                 .sample = values->sample,
                                 .seed = values->seed,
                                 .threads = (unsigned)values->threads,
                                 .strict = values->strict};
    g_autofree char *base = name_or_same_file(values->base, name, "--base", error);
    g_autofree char *query = base ? name_or_same_file(values->query, base, "--query", error) : NULL;
    VB_AUTO_NEIGHBORS truth = {0};
    VB_AUTO_MATRIX queries = {0};
    if (!query || !vb_neighbors_load_for(&truth, name, base, error) ||
        !find_metric(values->metric, name, base, &spec.metric, error) ||
        !vb_matrix_load(&queries, query, VB_ROLE_QUERIES, values->queries, error))
        return false;
    if (values->queries)
        truth.rows = MIN(truth.rows, values->queries);
    struct vb_audit audit;
    if (!audit_base(values, base, &truth, &queries, &spec, &audit, error)) {
        vb_error_prefix(error, "auditing %s", name);
        return false;
    }
    if (truth.rows < queries.rows)
        vb_note("%s covers only the first %" PRIu64 " of %" PRIu64 " queries", name, truth.rows,
                queries.rows);
    if (values->json)
        print_json(&audit, spec.metric, truth.rows);
    else
        print_text(name, &audit, spec.metric, truth.rows);
    *error = (struct vb_error){0};
    return audit.passed;
}

const struct vb_command vb_command_audit = {
    .name = "audit",
    .arguments = "TRUTH",
    .summary = "Check a truth file by exact search, and say why if it is wrong.",
    .min_arguments = 1,
    .max_arguments = 1,
    .groups = {{.options = options}},
    .values_size = sizeof(struct values),
    .run = run,
};
