#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/matrix.h"
#include "base/output.h"
#include "cli/commands.h"
#include "cli/suite.h"
#include "cli/suite_faiss.h"
#include "formats/values.h"
#include "probe/usage.h"
#include "vecbench/files.h"

static const char usage[] =
    "usage: index build <fpath> <key> <metric> <parameters> <base> <train_ratio> "
    "[<add_batch_size>]\n"
    "       index size <fpath>\n"
    "build: writes a Faiss index. key is a factory string such as IVF1024,Flat; metric is l2, ip\n"
    "       or raw:<number>; parameters look like efConstruction=40,verbose=1 and may be empty.\n"
    "size:  prints how many MiB of memory loading the index takes.\n";

struct build_arguments {
    const char *path, *key, *metric, *parameters, *base, *train_ratio, *add_batch;
};

/* The first generation's sweep scripts leave the metric out, and mean l2. */
static struct build_arguments name_arguments(int count, char **words)
{
    char **rest = words + (count == 5 ? 2 : 3);
    return (struct build_arguments){.path = words[0],
                                    .key = words[1],
                                    .metric = count == 5 ? "l2" : words[2],
                                    .parameters = rest[0],
                                    .base = rest[1],
                                    .train_ratio = rest[2],
                                    .add_batch = rest[3]};
}

/* Faiss's number for the metric, as text. The engine knows which numbers exist. */
static const char *metric_number(const char *metric, struct vb_error *error)
{
    if (g_ascii_strcasecmp(metric, "ip") == 0)
        return "0";
    if (g_ascii_strcasecmp(metric, "l2") == 0)
        return "1";
    if (g_ascii_strncasecmp(metric, "raw:", 4) == 0)
        return metric + 4;
    (void)VB_BAD_USAGE(error, "metric is '%s', expected l2, ip or raw:<number>", metric);
    return NULL;
}

static bool make_settings(struct vb_settings *settings, const struct build_arguments *given,
                          struct vb_error *error)
{
    double ratio;
    uint64_t batch;
    const char *metric = metric_number(given->metric, error);
    if (!metric || !vb_suite_parse_real("train_ratio", given->train_ratio, &ratio, error) ||
        (given->add_batch &&
         !vb_suite_parse_count("add_batch_size", given->add_batch, 1, INT64_MAX, &batch, error)))
        return false;
    const char *clamped = ratio < 0 ? "0" : ratio > 1 ? "1" : given->train_ratio;
    return vb_suite_start_faiss(settings, given->path, error) &&
           vb_settings_put(settings, "key", given->key, false, error) &&
           vb_settings_put(settings, "metric_type", metric, false, error) &&
           vb_settings_put(settings, "train_ratio", clamped, false, error) &&
           (!given->add_batch ||
            vb_settings_put(settings, "add_batch", given->add_batch, false, error)) &&
           vb_suite_put_parameters(settings, given->parameters, error);
}

/* The plug-in reads the suite's four element types straight from the mapped file. */
static bool prepare_base(struct vb_matrix *base, struct vb_error *error)
{
    if (base->dtype == VB_FLOAT32)
        return vb_matrix_check_finite(base, 0, error);
    if (base->dtype == VB_UINT8 || base->dtype == VB_INT8 || base->dtype == VB_INT32)
        return true;
    VB_AUTO_MATRIX stored = *base;
    *base = (struct vb_matrix){0};
    return vb_matrix_convert(&stored, VB_FLOAT32, base, error);
}

static bool build(const struct build_arguments *given, struct vb_error *error)
{
    VB_AUTO_SETTINGS settings = {0};
    if (!make_settings(&settings, given, error))
        return false;
    if (lstat(given->path, &(struct stat){0}) == 0)
        return VB_FAIL(error, "%s: the file exists; remove it to build the index again",
                       given->path);

    VB_AUTO_OUTPUT output = {0};
    VB_AUTO_MATRIX base = {0};
    if (!vb_output_open(&output, given->path, error) ||
        !vb_matrix_map(&base, given->base, VB_ROLE_BASE, 0, error))
        return false;

    /* Parameters are set before training, as efConstruction and verbose need. */
    VB_AUTO_INDEX index = {0};
    if (!vb_suite_create_index(&index, &settings, base.dim, error) ||
        !vb_index_tune(&index, &settings, error) || !prepare_base(&base, error))
        return false;
    if (index.engine->build(index.state, &base, error) &&
        index.engine->save(index.state, output.temporary, error))
        return vb_output_commit(&output, error);
    vb_error_prefix(error, "%s", given->path);
    return false;
}

static int64_t resident_bytes(void)
{
    struct vb_memory memory = vb_memory_in_use();
    return memory.anonymous + memory.file;
}

static bool print_size(const char *path, struct vb_error *error)
{
    VB_AUTO_SETTINGS settings = {0};
    VB_AUTO_INDEX index = {0};
    if (!vb_suite_start_faiss(&settings, path, error) ||
        !vb_suite_create_index(&index, &settings, 0, error))
        return false;
    int64_t before = resident_bytes();
    if (!vb_suite_load_index(&index, path, error))
        return false;
    int64_t growth = resident_bytes() - before;
    g_autofree char *line = g_strdup_printf("%" PRId64 "\n", MAX(growth, 0) >> 20);
    return vb_suite_print(line, error);
}

static bool run(int argc, char **argv, struct vb_error *error)
{
    if (g_strcmp0(argv[1], "size") == 0)
        return vb_suite_check_argument_count(argc - 2, 1, 1, error) && print_size(argv[2], error);
    if (g_strcmp0(argv[1], "build") != 0)
        return VB_BAD_USAGE(error, "expected 'build' or 'size'");
    if (!vb_suite_check_argument_count(argc - 2, 5, 7, error))
        return false;
    struct build_arguments given = name_arguments(argc - 2, argv + 2);
    return build(&given, error);
}

static int index_main(int argc, char **argv)
{
    struct vb_error error = {0};
    return vb_suite_exit(run(argc, argv, &error), &error, usage);
}

const struct vb_command vb_command_suite_index = {
    .name = "suite index",
    .summary = "Drop-in: build a Faiss index, or print its size in memory.",
    .main = index_main,
    .usage = usage,
};
