/* The folder of things that are slow to make and named by their content. Deleting it is safe. */
#ifndef VB_MEASURE_CACHE_H
#define VB_MEASURE_CACHE_H

#include <jansson.h>

#include "vecbench/error.h"

/* <folder>/<kind>/<hash of key><suffix>, with its folders made. A NULL `folder` means
 * VECBENCH_CACHE, or else vecbench in the user's cache folder. Release with g_free. */
char *vb_cache_path(const char *folder, const char *kind, const json_t *key, const char *suffix);

/* 32 hexadecimal digits, whatever the order of the keys. Release with g_free. */
char *vb_hash_json(const json_t *value);

/* The same for a file's bytes. Remembered in the cache while the file stays untouched. */
char *vb_hash_file(const char *folder, const char *path, struct vb_error *error);

#endif
