/* One model's replies on disk, found by a hash of the input. Several processes may share it, and
 * what is torn or damaged counts as absent. For one thread at a time. docs/models.md has the
 * format. */
#ifndef VB_SERVICE_MODEL_CACHE_H
#define VB_SERVICE_MODEL_CACHE_H

#include <stddef.h>

#include "vecbench/error.h"

/* `kind` is "embeddings" or "chat". Makes no file until something is stored. */
struct vb_model_cache *vb_model_cache_open(const char *root, const char *kind, const char *model);
void vb_model_cache_close(struct vb_model_cache *cache);

/* NULL if absent, or if `cache` is. The bytes are unaligned, and last until the next call. */
const char *vb_model_cache_find(struct vb_model_cache *cache, const char *input, size_t *size);

/* Stores `count` values of `size` bytes each, which lie end to end. A NULL `cache` does nothing. */
bool vb_model_cache_store(struct vb_model_cache *cache, const char *const *inputs, size_t count,
                          const void *values, size_t size, struct vb_error *error);

#endif
