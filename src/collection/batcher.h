/* Dynamic batching: while one search runs, others queue, and those that ask for the same k and
 * filter then go to the engine in one call. Nothing waits for a batch to fill. */
#ifndef VB_COLLECTION_BATCHER_H
#define VB_COLLECTION_BATCHER_H

#include "collection/finder.h"

/* Zero it. */
struct vb_batcher {
    GMutex lock;
    GQueue waiting;
    bool busy;
};

typedef bool vb_lookup_runner(void *context, struct vb_lookup *lookup, struct vb_error *error);

/* Returns when `lookup` has been answered, by this caller's `run` or by another's. */
bool vb_batcher_submit(struct vb_batcher *batcher, struct vb_lookup *lookup, vb_lookup_runner *run,
                       void *context, struct vb_error *error);

#endif
