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

/* Asks for one of `parts` equal parts of some memory, so that a loop can fetch it as it works. */
static inline void vb_prefetch_part(const void *memory, size_t size, size_t part, size_t parts)
{
    size_t step = vb_round_up(vb_divide_up(size, parts), 64);
    for (size_t at = part * step; at < size && at < (part + 1) * step; at += 64)
        __builtin_prefetch((const char *)memory + at, 0, 2);
}

#endif
