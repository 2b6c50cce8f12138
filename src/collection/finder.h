/* One thread's search of a snapshot: the filter, the index, the fresh rows and the records. */
#ifndef VB_COLLECTION_FINDER_H
#define VB_COLLECTION_FINDER_H

#include "collection/snapshot.h"

/* Valid during `deliver`. */
struct vb_hit {
    double distance; /* smaller is nearer, so an inner product is negated */
    const struct vb_cell *cells;
    const float *vector;
};

struct vb_lookup {
    struct vb_matrix vectors; /* dense float32 */
    size_t k;
    const char *filter; /* NULL, or JSON */

    /* Gets each query's hits, nearest first, perhaps on another thread than the caller's. */
    void (*deliver)(void *context, uint64_t query, const struct vb_hit *hits, size_t count);
    void *context;

    uint64_t index_ns; /* result: the time spent inside the engine */
};

struct vb_finder;

struct vb_finder *vb_finder_new(void);
void vb_finder_free(struct vb_finder *finder);

/* Lets go of the snapshot that it last searched. */
void vb_finder_leave(struct vb_finder *finder);
void vb_finder_leave_if_retired(struct vb_finder *finder);

/* The snapshot must not change meanwhile. It is held until another is searched. */
bool vb_finder_run(struct vb_finder *finder, struct vb_snapshot *snapshot, struct vb_lookup *lookup,
                   struct vb_error *error);

#endif
