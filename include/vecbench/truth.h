/* Exact nearest neighbours, and recall against them. docs/truth.md defines both. */
#ifndef VECBENCH_TRUTH_H
#define VECBENCH_TRUTH_H

#include "vecbench/matrix.h"

struct vb_truth_spec {
    enum vb_metric metric;
    size_t k;
    unsigned threads;      /* 0: every CPU that the process may use */
    const uint8_t *filter; /* NULL: every row passes */
};

/* Ranks by float64 distance (integers exactly) and gives ties to the lowest id. Base and queries
 * may differ in element type. Allocates `truth`: release it with vb_neighbors_free. */
VB_API bool vb_truth(const struct vb_matrix *base, const struct vb_matrix *queries,
                     const struct vb_truth_spec *spec, struct vb_neighbors *truth,
                     struct vb_error *error);

struct vb_base_file {
    const char *name;
    uint64_t rows;   /* use only the first so many; 0: all */
    uint64_t memory; /* bytes that the search may take; 0: what the machine can spare */

    /* NULL, or shown each block in order, after it is searched. False stops the search. */
    bool (*visit)(void *context, const struct vb_matrix *block, uint64_t first_row,
                  struct vb_error *error);
    void *context;
};

/* vb_truth in one pass over a file of any size, with the same answers. */
VB_API bool vb_truth_of_file(const struct vb_base_file *base, const struct vb_matrix *queries,
                             const struct vb_truth_spec *spec, struct vb_neighbors *truth,
                             struct vb_error *error);

/* Query i has the ids and distances from starts[i] up to starts[i + 1], nearest first. */
struct vb_ranges {
    uint64_t rows;
    uint64_t *starts;
    int64_t *ids;
    double *distances;
};

/* Every row at a distance below `radius`, or with an inner product above it. The spec's k is not
 * used. Release `truth` with vb_ranges_free. */
VB_API bool vb_range_truth(const struct vb_matrix *base, const struct vb_matrix *queries,
                           const struct vb_truth_spec *spec, double radius, struct vb_ranges *truth,
                           struct vb_error *error);
VB_API bool vb_range_truth_of_file(const struct vb_base_file *base, const struct vb_matrix *queries,
                                   const struct vb_truth_spec *spec, double radius,
                                   struct vb_ranges *truth, struct vb_error *error);
VB_API void vb_ranges_free(struct vb_ranges *ranges);

struct vb_recall_spec {
    size_t k;        /* true neighbours that count */
    size_t answer_k; /* answers that count; 0 means k */

    /* With the vectors, an answer that ties with a missed true neighbour is a hit. NULL: by id. */
    const struct vb_matrix *base, *queries;
    enum vb_metric metric;
    enum vb_dtype arithmetic; /* the engine's floating-point type, for `rounding_misses` */
    const uint8_t *filter;    /* an answer that fails it is never a hit */

    double *per_query; /* NULL, or room for each query's recall (NaN where it has no truth) */
};

struct vb_recall {
    double recall;       /* mean over the queries that have truth; NaN if none has */
    double recall_by_id; /* the same, with no credit for ties */
    uint64_t queries;
    uint64_t empty_queries;   /* no row passed their filter */
    uint64_t misses;          /* true neighbours neither found nor matched by a tie */
    uint64_t rounding_misses; /* those of them explained by rounding in `arithmetic` */
    uint64_t repeated_ids;
    uint64_t invalid_ids;  /* below -1, or past the base */
    uint64_t filtered_ids; /* answers that fail the filter */
};

/* Scores row i of `answers` against row i of `truth`, which may have more rows. */
VB_API bool vb_recall(const struct vb_neighbors *answers, const struct vb_neighbors *truth,
                      const struct vb_recall_spec *spec, struct vb_recall *recall,
                      struct vb_error *error);

#endif
