/* usage: truth_call BASE QUERY METRIC K THREADS
 * Prints the least seconds that vb_truth takes on rows in memory, for bench/wide. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "vecbench/files.h"
#include "vecbench/truth.h"

int main(int argc, char **argv)
{
    if (argc != 6)
        return 2;
    struct vb_truth_spec spec = {.k = strtoul(argv[4], NULL, 10),
                                 .threads = strtoul(argv[5], NULL, 10)};
    while (spec.metric < VB_HAMMING && strcmp(vb_metric_name(spec.metric), argv[3]) != 0)
        spec.metric++;
    struct vb_matrix base = {0}, queries = {0};
    struct vb_error error;
    bool ok = vb_matrix_load(&base, argv[1], VB_ROLE_BASE, 0, &error) &&
              vb_matrix_load(&queries, argv[2], VB_ROLE_QUERIES, 0, &error);
    double best = INFINITY, total = 0;
    for (int repeat = 0; ok && (repeat < 2 || total < 0.1); repeat++) {
        struct vb_neighbors truth = {0};
        uint64_t start = vb_now_ns();
        ok = vb_truth(&base, &queries, &spec, &truth, &error);
        double seconds = (double)(vb_now_ns() - start) / 1e9;
        vb_neighbors_free(&truth);
        best = fmin(best, seconds);
        total += seconds;
    }
    if (ok)
        printf("%.9f\n", best);
    else
        fprintf(stderr, "%s\n", error.message);
    vb_matrix_free(&base);
    vb_matrix_free(&queries);
    return !ok;
}
