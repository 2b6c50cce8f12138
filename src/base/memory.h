/* Memory whose size comes from the user's data. GLib aborts when it runs out; this reports it. */
#ifndef VB_BASE_MEMORY_H
#define VB_BASE_MEMORY_H

#include <stddef.h>
#include <stdint.h>

#include "vecbench/error.h"

/* count * size bytes, not cleared, aligned to a cache line, and on huge pages if large enough.
 * Release with free(). */
void *vb_alloc(uint64_t count, size_t size, struct vb_error *error);

/* The same on small pages, for memory of which only parts are touched. */
void *vb_alloc_sparse(size_t bytes, struct vb_error *error);

static inline uint64_t vb_divide_up(uint64_t value, uint64_t step)
{
    return value / step + (value % step != 0);
}

static inline uint64_t vb_round_up(uint64_t value, uint64_t step)
{
    return vb_divide_up(value, step) * step;
}

#endif
