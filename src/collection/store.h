/* A collection's records on disk, in LMDB. A write is durable once it is committed. */
#ifndef VB_COLLECTION_STORE_H
#define VB_COLLECTION_STORE_H

#include <jansson.h>
#include <lmdb.h>
#include <stdint.h>

#include "vecbench/error.h"

struct vb_store {
    MDB_env *env;
    MDB_dbi cells, vectors; /* by label */
    MDB_dbi about;
    char *folder;
};

bool vb_store_open(struct vb_store *store, const char *folder, struct vb_error *error);
void vb_store_close(struct vb_store *store);

/* Removes its files. A store that is open goes on working until it is closed. */
bool vb_store_delete(const char *folder, struct vb_error *error);

/* True for 0; otherwise explains LMDB's status. */
bool vb_store_check(const struct vb_store *store, int status, struct vb_error *error);

/* A transaction sees the store as it was when it began. A reading one ends with mdb_txn_abort. */
MDB_txn *vb_store_begin(const struct vb_store *store, bool writes, struct vb_error *error);

/* Returns LMDB's status. `bytes` is NULL if there is no such label. They last as long as the
 * transaction, and are unaligned. */
int vb_store_get(MDB_txn *txn, MDB_dbi part, const char *label, const char **bytes);

/* NULL `bytes` removes the label, if it is there. Returns LMDB's status. */
int vb_store_put(MDB_txn *txn, MDB_dbi part, const char *label, const void *bytes, size_t size);

/* What the collection says of itself. Unsupported in a new store. */
json_t *vb_store_read_about(const struct vb_store *store, struct vb_error *error);
bool vb_store_write_about(const struct vb_store *store, const json_t *about,
                          struct vb_error *error);

#endif
