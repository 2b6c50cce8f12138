#include <inttypes.h>
#include <malloc.h>
#include <string.h>

#include "base/matrix.h"
#include "base/output.h"
#include "base/quantity.h"
#include "base/threads.h"
#include "cli/commands.h"
#include "cli/launch.h"
#include "cli/terminal.h"
#include "device/truth.h"
#include "exact/stream.h"
#include "formats/format.h"
#include "formats/neighbors.h"
#include "formats/ranges.h"

#define ROWS_MARK "{rows}"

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
    const struct values *values;
    char *base;
    GArray *prefixes; /* of struct vb_prefix */
    GStringChunk *names;
    struct vb_matrix queries;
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
     .offset = offsetof(struct values, k),
     .min = 1,
     .help = "neighbours per query"},
    {.name = "radius",
     .type = VB_OPTION_TEXT,
     .offset = offsetof(struct values, radius),
     .placeholder = "R",
     .help = "instead of -k: every row nearer than this, into a " VB_RANGES_SUFFIX " file"},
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
    {.name = "memory",
     .type = VB_OPTION_BYTES,
     .offset = offsetof(struct values, memory),
     .min = 1,
     .help = "for each process (default: what the machine and its cgroup can spare)"},
    {.name = "checkpoint-every",
     .type = VB_OPTION_SECONDS,
     .offset = offsetof(struct values, checkpoint_seconds),
     .fallback = "5s",
     .help = "how often to save FILE.checkpoint, from which the same command resumes"},
    {.name = "device",
     .type = VB_OPTION_CHOICE,
     .offset = offsetof(struct values, on_gpu),
     .choices = devices,
     .fallback = "cpu",
     .help = "where to search; the file is the same"},
    {.name = "rows",
     .type = VB_OPTION_TEXT,
     .offset = offsetof(struct values, rows),
     .placeholder = "N,...",
     .help = "use only the first N rows of the base; for 1M,10M put " ROWS_MARK
             " in the output's name"},
    {.name = "query-rows",
     .type = VB_OPTION_COUNT,
     .offset = offsetof(struct values, queries),
     .min = 1,
     .help = "use only the first N queries"},
    {.name = "first-id",
     .type = VB_OPTION_COUNT,
     .offset = offsetof(struct values, first_id),
     .max = 0x1p53,
     .help = "the id of the base's first row (default: 0)"},
    VB_FILTER_OPTIONS(offsetof(struct values, filter)),
    {0},
};

static void job_free(struct job *job)
{
    g_free(job->base);
    g_array_unref(job->prefixes);
    g_string_chunk_free(job->names);
    vb_matrix_free(&job->queries);
}

static const char *output_of(const struct job *job, size_t prefix)
{
    return g_array_index(job->prefixes, struct vb_prefix, prefix).output;
}

/* A shell puts base-10 before base-2, which would number the rows unlike a quoted pattern. */
static bool join_shards(struct job *job, char **names, size_t count, struct vb_error *error)
{
    g_autoptr(GString) joined = g_string_new(names[0]);
    for (size_t i = 1; i < count; i++) {
        if (strverscmp(names[i - 1], names[i]) > 0 && strcmp(names[i - 1], names[i]) < 0)
            return VB_BAD_USAGE(error,
                                "%s comes before %s, as a shell sorts them; put the pattern in "
                                "quotes to take the shards in the order of their numbers",
                                names[i - 1], names[i]);
        g_string_append_printf(joined, "\n%s", names[i]);
    }
    job->base = g_strdup(joined->str);
    return true;
}

static bool add_prefix(struct job *job, const char *text, struct vb_error *error)
{
    struct vb_prefix prefix = {0};
    if (text && (!vb_parse_count(text, &prefix.rows) || !prefix.rows))
        return VB_BAD_USAGE(error, "--rows: '%s' is not a count from 1 up, such as 1M", text);
    g_autoptr(GString) name = g_string_new(job->values->output);
    if (text)
        g_string_replace(name, ROWS_MARK, text, 0);
    prefix.output = g_string_chunk_insert(job->names, name->str);
    size_t place = 0;
    for (size_t i = 0; i < job->prefixes->len; i++) {
        uint64_t other = g_array_index(job->prefixes, struct vb_prefix, i).rows;
        if (other == prefix.rows)
            return VB_BAD_USAGE(error, "--rows: %" PRIu64 " is given twice", other);
        place += other < prefix.rows;
    }
    g_array_insert_val(job->prefixes, place, prefix);
    return true;
}

static bool list_prefixes(struct job *job, struct vb_error *error)
{
    const struct values *values = job->values;
    bool is_marked = strstr(values->output, ROWS_MARK);
    if (!values->rows && is_marked)
        return VB_BAD_USAGE(error, "%s: " ROWS_MARK " in the name needs --rows", values->output);
    if (!values->rows || !*values->rows)
        return add_prefix(job, values->rows, error);
    g_auto(GStrv) counts = g_strsplit(values->rows, ",", -1);
    for (char **count = counts; *count; count++)
        if (!add_prefix(job, g_strstrip(*count), error))
            return false;
    return !counts[1] || is_marked ||
           VB_BAD_USAGE(error, "several --rows need several files: put " ROWS_MARK
                               " in the output's name, as in truth-" ROWS_MARK ".bin");
}

static bool check_goal(const struct job *job, double *radius, struct vb_error *error)
{
    const struct values *values = job->values;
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
    if (job->prefixes->len > 1 && (filter == VB_FILTER_UNIFORM || filter == VB_FILTER_SKEWED))
        return VB_BAD_USAGE(error, "a %s filter picks other rows in each prefix; give one --rows",
                            vb_filter_kind_names[filter]);
    if (values->on_gpu && filter == VB_FILTER_TAGS)
        return VB_UNSUPPORTED(error, "a GPU takes one filter for all queries; use the CPU");
    return !values->on_gpu || values->k ||
           VB_UNSUPPORTED(error, "a GPU serves -k, but not --radius; use the CPU");
}

static bool check_output(const struct job *job, const char *output, char **arguments,
                         struct vb_error *error)
{
    g_auto(GStrv) tables = vb_filter_inputs(&job->values->filter);
    for (char **table = tables; *table; table++)
        if (!vb_file_check_distinct(output, *table, error))
            return false;
    if (job->values->k)
        return vb_file_check_output(output, VB_CONTENT_NEIGHBORS, (const char *const *)arguments,
                                    error);
    VB_AUTO_OUTPUT trial = {0};
    return vb_file_is_stream(output) || vb_output_open(&trial, output, error);
}

static bool check_outputs(const struct job *job, char **arguments, struct vb_error *error)
{
    for (size_t i = 0; i < job->prefixes->len; i++)
        if (!check_output(job, output_of(job, i), arguments, error))
            return false;
    return true;
}

static bool check_ids(void *context, uint64_t rows, struct vb_error *error)
{
    const struct job *job = context;
    const char *output = output_of(job, job->prefixes->len - 1);
    uint64_t last = job->values->first_id + rows - 1;
    if (job->values->k)
        return last <= (uint64_t)vb_file_largest_id(output) ||
               VB_FAIL(error,
                       "%s: holds ids below 2^31, but they reach %" PRIu64
                       "; use .npy, .u64bin or .hdf5",
                       output, last);
    return last <= INT32_MAX ||
           VB_FAIL(error, "%s: holds ids below 2^31, but they reach %" PRIu64, output, last);
}

static void renumber(const struct job *job, int64_t *ids, uint64_t count)
{
    for (uint64_t i = 0; job->values->first_id && i < count; i++)
        ids[i] += ids[i] < 0 ? 0 : (int64_t)job->values->first_id;
}

static bool save_nearest(const struct job *job, size_t prefix, struct vb_found *found,
                         struct vb_error *error)
{
    VB_AUTO_NEIGHBORS truth = {0};
    if (!vb_found_nearest(found, prefix + 1 < job->prefixes->len, &truth, error))
        return false;
    renumber(job, truth.ids, truth.rows * truth.k);
    return vb_neighbors_save_for(&truth, found->metric, output_of(job, prefix), job->base, error);
}

static bool save_ranges(const struct job *job, size_t prefix, struct vb_found *found,
                        struct vb_error *error)
{
    __attribute__((cleanup(vb_ranges_free))) struct vb_ranges truth = {0};
    if (!vb_found_ranges(found, &truth, error))
        return false;
    renumber(job, truth.ids, truth.starts[truth.rows]);
    return vb_ranges_save(&truth, output_of(job, prefix), error);
}

static void note_zero_rows(const char *name, uint64_t count)
{
    if (count)
        vb_note("%s: %" PRIu64 " zero vector%s; cosine puts each at distance 1 from everything",
                name, count, count == 1 ? "" : "s");
}

static bool save(void *context, size_t prefix, struct vb_found *found, struct vb_error *error)
{
    const struct job *job = context;
    if (found->metric == VB_COSINE && prefix + 1 == job->prefixes->len) {
        note_zero_rows(job->base, found->zero_rows);
        note_zero_rows(job->queries.name, vb_count_zero_rows(&job->queries));
    }
    return (found->k ? save_nearest : save_ranges)(job, prefix, found, error);
}

static void note(void *context, const char *text)
{
    (void)context;
    vb_note("%s", text);
}

/* NULL if the output is a pipe or a device. */
static char *checkpoint_for(const char *output)
{
    g_autofree char *path = vb_file_path(output);
    return vb_file_is_stream(path) ? NULL : g_strconcat(path, ".checkpoint", NULL);
}

static bool run_rank(const struct vb_ranks *ranks, char **arguments, void *parsed,
                     struct vb_error *error)
{
    const struct values *values = parsed;
    __attribute__((cleanup(job_free))) struct job job = {
        .values = values,
        .prefixes = g_array_new(FALSE, FALSE, sizeof(struct vb_prefix)),
        .names = g_string_chunk_new(256)};
    double radius = 0;
    size_t shards = g_strv_length(arguments) - 1;
    bool ready =
        join_shards(&job, arguments, shards, error) && list_prefixes(&job, error) &&
        check_goal(&job, &radius, error) &&
        (ranks->rank || check_outputs(&job, arguments, error)) &&
        vb_matrix_load(&job.queries, arguments[shards], VB_ROLE_QUERIES, values->queries, error);
    if (!vb_ranks_agree(ranks, ready, error))
        return false;
    g_autofree char *checkpoint = checkpoint_for(output_of(&job, job.prefixes->len - 1));
    const struct vb_stream stream = {
        .base = {.name = job.base, .memory = values->memory},
        .prefixes = (const struct vb_prefix *)job.prefixes->data,
        .prefix_count = job.prefixes->len,
        .insists = strstr(values->output, ROWS_MARK) != NULL,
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
        .check_rows = check_ids,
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
