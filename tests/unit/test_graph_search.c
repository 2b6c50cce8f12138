/* The graph's recall on ordinary data, on hard data and under filters. */
#include "graphs.h"

enum {
    WIDE = 256,
    MANY_ROWS = 6500 /* over WIDE * DEGREE */
};

static const enum vb_metric metrics[] = {VB_L2, VB_IP, VB_COSINE};

/* So that each metric ranks the rows in its own way. */
static void vary_lengths(const struct vb_matrix *rows)
{
    struct vb_random random = vb_random_stream(1, 0);
    for (uint64_t row = 0; row < rows->rows; row++) {
        float gain = 0.5F + (float)vb_random_unit(&random);
        for (size_t i = 0; i < rows->dim; i++)
            row_of(rows, row)[i] *= gain;
    }
}

TEST(every_metric_and_kind_of_codes)
{
    VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, 2000, 100);
    VB_AUTO_MATRIX queries = embeddings(VB_ROLE_QUERIES, QUERIES, 100);
    vary_lengths(&base);
    for (size_t m = 0; m < G_N_ELEMENTS(metrics); m++)
        for (int codes = VB_PRECISION_INT4; codes <= VB_PRECISION_STORED; codes++) {
            struct vb_graph_settings settings = settings_for(metrics[m]);
            settings.precision = codes;
            check_recall(settings, &base, &queries, 0.95);
        }
}

TEST(odd_and_large_dimensions)
{
    static const size_t dims[] = {1, 3, 65, 129, 769, 4096};
    for (size_t d = 0; d < G_N_ELEMENTS(dims); d++) {
        enum vb_data_kind kind = dims[d] < 8 ? VB_DATA_GAUSSIAN : VB_DATA_EMBEDDING;
        VB_AUTO_MATRIX base = generated(kind, VB_ROLE_BASE, 1600, dims[d]);
        VB_AUTO_MATRIX queries = generated(kind, VB_ROLE_QUERIES, 50, dims[d]);
        check_recall(settings_for(VB_L2), &base, &queries, 0.97);
    }
}

/* Rows that point almost one way leave under cosine only the rounding, which shows a sum's order.
 */
TEST(short_rows_give_the_keys_of_their_true_distances)
{
    enum {
        FEW = 50
    };
    uint32_t ids[FEW];
    for (size_t dim = 1; dim <= VB_SHORT_ROW + 1; dim++) {
        VB_AUTO_MATRIX base = generated(VB_DATA_GAUSSIAN, VB_ROLE_BASE, FEW, dim);
        for (uint32_t row = 0; row < FEW; row++) {
            ids[row] = FEW - 1 - row;
            for (size_t i = 0; row % 2 && i < dim; i++)
                row_of(&base, row)[i] = row_of(&base, 0)[i] * (float)(row - 1) / 7;
        }
        for (int metric = VB_L2; metric < VB_HAMMING; metric++) {
            double values[VB_SHORT_ROW + 1], buffer[VB_SHORT_ROW + 1];
            float keys[FEW];
            struct vb_probe probe = vb_probe_make(&base, metric, &base, 0, values, buffer);
            vb_probe_keys(&probe, ids, FEW, 4, keys);
            for (size_t i = 0; i < FEW; i++)
                assert_true(keys[i] == (float)(4 * vb_probe_score(&probe, ids[i]).distance));
        }
    }
}

TEST(few_dimensions_need_no_codes_and_no_margin)
{
    search_width = K;
    for (size_t dim = 2; dim <= 4; dim++) {
        VB_AUTO_MATRIX base = generated(VB_DATA_GAUSSIAN, VB_ROLE_BASE, 3000, dim);
        VB_AUTO_MATRIX queries = generated(VB_DATA_GAUSSIAN, VB_ROLE_QUERIES, QUERIES, dim);
        for (size_t m = 0; m < G_N_ELEMENTS(metrics); m++) {
            AUTO_GRAPH graph = built(settings_for(metrics[m]), &base);
            assert_int_equal(graph.codes.precision, VB_PRECISION_STORED);
            assert_true(recall_among(&graph, &base, &queries, NULL, NULL) >= 0.95);
        }
    }
    search_width = WIDTH;
}

static uint16_t half_bits(float value)
{
    if (fabsf(value) < 1)
        return 0;
    int exponent = ilogbf(value), fraction = (int)scalbnf(fabsf(value), 10 - exponent) & 1023;
    return (value < 0) << 15 | (exponent + 15) << 10 | fraction;
}

static struct vb_matrix narrowed(enum vb_role role, uint64_t rows, enum vb_dtype dtype)
{
    VB_AUTO_MATRIX floats = embeddings(role, rows, 96);
    struct vb_matrix narrow;
    check_ok(vb_matrix_alloc(&narrow, rows, floats.dim, dtype, &error), error);
    for (size_t i = 0; i < rows * floats.dim; i++) {
        float value = CLAMP(row_of(&floats, 0)[i] * 250, -127, 127);
        if (dtype == VB_FLOAT16)
            ((uint16_t *)narrow.data)[i] = half_bits(value);
        else
            ((uint8_t *)narrow.data)[i] = (uint8_t)((int)value + (dtype == VB_UINT8 ? 128 : 0));
    }
    return narrow;
}

TEST(half_floats_and_bytes)
{
    static const enum vb_dtype dtypes[] = {VB_FLOAT16, VB_UINT8, VB_INT8};
    for (size_t d = 0; d < G_N_ELEMENTS(dtypes); d++) {
        VB_AUTO_MATRIX base = narrowed(VB_ROLE_BASE, 2000, dtypes[d]);
        VB_AUTO_MATRIX queries = narrowed(VB_ROLE_QUERIES, QUERIES, dtypes[d]);
        for (size_t m = 0; m < G_N_ELEMENTS(metrics); m++)
            check_recall(settings_for(metrics[m]), &base, &queries, 0.95);
    }
}

TEST(threads_do_not_change_the_graph_but_the_seed_does)
{
    VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, 1500, 96);
    struct vb_graph_settings settings = settings_for(VB_COSINE);
    size_t bytes = base.rows * DEGREE * sizeof(uint32_t);
    AUTO_GRAPH one = built(settings, &base);
    settings.threads = 3;
    AUTO_GRAPH three = built(settings, &base);
    assert_memory_equal(one.layers[0].edges, three.layers[0].edges, bytes);
    settings.seed++;
    AUTO_GRAPH other = built(settings, &base);
    assert_memory_not_equal(one.layers[0].edges, other.layers[0].edges, bytes);
}

/* Where a cluster fills the beam, or a query is about as far from every row, a search must widen.
 */
static void check_wide_recall(enum vb_metric metric, const struct vb_matrix *base,
                              const struct vb_matrix *queries)
{
    search_width = WIDE;
    check_recall(settings_for(metric), base, queries, 0.9);
    search_width = WIDTH;
}

TEST(many_duplicates)
{
    VB_AUTO_MATRIX queries = embeddings(VB_ROLE_QUERIES, QUERIES, 96);
    for (uint64_t distinct = 1; distinct < ROWS; distinct *= 12) {
        VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, ROWS, 96);
        for (uint64_t row = distinct; row < ROWS; row++)
            memcpy(row_of(&base, row), row_of(&base, row % distinct), base.stride);
        check_recall(settings_for(VB_L2), &base, &queries, 0.97);
    }
}

TEST(rows_that_differ_only_in_length_under_cosine)
{
    VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, MANY_ROWS, 96);
    VB_AUTO_MATRIX queries = embeddings(VB_ROLE_QUERIES, QUERIES, 96);
    for (uint64_t row = 100; row < MANY_ROWS; row++)
        for (size_t i = 0; i < base.dim; i++)
            row_of(&base, row)[i] = ldexpf(row_of(&base, row % 100)[i], (int)(row / 100) - 40);
    check_wide_recall(VB_COSINE, &base, &queries);
}

static void scatter_clusters(const struct vb_matrix *rows, const struct vb_matrix *centres)
{
    for (uint64_t row = 0; row < rows->rows; row++)
        for (size_t i = 0; i < rows->dim; i++)
            row_of(rows, row)[i] += 1000 * row_of(centres, row % centres->rows)[i];
}

TEST(tight_clusters_far_apart)
{
    for (uint64_t clusters = 3; clusters < 200; clusters *= 7) {
        VB_AUTO_MATRIX centres = generated(VB_DATA_GAUSSIAN, VB_ROLE_BASE, clusters, 72);
        VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, MANY_ROWS, 72);
        VB_AUTO_MATRIX queries = embeddings(VB_ROLE_QUERIES, QUERIES, 72);
        scatter_clusters(&base, &centres);
        scatter_clusters(&queries, &centres);
        check_wide_recall(VB_L2, &base, &queries);
    }
}

TEST(zero_rows_and_queries)
{
    for (uint64_t every = 1; every < 10; every += 4) {
        VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, 2500, 96);
        VB_AUTO_MATRIX queries = embeddings(VB_ROLE_QUERIES, QUERIES, 96);
        memset(queries.data, 0, 20 * queries.stride);
        for (uint64_t row = 0; row < base.rows; row += every)
            memset(row_of(&base, row), 0, base.stride);
        for (size_t m = 0; m < G_N_ELEMENTS(metrics); m++)
            check_recall(settings_for(metrics[m]), &base, &queries, 0.97);
    }
}

TEST(fewer_rows_than_the_degree)
{
    VB_AUTO_MATRIX queries = embeddings(VB_ROLE_QUERIES, 10, 16);
    for (uint64_t rows = 1; rows <= DEGREE + 2; rows++) {
        VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, rows, 16);
        check_recall(settings_for(VB_L2), &base, &queries, 1);
    }
}

TEST(queries_from_another_distribution)
{
    VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, MANY_ROWS, 96);
    for (int kind = VB_DATA_UNIFORM; kind <= VB_DATA_GAUSSIAN; kind++) {
        VB_AUTO_MATRIX queries = generated(kind, VB_ROLE_QUERIES, QUERIES, 96);
        for (size_t m = 0; m < G_N_ELEMENTS(metrics); m++)
            check_wide_recall(metrics[m], &base, &queries);
    }
}

TEST(one_huge_row_does_not_blur_the_others)
{
    VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, ROWS, 96);
    VB_AUTO_MATRIX queries = embeddings(VB_ROLE_QUERIES, QUERIES, 96);
    for (size_t i = 0; i < base.dim; i++)
        row_of(&base, 0)[i] *= 1e9F;
    for (size_t m = 0; m < G_N_ELEMENTS(metrics); m++)
        check_recall(settings_for(metrics[m]), &base, &queries, 0.95);
}

static void scale_row(const struct vb_matrix *rows, uint64_t row, int exponent)
{
    for (size_t i = 0; i < rows->dim; i++)
        row_of(rows, row)[i] = ldexpf(row_of(rows, row)[i], exponent);
}

TEST(the_unit_of_length_does_not_matter)
{
    static const int exponents[] = {-100, -36, 44, 100};
    for (size_t e = 0; e < G_N_ELEMENTS(exponents); e++) {
        VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, 1600, 24);
        VB_AUTO_MATRIX queries = embeddings(VB_ROLE_QUERIES, 40, 24);
        vary_lengths(&base);
        for (uint64_t row = 0; row < base.rows; row++)
            scale_row(&base, row, exponents[e]);
        for (uint64_t row = 0; row < queries.rows; row++)
            scale_row(&queries, row, exponents[e]);
        for (size_t m = 0; m < G_N_ELEMENTS(metrics); m++)
            check_recall(settings_for(metrics[m]), &base, &queries, 0.97);
    }
}

TEST(a_few_rows_of_extreme_length_are_found)
{
    VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, 1600, 24);
    VB_AUTO_MATRIX queries = embeddings(VB_ROLE_QUERIES, QUERIES, 24);
    for (uint64_t row = 1; row < base.rows; row += 10)
        scale_row(&base, row, row % 20 == 1 ? -80 : 80);
    for (size_t m = 0; m < G_N_ELEMENTS(metrics); m++) {
        struct vb_graph_settings settings = settings_for(metrics[m]);
        settings.precision = VB_PRECISION_INT8;
        search_width = metrics[m] == VB_IP ? WIDE : WIDTH; /* such rows link poorly: scan them */
        check_recall(settings, &base, &queries, 0.97);
    }
    search_width = WIDTH;
}

/* So few rows are scanned, and a scan of the stored rows must give the truth. */
static void check_scan_is_exact(const struct vb_matrix *base, const struct vb_matrix *queries,
                                size_t k)
{
    struct vb_graph_settings settings = settings_for(VB_L2);
    settings.precision = VB_PRECISION_STORED;
    AUTO_GRAPH graph = built(settings, base);
    struct vb_neighbors truth, answers = answers_of(&graph, queries, k, NULL);
    check_ok(vb_truth(base, queries, &(struct vb_truth_spec){VB_L2, k, 1, NULL}, &truth, &error),
             error);
    assert_memory_equal(answers.ids, truth.ids, queries->rows * k * sizeof *truth.ids);
    vb_neighbors_free(&truth);
    vb_neighbors_free(&answers);
}

TEST(distances_that_float32_cannot_tell_apart)
{
    VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, 500, 24);
    VB_AUTO_MATRIX queries = embeddings(VB_ROLE_QUERIES, 10, 24);
    for (uint64_t row = 0; row < queries.rows; row++)
        scale_row(&queries, row, 18 + (int)row);
    check_scan_is_exact(&base, &queries, K);
}

TEST(a_large_k)
{
    VB_AUTO_MATRIX base = generated(VB_DATA_GAUSSIAN, VB_ROLE_BASE, 10000, 2);
    VB_AUTO_MATRIX queries = generated(VB_DATA_GAUSSIAN, VB_ROLE_QUERIES, 5, 2);
    check_scan_is_exact(&base, &queries, 1200);
    check_scan_is_exact(&base, &queries, base.rows);
}

/* The codes put some rows in the wrong order, and re-scoring must get past the first one's copies.
 */
TEST(copies_do_not_crowd_a_scan)
{
    VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, 6000, 96);
    VB_AUTO_MATRIX queries = embeddings(VB_ROLE_QUERIES, 300, 96);
    g_autofree uint8_t *filter = g_malloc0(base.rows / 8);
    for (uint64_t row = 60; row < base.rows; row++) {
        memcpy(row_of(&base, row), row_of(&base, row % 60), base.stride);
        set_bit(filter, row, row % 7 == 0);
    }
    struct vb_graph_settings settings = settings_for(VB_L2);
    settings.precision = VB_PRECISION_INT4;
    AUTO_GRAPH graph = built(settings, &base);
    check_near(recall_among(&graph, &base, &queries, filter, filter), 1, 0);
}

/* A skewed filter passes the rows nearest to one of them, which most queries are far from. */
TEST(filters_hold_their_recall)
{
    VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, 20003, 96);
    VB_AUTO_MATRIX queries = embeddings(VB_ROLE_QUERIES, QUERIES, 96);
    AUTO_GRAPH graph = built(settings_for(VB_COSINE), &base);
    struct vb_neighbors order;
    const struct vb_matrix centre = vb_matrix_slice(&base, 0, 1);
    check_ok(vb_truth(&base, &centre, &(struct vb_truth_spec){VB_COSINE, base.rows, 1, NULL},
                      &order, &error),
             error);
    double unfiltered = recall_among(&graph, &base, &queries, NULL, NULL);
    assert_true(unfiltered > 0.93);
    static const double shares[] = {1, 0.9, 0.5, 0.25, 0.1, 0.01, 0.001, 0.0002, 0};
    for (size_t s = 0; s < G_N_ELEMENTS(shares); s++)
        for (int skewed = 0; skewed < 2; skewed++) {
            g_autofree uint8_t *filter = g_malloc0((base.rows + 7) / 8);
            for (uint64_t i = 0; (double)i < shares[s] * (double)base.rows; i++)
                set_bit(filter, skewed ? (uint64_t)order.ids[i] : i * 7919 % base.rows, true);
            double recall = recall_among(&graph, &base, &queries, filter, filter);
            check(recall >= unfiltered - 0.01, "share %g, skewed %d: recall %.3f", shares[s],
                  skewed, recall);
        }
    vb_neighbors_free(&order);
}

TEST(values_that_are_not_finite_are_refused)
{
    VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, 100, 8);
    const struct vb_graph_settings settings = settings_for(VB_L2);
    struct vb_graph graph;
    row_of(&base, 77)[3] = NAN;
    check_refused(vb_graph_build(&graph, &settings, &base, &error), error, "row 77");
}

/* An argument is a pattern for the tests to run. */
int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_metric_and_kind_of_codes),
        cmocka_unit_test(odd_and_large_dimensions),
        cmocka_unit_test(short_rows_give_the_keys_of_their_true_distances),
        cmocka_unit_test(few_dimensions_need_no_codes_and_no_margin),
        cmocka_unit_test(half_floats_and_bytes),
        cmocka_unit_test(threads_do_not_change_the_graph_but_the_seed_does),
        cmocka_unit_test(many_duplicates),
        cmocka_unit_test(rows_that_differ_only_in_length_under_cosine),
        cmocka_unit_test(tight_clusters_far_apart),
        cmocka_unit_test(zero_rows_and_queries),
        cmocka_unit_test(fewer_rows_than_the_degree),
        cmocka_unit_test(queries_from_another_distribution),
        cmocka_unit_test(one_huge_row_does_not_blur_the_others),
        cmocka_unit_test(the_unit_of_length_does_not_matter),
        cmocka_unit_test(a_few_rows_of_extreme_length_are_found),
        cmocka_unit_test(distances_that_float32_cannot_tell_apart),
        cmocka_unit_test(a_large_k),
        cmocka_unit_test(copies_do_not_crowd_a_scan),
        cmocka_unit_test(filters_hold_their_recall),
        cmocka_unit_test(values_that_are_not_finite_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
