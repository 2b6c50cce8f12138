/* A server's collections, by name. Each lies in the folder <name>.collection. */
#ifndef VB_SERVICE_CATALOG_H
#define VB_SERVICE_CATALOG_H

#include <stdatomic.h>

#include "collection/collection.h"

enum {
    VB_MAX_COLLECTIONS = 100,
    VB_MAX_NAME_BYTES = 128
};

struct vb_catalog {
    const char *folder;
    const struct vb_settings *settings; /* of a vb_stacked_engine */
    struct vb_engine_setup setup;
    vb_warn *warn; /* may be NULL */
    int lock_file;
    GMutex lock;
    GHashTable *entries;
};

/* Shared by counting references, so a request can outlast its collection's deletion. */
typedef struct vb_entry {
    struct vb_collection *collection;
    GMutex lock; /* for the index's name */
    atomic_bool is_dropped;
} vb_entry;

/* Set the first four members. Reads every stored record. Close it whether or not this succeeds. */
bool vb_catalog_open(struct vb_catalog *catalog, struct vb_error *error);
void vb_catalog_close(struct vb_catalog *catalog);

/* Here, VB_ERROR_REJECTED means that a name is taken or unknown. */
bool vb_catalog_create(struct vb_catalog *catalog, const char *name, json_t *fields,
                       struct vb_error *error);
struct vb_entry *vb_catalog_find(struct vb_catalog *catalog, const char *name,
                                 struct vb_error *error);
json_t *vb_catalog_names(struct vb_catalog *catalog);

/* `entry` is what `name` found. The collection closes when it is last released. */
bool vb_catalog_drop(struct vb_catalog *catalog, const char *name, struct vb_entry *entry,
                     struct vb_error *error);

/* Fails if the last merge of some collection did. */
bool vb_catalog_check_merges(struct vb_catalog *catalog, struct vb_error *error);

void vb_entry_release(struct vb_entry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(vb_entry, vb_entry_release)

bool vb_entry_add_index(struct vb_entry *entry, const char *name, enum vb_metric metric,
                        struct vb_error *error);

/* The index's name, or NULL if there is none yet. */
const char *vb_entry_index(struct vb_entry *entry, enum vb_metric *metric);

#endif
