#include <glib.h>

#include "base/matrix.h"
#include "base/threads.h"
#include "cli/commands.h"
#include "cli/suite.h"
#include "formats/names.h"
#include "vecbench/truth.h"

static const char usage[] =
    "usage: groundtruth <gt> <base> <query> <metric> <top_n> <thread>\n"
    "Writes each query's top_n nearest base positions to gt. metric is l1, l2 or ip.\n";

static bool parse_metric(const char *text, enum vb_metric *metric, struct vb_error *error)
{
    for (*metric = 0; vb_metric_names[*metric]; ++*metric)
        if (g_ascii_strcasecmp(text, vb_metric_names[*metric]) == 0)
            return true;
    return VB_BAD_USAGE(error, "unknown metric '%s'", text);
}

static bool run(char **argv, struct vb_error *error)
{
    const char *output = argv[1], *inputs[] = {argv[2], argv[3], NULL};
    enum vb_metric metric = VB_L2;
    uint64_t k = 0, threads = 0;
    VB_AUTO_MATRIX base = {0}, queries = {0};
    VB_AUTO_NEIGHBORS truth = {0};
    return parse_metric(argv[4], &metric, error) &&
           vb_suite_parse_count("top_n", argv[5], 1, UINT64_MAX, &k, error) &&
           vb_suite_parse_count("thread", argv[6], 1, VB_MAX_THREADS, &threads, error) &&
           vb_file_check_output(output, VB_CONTENT_NEIGHBORS, inputs, error) &&
           vb_matrix_map(&queries, inputs[1], VB_ROLE_QUERIES, 0, error) &&
           vb_matrix_map(&base, inputs[0], VB_ROLE_BASE, 0, error) &&
           vb_truth(&base, &queries,
                    &(struct vb_truth_spec){.metric = metric, .k = k, .threads = threads}, &truth,
                    error) &&
           vb_neighbors_save(&truth, metric, output, error);
}

static int groundtruth(int argc, char **argv)
{
    struct vb_error error = {0};
    bool ok = vb_suite_check_argument_count(argc - 1, 6, 6, &error) && run(argv, &error);
    return vb_suite_exit(ok, &error, usage);
}

const struct vb_command vb_command_suite_groundtruth = {
    .name = "suite groundtruth",
    .summary = "Drop-in: write exact nearest neighbours.",
    .main = groundtruth,
    .usage = usage,
};
