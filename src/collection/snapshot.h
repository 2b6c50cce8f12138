/* A collection in memory: its records as they were when its index was built, then those written
 * since. Each has a slot, and a record that is replaced or deleted leaves its slot dead. */
#ifndef VB_COLLECTION_SNAPSHOT_H
#define VB_COLLECTION_SNAPSHOT_H

#include <stdatomic.h>

#include "collection/schema.h"
#include "collection/store.h"
#include "engines/index.h"

struct vb_snapshot {
    const struct vb_schema *schema;
    const struct vb_store *store;
    enum vb_metric metric;
    struct vb_index index;    /* zeroed until it is built, and if there is nothing to index */
    struct vb_matrix indexed; /* the first slots' vectors */
    struct vb_matrix fresh;   /* the other slots', with rows to spare */
    GPtrArray *labels;        /* one for each slot */
    GArray *cells;            /* schema->count for each slot */
    GByteArray *alive;        /* a bit for each slot */
    GHashTable *slots;        /* from a live label to 1 + its slot */
    GStringChunk *text;
    uint64_t dead, changes;
    atomic_bool retired; /* no new search will use it */
};

/* Reads every record. The snapshot is shared by counting references. */
struct vb_snapshot *vb_snapshot_load(const struct vb_schema *schema, const struct vb_store *store,
                                     struct vb_error *error);
void vb_snapshot_release(struct vb_snapshot *snapshot);

/* Releases it, and tells its other holders to do the same. */
void vb_snapshot_retire(struct vb_snapshot *snapshot);

static inline struct vb_snapshot *vb_snapshot_hold(struct vb_snapshot *snapshot)
{
    return g_atomic_rc_box_acquire(snapshot);
}

bool vb_snapshot_build(struct vb_snapshot *snapshot, const struct vb_settings *settings,
                       const struct vb_engine_setup *setup, struct vb_error *error);

/* Catches up with the store for these labels. No search may be running. */
bool vb_snapshot_refresh(struct vb_snapshot *snapshot, const GPtrArray *labels,
                         struct vb_error *error);

#endif
