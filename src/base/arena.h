/* Several arrays carved out of one allocation. */
#ifndef VB_BASE_ARENA_H
#define VB_BASE_ARENA_H

#include "base/memory.h"

struct vb_arena {
    char *memory;
    size_t size, used;
};

/* Without memory behind it, an arena only adds up what is asked of it. */
static inline void *vb_arena_take(struct vb_arena *arena, size_t count, size_t size)
{
    size_t start = arena->used;
    arena->used += vb_round_up(count * size, 64);
    return arena->memory ? arena->memory + start : NULL;
}

#endif
