#include <glib.h>
#include <inttypes.h>

#include "base/matrix.h"
#include "base/threads.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "device/truth.h"
#include "exact/distance.h"
#include "exact/filtered.h"
#include "formats/names.h"
#include "vecbench/files.h"

struct values {
    const char *output;
    uint64_t k, threads, rows, queries;
    enum vb_metric metric;
    int on_gpu;
    struct vb_filter_spec filter;
};

static const char *const devices[] = {"cpu", "cuda", NULL};

static const struct vb_option options[] = {
    {.name = "output",
     .letter = 'o',
     .type = VB_OPTION_TEXT,
     .flags = VB_OPTION_REQUIRED,
     .offset = offsetof(struct values, output),
     .placeholder = "FILE",
     .help = "the truth file; .bin and .hdf5 hold distances too, .ivecs and .npy ids only"},
    {.name = "k",
     .type = VB_OPTION_COUNT,
     .flags = VB_OPTION_REQUIRED,
     .offset = offsetof(struct values, k),
     .min = 1,
     .help = "neighbours per query"},
    {.name = "metric",
     .type = VB_OPTION_CHOICE,
     .flags = VB_OPTION_REQUIRED,
     .offset = offsetof(struct values, metric),
     .choices = vb_metric_names,
     .help = "l2 is squared, cosine is 1 - cos, ip is largest first"},
    {.name = "threads",
     .type = VB_OPTION_COUNT,
     .offset = offsetof(struct values, threads),
     .min = 1,
     .max = VB_MAX_THREADS,
     .help = "threads (default: every CPU allowed)"},
    {.name = "device",
     .type = VB_OPTION_CHOICE,
     .offset = offsetof(struct values, on_gpu),
     .choices = devices,
     .fallback = "cpu",
     .help = "where to search; the file is the same"},
    {.name = "rows",
     .type = VB_OPTION_COUNT,
     .offset = offsetof(struct values, rows),
     .min = 1,
     .help = "use only the first N rows of the base"},
    {.name = "query-rows",
     .type = VB_OPTION_COUNT,
     .offset = offsetof(struct values, queries),
     .min = 1,
     .help = "use only the first N queries"},
    VB_FILTER_OPTIONS(offsetof(struct values, filter)),
    {0},
};

static void note_zero_rows(const struct vb_matrix *matrix)
{
    uint64_t count = vb_count_zero_rows(matrix);
    if (count)
        vb_note("%s: %" PRIu64 " zero vector%s; cosine puts each at distance 1 from everything",
                matrix->name, count, count == 1 ? "" : "s");
}

static bool check_output(const struct values *values, char **arguments, struct vb_error *error)
{
    g_auto(GStrv) tables = vb_filter_inputs(&values->filter);
    for (char **table = tables; *table; table++)
        if (!vb_file_check_distinct(values->output, *table, error))
            return false;
    return vb_file_check_output(values->output, VB_CONTENT_NEIGHBORS,
                                (const char *const *)arguments, error);
}

static bool run(char **arguments, void *parsed, struct vb_error *error)
{
    const struct values *values = parsed;
    const struct vb_truth_spec spec = {
        .metric = values->metric, .k = values->k, .threads = (unsigned)values->threads};
    VB_AUTO_MATRIX base = {0};
    VB_AUTO_MATRIX queries = {0};
    VB_AUTO_NEIGHBORS truth = {0};
    VB_AUTO_FILTER filter = {0};
    if (!vb_filter_check(values->filter.text, NULL, error) ||
        !check_output(values, arguments, error) ||
        !vb_matrix_load(&queries, arguments[1], VB_ROLE_QUERIES, values->queries, error) ||
        !vb_matrix_map(&base, arguments[0], VB_ROLE_BASE, values->rows, error) ||
        !vb_filter_make(&filter, &values->filter, &base, queries.rows, spec.metric, error) ||
        !(values->on_gpu ? vb_device_truth : vb_filtered_truth)(&base, &queries, &spec, &filter,
                                                                &truth, error))
        return false;
    if (spec.metric == VB_COSINE) {
        note_zero_rows(&base);
        note_zero_rows(&queries);
    }
    return vb_neighbors_save(&truth, spec.metric, values->output, error);
}

const struct vb_command vb_command_truth = {
    .name = "truth",
    .arguments = "BASE QUERY",
    .summary = "Compute each query's exact nearest neighbours.",
    .min_arguments = 2,
    .max_arguments = 2,
    .groups = {{.options = options}},
    .values_size = sizeof(struct values),
    .run = run,
};
