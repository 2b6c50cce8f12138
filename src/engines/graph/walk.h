/* The best-first walk that both searching and linking use. */
#ifndef VB_ENGINES_GRAPH_WALK_H
#define VB_ENGINES_GRAPH_WALK_H

#include <string.h>

#include "engines/graph/codes.h"

/* A key and a row in one word that sorts by key. The lowest bit is spare: a walk marks there
 * what it has expanded. */
typedef uint64_t vb_entry;

static inline vb_entry vb_entry_make(float key, uint32_t row)
{
    uint32_t bits = 0;
    memcpy(&bits, &key, sizeof bits);
    bits ^= (uint32_t)((int32_t)bits >> 31) | 0x80000000;
    return (uint64_t)bits << 32 | row << 1;
}

static inline uint32_t vb_entry_row(vb_entry entry)
{
    return (uint32_t)entry >> 1;
}

static inline bool vb_entries_tie(vb_entry a, vb_entry b)
{
    return a >> 32 == b >> 32;
}

/* Only for keys that are not negative. */
static inline float vb_entry_key(vb_entry entry)
{
    uint32_t bits = (uint32_t)(entry >> 32) & INT32_MAX;
    float key = 0;
    memcpy(&key, &bits, sizeof key);
    return key;
}

/* One thread's scratch space. */
struct vb_walker {
    const struct vb_graph *graph;
    struct vb_point point;

    vb_entry *beam; /* the nearest seen so far, in order */
    size_t count, width, beam_room;

    uint64_t *seen;  /* a bit for each row */
    uint32_t *trail; /* the rows seen, so that their bits can be cleared */
    size_t seen_words, trail_count, trail_room;
};

void vb_walker_init(struct vb_walker *walker, const struct vb_graph *graph);
void vb_walker_free(struct vb_walker *walker);

/* Empties the beam, and sets how many entries it keeps. */
void vb_beam_start(struct vb_walker *walker, size_t width);

/* Returns the entry's position, or the beam's width if it is too far to be kept. */
size_t vb_beam_add(struct vb_walker *walker, vb_entry entry);

/* Starts afresh on which rows have been seen. */
void vb_walker_forget(struct vb_walker *walker);

/* Marks a row as seen, and returns whether it is new. */
bool vb_walker_meets(struct vb_walker *walker, uint32_t row);

/* Fills the beam with the `width` nodes of `layer` that it finds nearest to the walker's point. */
void vb_walk(struct vb_walker *walker, unsigned layer, size_t width);

#endif
