#include <inttypes.h>
#include <malloc.h>
#include <string.h>

#include "base/matrix.h"
#include "base/quantity.h"
#include "base/threads.h"
#include "cli/commands.h"
#include "cli/launch.h"
#include "cli/terminal.h"
#include "device/truth.h"
#include "exact/truth_files.h"
#include "formats/neighbors.h"
#include "formats/ranges.h"

enum {
    REUSED_BYTES = 32 << 20
};

struct values {
    const char *output, *rows, *radius;
    uint64_t k, threads, queries, memory, first_id;
    double checkpoint_seconds;
    enum vb_metric metric;
    int on_gpu;
    struct vb_filter_spec filter;
};

struct job {
    struct vb_truth_files files;
    struct vb_matrix queries;
};

static const char *const devices[] = {"cpu", "cuda", NULL};

static const struct vb_option options[] = {
    {VB_FLAG("output", TEXT, output), .letter = 'o', .flags = VB_OPTION_REQUIRED,
     .placeholder = "FILE",
     .help = "the truth file; .bin and .hdf5 hold distances too, .ivecs and .npy ids only"},
    {VB_FLAG("k", COUNT, k), .min = 1, .help = "neighbours per query"},
    {VB_FLAG("radius", TEXT, radius), .placeholder = "R",
     .help = "instead of -k: every row nearer than this, into a " VB_RANGES_SUFFIX " file"},
    {VB_FLAG("metric", CHOICE, metric), .flags = VB_OPTION_REQUIRED, .choices = vb_metric_names,
     .help = "l2 is squared, cosine is 1 - cos, ip is largest first"},
    {VB_FLAG("threads", COUNT, threads), .min = 1, .max = VB_MAX_THREADS,
     .help = "threads (default: every CPU allowed)"},
    {VB_FLAG("memory", BYTES, memory), .min = 1,
     .help = "for each process (default: what the machine and its cgroup can spare)"},
    {VB_FLAG("checkpoint-every", SECONDS, checkpoint_seconds), .fallback = "5s",
     .help = "how often to save FILE.checkpoint, from which the same command resumes"},
    {VB_FLAG("device", CHOICE, on_gpu), .choices = devices, .fallback = "cpu",
     .help = "where to search; the file is the same"},
    {VB_FLAG("rows", TEXT, rows), .placeholder = "N,...",
     .help = "use only the first N rows of the base; for 1M,10M put " VB_ROWS_MARK
             " in the output's name"},
    {VB_FLAG("query-rows", COUNT, queries), .min = 1, .help = "use only the first N queries"},
    {VB_FLAG("first-id", COUNT, first_id), .max = 0x1p53,
     .help = "the id of the base's first row (default: 0)"},
    VB_FILTER_OPTIONS(offsetof(struct values, filter)),
    {0},
};

/* A shell puts base-10 before base-2, which would number the rows unlike a quoted pattern. */
static bool check_shard_order(char **names, struct vb_error *error)
{
    for (; names[1]; names++)
        if (strverscmp(names[0], names[1]) > 0 && strcmp(names[0], names[1]) < 0)
            return VB_BAD_USAGE(error,
                                "%s comes before %s, as a shell sorts them; put the pattern in "
                                "quotes to take the shards in the order of their numbers",
                                names[0], names[1]);
    return true;
}

static bool check_goal(const struct values *values, size_t prefixes, double *radius,
                       struct vb_error *error)
{
    enum vb_filter_kind filter = VB_FILTER_NONE;
    bool by_radius = values->radius != NULL;
    if (by_radius == (values->k > 0))
        return VB_BAD_USAGE(error, values->k ? "give -k or --radius, not both"
                                             : "-k is required: neighbours per query");
    if (by_radius && !vb_parse_real(values->radius, radius))
        return VB_BAD_USAGE(error, "--radius: '%s' is not a number", values->radius);
    if (by_radius != g_str_has_suffix(values->output, VB_RANGES_SUFFIX))
        return VB_BAD_USAGE(
            error, "%s: a " VB_RANGES_SUFFIX " file is for --radius, which writes no other",
            values->output);
    if (values->first_id && vb_file_names_ids(values->output))
        return VB_BAD_USAGE(error, "%s: names the base's own ids, so it takes no --first-id",
                            values->output);
    if (!vb_filter_check(values->filter.text, &filter, error))
        return false;
    if (prefixes > 1 && (filter == VB_FILTER_UNIFORM || filter == VB_FILTER_SKEWED))
        return VB_BAD_USAGE(error, "a %s filter picks other rows in each prefix; give one --rows",
                            vb_filter_kind_names[filter]);
    if (values->on_gpu && filter == VB_FILTER_TAGS)
        return VB_UNSUPPORTED(error, "a GPU takes one filter for all queries; use the CPU");
    return !values->on_gpu || values->k ||
           VB_UNSUPPORTED(error, "a GPU serves -k, but not --radius; use the CPU");
}

static bool check_outputs(const struct values *values, const struct vb_truth_files *files,
                          char **arguments, struct vb_error *error)
{
    g_auto(GStrv) tables = vb_filter_inputs(&values->filter);
    return vb_truth_files_check(files, tables, error) &&
           vb_truth_files_check(files, arguments, error);
}

static void note_zero_rows(const char *name, uint64_t count)
{
    if (count)
        vb_note("%s: %" PRIu64 " zero vector%s; cosine puts each at distance 1 from everything",
                name, count, count == 1 ? "" : "s");
}

static bool check_rows(void *context, uint64_t rows, struct vb_error *error)
{
    return vb_truth_files_check_rows(&((const struct job *)context)->files, rows, error);
}

static bool save(void *context, size_t prefix, struct vb_found *found, struct vb_error *error)
{
    const struct job *job = context;
    if (found->metric == VB_COSINE && prefix + 1 == job->files.prefixes->len) {
        note_zero_rows(job->files.base, found->zero_rows);
        note_zero_rows(job->queries.name, vb_count_zero_rows(&job->queries));
    }
    return vb_truth_files_save(&job->files, prefix, found, error);
}

static void note(void *context, const char *text)
{
    (void)context;
    vb_note("%s", text);
}

static void job_free(struct job *job)
{
    vb_truth_files_free(&job->files);
    vb_matrix_free(&job->queries);
}

static bool run_rank(const struct vb_ranks *ranks, char **arguments, void *parsed,
                     struct vb_error *error)
{
    const struct values *values = parsed;
    g_auto(GStrv) shards = g_strdupv(arguments);
    g_autofree char *query = g_steal_pointer(&shards[g_strv_length(shards) - 1]);
    g_autofree char *base = g_strjoinv("\n", shards);
    __attribute__((cleanup(job_free))) struct job job = {
        .files = {.base = base, .holds_ranges = !values->k, .first_id = values->first_id}};
    double radius = 0;
    bool ready = vb_truth_files_name(&job.files, values->output, values->rows, error) &&
                 check_shard_order(shards, error) &&
                 check_goal(values, job.files.prefixes->len, &radius, error) &&
                 (ranks->rank || check_outputs(values, &job.files, arguments, error)) &&
                 vb_matrix_load(&job.queries, query, VB_ROLE_QUERIES, values->queries, error);
    if (!vb_ranks_agree(ranks, ready, error))
        return false;
    g_autofree char *checkpoint = vb_truth_files_checkpoint(&job.files);
    const struct vb_stream stream = {
        .base = {.name = base, .memory = values->memory},
        .prefixes = (const struct vb_prefix *)job.files.prefixes->data,
        .prefix_count = job.files.prefixes->len,
        .insists = strstr(values->output, VB_ROWS_MARK) != NULL,
        .queries = &job.queries,
        .spec = {.metric = values->metric, .k = values->k, .threads = (unsigned)values->threads},
        .radius = radius,
        .filter = &values->filter,
        .device = values->on_gpu ? vb_device_truth : NULL,
        .ranks = ranks,
        .checkpoint = checkpoint,
        .checkpoint_seconds = values->checkpoint_seconds,
        .first_id = values->first_id,
        .progress = ranks->rank ? NULL : vb_terminal_progress(),
        .note = note,
        .check_rows = check_rows,
        .finished = save,
        .context = &job,
    };
    return vb_stream_run(&stream, error);
}

static bool run(char **arguments, void *parsed, struct vb_error *error)
{
    /* Each block's codes then take the last one's pages, which the kernel need not clear. */
    mallopt(M_MMAP_THRESHOLD, REUSED_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * REUSED_BYTES);
    return vb_cli_launch(run_rank, arguments, parsed, error);
}

const struct vb_command vb_command_truth = {
    .name = "truth",
    .arguments = "BASE... QUERY",
    .summary = "Compute each query's exact nearest neighbours.",
    .min_arguments = 2,
    .max_arguments = INT_MAX,
    .groups = {{.options = options}},
    .values_size = sizeof(struct values),
    .run = run,
};
