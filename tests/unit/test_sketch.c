/* Sketches against brute force. Each query's limit starts at its true distance, so a bound that is
 * too high by any amount loses the answer. */
#include <glib.h>
#include <math.h>

#include "base/random.h"
#include "check.h"
#include "exact/search.h"

enum {
    QUERIES = 197,
    DIRECTIONS = 24
};

struct sample {
    size_t rows, queries, dim;
    float *values; /* the rows, then the queries */
};

static float signed_unit(struct vb_random *random)
{
    return 2 * (float)vb_random_unit(random) - 1;
}

/* Values lie within 1 in the first `wide` columns, and within `rest` in the others. */
static struct sample sample_of(size_t rows, size_t queries, size_t dim, size_t wide, float rest)
{
    struct vb_random random = vb_random_stream(rows, dim);
    struct sample sample = {rows, queries, dim, g_new(float, (rows + queries) * dim)};
    for (size_t i = 0; i < (rows + queries) * dim; i++)
        sample.values[i] = signed_unit(&random) * (i % dim < wide ? 1 : rest);
    return sample;
}

static double distance_between(const float *a, const float *b, size_t dim, enum vb_metric metric)
{
    double ab = 0, aa = 0, bb = 0, apart = 0;
    for (size_t j = 0; j < dim; j++) {
        ab += (double)a[j] * b[j];
        aa += (double)a[j] * a[j];
        bb += (double)b[j] * b[j];
        apart += ((double)a[j] - b[j]) * ((double)a[j] - b[j]);
    }
    if (metric == VB_COSINE)
        return aa * bb > 0 ? 1 - ab / sqrt(aa * bb) : 1;
    return metric == VB_L2 ? apart : -ab;
}

static double least_distance(const struct sample *sample, size_t query, enum vb_metric metric)
{
    const float *values = sample->values + (sample->rows + query) * sample->dim;
    double least = INFINITY;
    for (size_t row = 0; row < sample->rows; row++)
        least = fmin(least, distance_between(values, sample->values + row * sample->dim,
                                             sample->dim, metric));
    return least;
}

static void keep_distance(void *context, uint64_t query, struct vb_scored *nearest)
{
    ((double *)context)[query] = nearest->distance;
}

static void search(const struct sample *sample, enum vb_metric metric, const double *ceilings,
                   struct vb_basis *basis, void *distances)
{
    struct vb_matrix base = {.data = sample->values,
                             .rows = sample->rows,
                             .dim = sample->dim,
                             .stride = sample->dim * sizeof(float),
                             .dtype = VB_FLOAT32};
    struct vb_matrix queries = base;
    queries.data = sample->values + sample->rows * sample->dim;
    queries.rows = sample->queries;
    struct vb_error error;
    struct vb_exact_index index;
    assert_true(vb_exact_build(&index, &base, 0, metric, VB_EXACT_CODES, 1, &error));
    struct vb_searcher *searcher = vb_searcher_new(&index, 1);
    const struct vb_exact_request request = {&queries,  1,        NULL,          keep_distance,
                                             distances, ceilings, .basis = basis};
    assert_true(vb_searcher_run(searcher, &request, &error));
    vb_searcher_free(searcher);
    vb_exact_free(&index);
}

/* The first axes, each `length` long and bent by up to `bend` in every column. */
static struct vb_basis axes(size_t dim, float length, float bend)
{
    struct vb_random random = vb_random_stream(7, 0);
    g_autofree float *directions = g_new(float, DIRECTIONS *dim);
    for (size_t i = 0; i < DIRECTIONS * dim; i++)
        directions[i] = (i / dim == i % dim ? length : 0) + bend * signed_unit(&random);
    struct vb_basis basis = {.sought = true};
    struct vb_error error;
    assert_true(vb_basis_set(&basis, directions, DIRECTIONS, dim, &error));
    assert_int_equal(basis.count, DIRECTIONS);
    return basis;
}

static void check_bound(struct sample sample, float length, float bend)
{
    struct vb_basis basis = axes(sample.dim, length, bend);
    /* Cauchy-Schwarz leaves no room between a row and its copy. */
    memcpy(sample.values + sample.rows * sample.dim, sample.values,
           QUERIES / 2 * sample.dim * sizeof(float));
    const enum vb_metric metrics[] = {VB_L2, VB_IP, VB_COSINE};
    for (size_t m = 0; m < G_N_ELEMENTS(metrics); m++) {
        double ceilings[QUERIES], found[QUERIES];
        for (size_t q = 0; q < QUERIES; q++) {
            double least = least_distance(&sample, q, metrics[m]);
            ceilings[q] = least + 1e-12 * fabs(least) + (metrics[m] == VB_COSINE ? 1e-14 : 0);
        }
        search(&sample, metrics[m], ceilings, &basis, found);
        for (size_t q = 0; q < QUERIES; q++)
            assert_true(found[q] <= ceilings[q]);
    }
    vb_basis_free(&basis);
    g_free(sample.values);
}

static void rows_within_the_span_are_bounded(void **state)
{
    (void)state;
    check_bound(sample_of(333, QUERIES, 53, DIRECTIONS, 0), 1, 0);
}

static void rows_with_tails_are_bounded(void **state)
{
    (void)state;
    check_bound(sample_of(333, QUERIES, 131, DIRECTIONS, 0.1F), 1, 0);
}

static void directions_need_not_be_orthonormal(void **state)
{
    (void)state;
    check_bound(sample_of(333, QUERIES, 64, DIRECTIONS, 0.02F), 1.15F, 0.02F);
}

static void a_basis_lengthens_no_vector_and_shortens_its_best_little(void **state)
{
    (void)state;
    enum {
        DIM = 64
    };
    struct vb_basis basis = axes(DIM, 1, 0.01F);
    double matrix[DIRECTIONS][DIM], x[DIM] = {1, 2, 3}, square = 0;
    for (size_t i = 0; i < DIRECTIONS; i++)
        for (size_t j = 0; j < DIM; j++) {
            const struct vb_strip *strip = &basis.strips[i / VB_STRIP];
            int8_t code = (int8_t)strip->codes[4 * (j / 4 * VB_STRIP + i % VB_STRIP) + j % 4];
            matrix[i][j] = (double)strip->scale[i % VB_STRIP] * code;
        }
    for (int round = 0; round < 500; round++) { /* x becomes the vector that P'P favours most */
        double next[DIM] = {0};
        for (size_t i = 0; i < DIRECTIONS; i++) {
            double product = 0;
            for (size_t j = 0; j < DIM; j++)
                product += matrix[i][j] * x[j];
            for (size_t j = 0; j < DIM; j++)
                next[j] += product * matrix[i][j];
        }
        square = 0;
        for (size_t j = 0; j < DIM; j++)
            square += next[j] * next[j];
        for (size_t j = 0; j < DIM; j++)
            x[j] = next[j] / sqrt(square);
    }
    assert_true(square <= 1 && square > 0.95);
    vb_basis_free(&basis);
}

static void whole_numbers_are_bounded(void **state)
{
    (void)state;
    struct sample sample = sample_of(333, QUERIES, 70, DIRECTIONS, 0);
    for (size_t i = 0; i < (sample.rows + QUERIES) * sample.dim; i++)
        sample.values[i] = roundf(60 * sample.values[i]);
    check_bound(sample, 1, 0);
}

static void extreme_rows_and_queries_are_bounded(void **state)
{
    (void)state;
    const float usual[] = {1e-11F, 1, 1e13F}, odd[] = {0, 1e-14F, 1e-3F, 1e3F, 1e17F};
    for (size_t u = 0; u < G_N_ELEMENTS(usual); u++) {
        struct sample sample = sample_of(333, QUERIES, 50, DIRECTIONS, 0.05F);
        for (size_t i = 0; i < (sample.rows + QUERIES) * sample.dim; i++) {
            size_t place = i / sample.dim % 101;
            sample.values[i] *= usual[u] * (place < G_N_ELEMENTS(odd) ? odd[place] : 1);
        }
        check_bound(sample, 1, 0);
    }
}

static size_t directions_planned(struct sample sample, enum vb_metric metric)
{
    g_autofree double *found = g_new(double, sample.queries);
    struct vb_basis basis = {0};
    search(&sample, metric, NULL, &basis, found);
    for (size_t q = 0; q < sample.queries; q += 97)
        assert_true(fabs(found[q] - least_distance(&sample, q, metric)) < 1e-9);
    size_t count = basis.count;
    vb_basis_free(&basis);
    g_free(sample.values);
    return count;
}

static void only_rows_of_few_directions_get_sketches(void **state)
{
    (void)state;
    assert_int_equal(directions_planned(sample_of(20000, 1200, 160, 12, 0.02F), VB_L2), 24);
    assert_int_equal(directions_planned(sample_of(20000, 1200, 160, 40, 0), VB_IP), 48);
    assert_int_equal(directions_planned(sample_of(20000, 1200, 160, 160, 0), VB_COSINE), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_within_the_span_are_bounded),
        cmocka_unit_test(rows_with_tails_are_bounded),
        cmocka_unit_test(directions_need_not_be_orthonormal),
        cmocka_unit_test(a_basis_lengthens_no_vector_and_shortens_its_best_little),
        cmocka_unit_test(whole_numbers_are_bounded),
        cmocka_unit_test(extreme_rows_and_queries_are_bounded),
        cmocka_unit_test(only_rows_of_few_directions_get_sketches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
