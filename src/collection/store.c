#include "collection/store.h"

#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/output.h"

/* Only addresses are set aside, and the file grows as it fills. But `ulimit -v` counts them. */
static size_t map_bytes(void)
{
    struct rlimit addresses = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &addresses);
    return MIN((size_t)256 << 30, addresses.rlim_cur / 8 >> 20 << 20);
}

/* LMDB maps its lock file with no room set aside, so on a full disk it would die of SIGBUS. */
static bool reserve_lock_file(const char *folder, struct vb_error *error)
{
    const off_t usual_bytes = 8192;
    g_autofree char *path = g_build_filename(folder, "lock.mdb", NULL);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return VB_FAIL_ERRNO(error, path, "write");
    int status = posix_fallocate(fd, 0, usual_bytes);
    close(fd);
    return !status || VB_FAIL(error, "%s: cannot write: %s", path, g_strerror(status));
}

/* A kill can cut short the two pages that LMDB writes first. It refuses such a file, which holds
 * nothing, but takes an empty one as new. */
static void drop_torn_header(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "data.mdb", NULL);
    struct stat file;
    if (stat(path, &file) == 0 && file.st_size < 2 * 4096L)
        unlink(path);
}

bool vb_store_check(const struct vb_store *store, int status, struct vb_error *error)
{
    if (status == MDB_MAP_FULL)
        return VB_FAIL(error, "%s: is full: a collection holds 256 GiB, or an eighth of ulimit -v",
                       store->folder);
    return !status || VB_FAIL(error, "%s: %s", store->folder, mdb_strerror(status));
}

MDB_txn *vb_store_begin(const struct vb_store *store, bool writes, struct vb_error *error)
{
    MDB_txn *txn = NULL;
    int status = mdb_txn_begin(store->env, NULL, writes ? 0 : MDB_RDONLY, &txn);
    return vb_store_check(store, status, error) ? txn : NULL;
}

static bool open_parts(struct vb_store *store, struct vb_error *error)
{
    MDB_txn *txn = vb_store_begin(store, true, error);
    if (!txn)
        return false;
    if (vb_store_check(store, mdb_dbi_open(txn, "cells", MDB_CREATE, &store->cells), error) &&
        vb_store_check(store, mdb_dbi_open(txn, "vectors", MDB_CREATE, &store->vectors), error) &&
        vb_store_check(store, mdb_dbi_open(txn, "about", MDB_CREATE, &store->about), error))
        return vb_store_check(store, mdb_txn_commit(txn), error);
    mdb_txn_abort(txn);
    return false;
}

bool vb_store_open(struct vb_store *store, const char *folder, struct vb_error *error)
{
    *store = (struct vb_store){.folder = g_strdup(folder)};
    if (!vb_output_folder(folder, error))
        return false;
    drop_torn_header(folder);
    if (!reserve_lock_file(folder, error) ||
        !vb_store_check(store, mdb_env_create(&store->env), error))
        return false;
    mdb_env_set_mapsize(store->env, map_bytes());
    mdb_env_set_maxdbs(store->env, 3);
    return vb_store_check(store, mdb_env_open(store->env, folder, MDB_NOTLS, 0666), error) &&
           open_parts(store, error);
}

void vb_store_close(struct vb_store *store)
{
    if (store->env)
        mdb_env_close(store->env);
    g_free(store->folder);
    *store = (struct vb_store){0};
}

bool vb_store_delete(const char *folder, struct vb_error *error)
{
    g_autofree char *data = g_build_filename(folder, "data.mdb", NULL);
    g_autofree char *lock = g_build_filename(folder, "lock.mdb", NULL);
    if (unlink(data) != 0 && errno != ENOENT)
        return VB_FAIL_ERRNO(error, data, "remove");
    unlink(lock);
    rmdir(folder);
    return true;
}

int vb_store_get(MDB_txn *txn, MDB_dbi part, const char *label, const char **bytes)
{
    MDB_val key = {strlen(label), (void *)label}, value;
    int status = mdb_get(txn, part, &key, &value);
    *bytes = status ? NULL : value.mv_data;
    return status == MDB_NOTFOUND ? 0 : status;
}

int vb_store_put(MDB_txn *txn, MDB_dbi part, const char *label, const void *bytes, size_t size)
{
    MDB_val key = {strlen(label), (void *)label}, value = {size, (void *)bytes};
    int status = bytes ? mdb_put(txn, part, &key, &value, 0) : mdb_del(txn, part, &key, NULL);
    return status == MDB_NOTFOUND ? 0 : status;
}

json_t *vb_store_read_about(const struct vb_store *store, struct vb_error *error)
{
    MDB_txn *txn = vb_store_begin(store, false, error);
    if (!txn)
        return NULL;
    const char *text = NULL;
    int status = vb_store_get(txn, store->about, "about", &text);
    json_t *about = text ? json_loads(text, 0, NULL) : NULL;
    mdb_txn_abort(txn);
    if (vb_store_check(store, text && !about ? MDB_CORRUPTED : status, error) && !about)
        (void)VB_UNSUPPORTED(error, "%s: holds no collection", store->folder);
    return about;
}

bool vb_store_write_about(const struct vb_store *store, const json_t *about, struct vb_error *error)
{
    MDB_txn *txn = vb_store_begin(store, true, error);
    if (!txn)
        return false;
    char *text = json_dumps(about, 0);
    int status = vb_store_put(txn, store->about, "about", text, strlen(text) + 1);
    free(text);
    if (status)
        mdb_txn_abort(txn);
    return vb_store_check(store, status ? status : mdb_txn_commit(txn), error);
}
