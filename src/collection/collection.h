/* A collection over any engine: labelled records with attributes, stored on disk, that can be
 * written and searched from several threads at once. */
#ifndef VB_COLLECTION_COLLECTION_H
#define VB_COLLECTION_COLLECTION_H

#include "collection/finder.h"
#include "collection/policy.h"

/* Locks the mutex until the scope ends. */
#define VB_HOLD(mutex) G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(mutex)

struct vb_collection;

/* Opens the collection in `folder` and reads its records; the first search builds its index. A new
 * one needs `fields`, for vb_schema_parse. `settings` are those of a vb_stacked_engine, and are
 * copied. Of `setup`, only the threads and the seed count. */
struct vb_collection *vb_collection_open(const char *folder, json_t *fields,
                                         const struct vb_settings *settings,
                                         const struct vb_engine_setup *setup,
                                         struct vb_error *error);

/* Waits for a merge to end. Its finders must have been released. */
void vb_collection_close(struct vb_collection *collection);

/* A merge runs in the background, and the old index goes on serving if it fails. The first has
 * such a failure told at once, on the merge's thread. The second fails until a merge succeeds. */
typedef void vb_warn(const char *message);
void vb_collection_warn_with(struct vb_collection *collection, vb_warn *warn);
bool vb_collection_check_merges(const struct vb_collection *collection, struct vb_error *error);

const struct vb_schema *vb_collection_schema(const struct vb_collection *collection);

/* A collection has one index, and cannot be searched without it. Not while a search is running. */
bool vb_collection_add_index(struct vb_collection *collection, const char *name,
                             enum vb_metric metric, struct vb_error *error);

/* NULL if there is none. */
const char *vb_collection_index(const struct vb_collection *collection, enum vb_metric *metric);

/* Each is done wholly or not at all, and is on disk when it returns. `cells` has a record's worth
 * for each vector, or just its key to delete it. */
bool vb_collection_upsert(struct vb_collection *collection, const struct vb_matrix *vectors,
                          const struct vb_cell *cells, struct vb_error *error);
bool vb_collection_delete(struct vb_collection *collection, const struct vb_cell *keys,
                          size_t count, struct vb_error *error);

/* Builds the index now if the next search would. */
bool vb_collection_prepare(struct vb_collection *collection, struct vb_error *error);

/* `settings` differ from those that it was opened with in search-time parameters alone. First
 * waits for the merges that earlier writes call for, and fails if any has since its last call. */
bool vb_collection_tune(struct vb_collection *collection, const struct vb_settings *settings,
                        struct vb_error *error);

/* Of the index last built. */
struct vb_index_facts vb_collection_describe(struct vb_collection *collection);

/* Each thread has a finder of its own for each collection. */
bool vb_collection_search(struct vb_collection *collection, struct vb_finder *finder,
                          struct vb_lookup *lookup, struct vb_error *error);

#endif
