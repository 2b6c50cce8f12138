/* The plain scalar loop that bench/groundtruth measures against: each distance is summed in element
 * order, in float32 or int64, and the nearest are kept by insertion. Prints its seconds.
 *
 * usage: scalar_truth GT BASE QUERY l2|l1 K QUERIES */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/matrix.h"
#include "vecbench/files.h"

/* The empty statement keeps the compiler from vectorising, and costs nothing. */
static double byte_distance(const uint8_t *a, const uint8_t *b, size_t dim, bool l1)
{
    int64_t sum = 0;
    for (size_t i = 0; i < dim; i++) {
        int64_t gap = a[i] - b[i];
        sum += l1 ? llabs(gap) : gap * gap;
        __asm__("" : "+r"(sum));
    }
    return (double)sum;
}

static double float_distance(const float *a, const float *b, size_t dim, bool l1)
{
    float sum = 0;
    for (size_t i = 0; i < dim; i++)
        sum += l1 ? fabsf(a[i] - b[i]) : (a[i] - b[i]) * (a[i] - b[i]);
    return sum;
}

static void search(const struct vb_matrix *base, const void *query, bool l1, size_t k, int64_t *ids,
                   double *distances)
{
    for (size_t place = 0; place < k; place++)
        distances[place] = INFINITY;
    for (uint64_t row = 0; row < base->rows; row++) {
        const void *values = vb_matrix_row(base, row);
        double distance = base->dtype == VB_UINT8 ? byte_distance(values, query, base->dim, l1)
                                                  : float_distance(values, query, base->dim, l1);
        size_t place = k - 1;
        if (distance >= distances[place])
            continue;
        for (; place && distances[place - 1] > distance; place--)
            distances[place] = distances[place - 1], ids[place] = ids[place - 1];
        distances[place] = distance, ids[place] = (int64_t)row;
    }
}

static bool run(char **argv, struct vb_error *error)
{
    bool l1 = strcmp(argv[4], "l1") == 0;
    size_t k = strtoull(argv[5], NULL, 10);
    VB_AUTO_MATRIX base = {0}, queries = {0};
    VB_AUTO_NEIGHBORS truth = {0};
    if (!vb_matrix_load(&base, argv[2], VB_ROLE_BASE, 0, error) ||
        !vb_matrix_load(&queries, argv[3], VB_ROLE_QUERIES, strtoull(argv[6], NULL, 10), error) ||
        !vb_neighbors_alloc(&truth, queries.rows, k, true, error))
        return false;
    uint64_t start = vb_now_ns();
    for (uint64_t query = 0; query < queries.rows; query++)
        search(&base, vb_matrix_row(&queries, query), l1, k, truth.ids + query * k,
               truth.distances + query * k);
    printf("%g\n", vb_seconds_since(start));
    return vb_neighbors_save(&truth, l1 ? VB_L1 : VB_L2, argv[1], error);
}

int main(int argc, char **argv)
{
    struct vb_error error = {.message = "usage: scalar_truth GT BASE QUERY l2|l1 K QUERIES"};
    if (argc == 7 && run(argv, &error))
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
