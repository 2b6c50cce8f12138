/* Data, and searches scored against exact truth, for the graph's tests. */
#ifndef VB_TESTS_GRAPHS_H
#define VB_TESTS_GRAPHS_H

#include <glib.h>

#include "base/matrix.h"
#include "base/random.h"
#include "check.h"
#include "data/generate.h"
#include "engines/graph/search.h"
#include "vecbench/truth.h"

#define AUTO_GRAPH __attribute__((cleanup(vb_graph_free))) struct vb_graph

enum {
    K = 10,
    DEGREE = 24,
    WIDTH = 64,
    QUERIES = 100,
    ROWS = 4000 /* over WIDTH * DEGREE, or a search would scan */
};

static struct vb_error error;
static size_t search_width = WIDTH;

static inline struct vb_matrix generated(enum vb_data_kind kind, enum vb_role role, uint64_t rows,
                                         size_t dim)
{
    struct vb_matrix matrix;
    const struct vb_generate_spec spec = {.kind = kind, .dim = dim, .seed = 5, .threads = 1};
    check_ok(vb_generate(&spec, role, rows, &matrix, &error), error);
    return matrix;
}

static inline struct vb_matrix embeddings(enum vb_role role, uint64_t rows, size_t dim)
{
    return generated(VB_DATA_EMBEDDING, role, rows, dim);
}

static inline struct vb_graph_settings settings_for(enum vb_metric metric)
{
    return (struct vb_graph_settings){
        .metric = metric, .degree = DEGREE, .build_width = 3 * DEGREE, .threads = 1, .seed = 1};
}

static inline void check_sound(const struct vb_graph *graph)
{
    uint64_t unreachable = 0;
    check_ok(vb_graph_validate(graph, &unreachable, &error), error);
    assert_int_equal(unreachable, 0);
}

static inline struct vb_graph built(struct vb_graph_settings settings, const struct vb_matrix *base)
{
    struct vb_graph graph;
    check_ok(vb_graph_build(&graph, &settings, base, &error), error);
    check_sound(&graph);
    return graph;
}

static inline struct vb_neighbors answers_of(const struct vb_graph *graph,
                                             const struct vb_matrix *queries, size_t k,
                                             const uint8_t *filter)
{
    struct vb_neighbors answers;
    struct vb_graph_searcher searcher;
    const struct vb_graph_request request = vb_graph_request(graph, k, search_width, filter);
    check_ok(vb_neighbors_alloc(&answers, queries->rows, k, false, &error), error);
    vb_graph_searcher_init(&searcher, graph);
    for (uint64_t q = 0; q < queries->rows; q++)
        check_ok(vb_graph_search(&searcher, &request, queries, q, answers.ids + q * k, &error),
                 error);
    vb_graph_searcher_free(&searcher);
    return answers;
}

/* Searches with `filter`, and scores against the rows of `base` that are `eligible`. Either may be
 * NULL. No answer may repeat an id, or name a row that is not eligible. */
static inline double recall_among(const struct vb_graph *graph, const struct vb_matrix *base,
                                  const struct vb_matrix *queries, const uint8_t *filter,
                                  const uint8_t *eligible)
{
    size_t k = MIN(K, base->rows);
    enum vb_metric metric = graph->settings.metric;
    struct vb_neighbors truth, answers = answers_of(graph, queries, k, filter);
    check_ok(
        vb_truth(base, queries, &(struct vb_truth_spec){metric, k, 1, eligible}, &truth, &error),
        error);
    const struct vb_recall_spec spec = {
        .k = k, .base = base, .queries = queries, .metric = metric, .filter = eligible};
    struct vb_recall recall;
    check_ok(vb_recall(&answers, &truth, &spec, &recall, &error), error);
    assert_int_equal(recall.repeated_ids + recall.invalid_ids + recall.filtered_ids, 0);
    vb_neighbors_free(&truth);
    vb_neighbors_free(&answers);
    return recall.empty_queries ? 1 : recall.recall;
}

static inline void check_recall(const struct vb_graph_settings settings,
                                const struct vb_matrix *base, const struct vb_matrix *queries,
                                double least)
{
    AUTO_GRAPH graph = built(settings, base);
    double recall = recall_among(&graph, base, queries, NULL, NULL);
    check(recall >= least, "%s, %zu x %s, codes %d: recall %.3f", vb_metric_name(settings.metric),
          base->dim, vb_dtype_name(base->dtype), graph.codes.precision, recall);
}

static inline void set_bit(uint8_t *bits, uint64_t row, bool value)
{
    bits[row / 8] = (bits[row / 8] & ~(1 << row % 8)) | value << row % 8;
}

static inline float *row_of(const struct vb_matrix *matrix, uint64_t row)
{
    return vb_matrix_row(matrix, row);
}

#endif
