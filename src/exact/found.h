/* What a search has found so far, as blocks of the base come in: each query's k nearest rows, or
 * all its rows within a radius. The order in which they come does not affect the result. */
#ifndef VB_EXACT_FOUND_H
#define VB_EXACT_FOUND_H

#include <glib.h>

#include "exact/distance.h"
#include "vecbench/truth.h"

struct vb_found {
    enum vb_metric metric;
    uint64_t queries;
    size_t k;           /* 0: by radius */
    double *ceilings;   /* for each query, the distance beyond which no row can matter */
    uint64_t zero_rows; /* of the base, if the caller counts them */

    struct vb_neighbors nearest; /* with distances as in vb_scored */
    double *rests;               /* NULL unless distances may be integers past 2^53 */
    size_t *counts;

    double radius;
    GArray **within; /* of struct vb_scored, in any order */
    _Atomic uint64_t total;
    uint64_t most; /* rows beyond this total are lost, and vb_found_check fails */
};

/* Bytes for each of the k neighbours of a query, and for each row within a radius. */
size_t vb_found_neighbor_bytes(enum vb_dtype base, enum vb_dtype queries);
enum {
    VB_FOUND_RANGE_BYTES = 3 * sizeof(struct vb_scored) /* arrays double, and are copied out */
};

/* With spec->k of 0, it keeps the rows that are strictly nearer than `radius`. */
bool vb_found_init(struct vb_found *found, enum vb_dtype base, const struct vb_matrix *queries,
                   const struct vb_truth_spec *spec, double radius, struct vb_error *error);
void vb_found_free(struct vb_found *found);

#define VB_AUTO_FOUND __attribute__((cleanup(vb_found_free))) struct vb_found

/* Forgets the rows, and with `ceilings_too` what they showed. */
void vb_found_clear(struct vb_found *found, bool ceilings_too);

/* Adds ranked rows that it has not seen, which padding may follow. Threads may add to different
 * queries at once. */
void vb_found_add(struct vb_found *found, uint64_t query, const struct vb_scored *rows,
                  size_t count);

bool vb_found_check(const struct vb_found *found, struct vb_error *error);

/* The rows travel to a checkpoint or another rank in parcels of a few megabytes. This makes the one
 * that starts at `*query`, and moves that on. It gives NULL after the last. */
GBytes *vb_found_pack(const struct vb_found *found, uint64_t *query);

/* Adds a parcel's rows. False if it is malformed. */
bool vb_found_unpack(struct vb_found *found, GBytes *parcel);

/* The answers. Unless `keep` is set, they are moved and the search cannot go on. */
bool vb_found_nearest(struct vb_found *found, bool keep, struct vb_neighbors *nearest,
                      struct vb_error *error);
bool vb_found_ranges(struct vb_found *found, struct vb_ranges *ranges, struct vb_error *error);

#endif
