/* The folder of things that are slow to make and named by their content. Deleting it is safe.
 * Release the texts that these functions return with g_free. */
#ifndef VB_MEASURE_CACHE_H
#define VB_MEASURE_CACHE_H

#include <glib.h>
#include <jansson.h>

#include "vecbench/error.h"

/* A NULL `folder`, here and below, means VECBENCH_CACHE, or else vecbench in the user's cache. */
char *vb_cache_folder(const char *folder);

/* <folder>/<kind>/<hash of key><suffix>, with its folders made. */
char *vb_cache_path(const char *folder, const char *kind, const json_t *key, const char *suffix);

/* Entries carry a checksum: one that is missing or damaged is NULL. */
bool vb_cache_store(const char *path, const void *bytes, size_t size);
GBytes *vb_cache_fetch(const char *path);

/* Each gives 32 hexadecimal digits. The order of an object's keys does not matter, and a file's
 * hash is remembered in the cache while the file stays untouched. */
char *vb_hash_bytes(const void *bytes, size_t size);
char *vb_hash_json(const json_t *value);
char *vb_hash_file(const char *folder, const char *path, struct vb_error *error);

#endif
