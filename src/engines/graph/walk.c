#include "engines/graph/walk.h"

#include <glib.h>

#include "base/memory.h"

enum {
    EXPANDED = 1,
    SHORT_BEAM = 40,         /* below it, rewriting every entry is quicker than finding the place */
    EARLY_BYTES = 128,       /* of each neighbour's codes, fetched a step ahead */
    BEAM_PER_UPPER_NODE = 24 /* a wide search takes more care over where it starts */
};

void vb_walker_init(struct vb_walker *walker, const struct vb_graph *graph)
{
    *walker = (struct vb_walker){.graph = graph};
    vb_point_init(&walker->point, graph);
}

void vb_walker_free(struct vb_walker *walker)
{
    vb_point_free(&walker->point);
    g_free(walker->beam);
    g_free(walker->seen);
    g_free(walker->trail);
}

void vb_beam_start(struct vb_walker *walker, size_t width)
{
    if (width > walker->beam_room) {
        walker->beam_room = width;
        walker->beam = g_renew(vb_entry, walker->beam, walker->beam_room);
    }
    walker->width = width;
    walker->count = 0;
}

/* The larger of each pair is carried on, which has no branch to mispredict. */
static size_t insert_by_carrying(vb_entry *beam, size_t count, vb_entry entry)
{
    size_t place = 0;
    for (size_t i = 0; i < count; i++) {
        vb_entry old = beam[i];
        place += old < entry;
        beam[i] = MIN(old, entry);
        entry = MAX(old, entry);
    }
    beam[count] = entry;
    return place;
}

size_t vb_beam_add(struct vb_walker *walker, vb_entry entry)
{
    size_t count = walker->count;
    if (count == walker->width && entry >= walker->beam[--count])
        return walker->width;
    walker->count = count + 1;
    return count < SHORT_BEAM ? insert_by_carrying(walker->beam, count, entry)
                              : vb_kernels()->insert_sorted(walker->beam, count, entry);
}

void vb_walker_forget(struct vb_walker *walker)
{
    size_t words = vb_divide_up(walker->graph->capacity, 64);
    if (words > walker->seen_words) {
        g_free(walker->seen);
        walker->seen = g_new0(uint64_t, words);
        walker->seen_words = words;
    }
    for (size_t i = 0; i < walker->trail_count; i++)
        walker->seen[walker->trail[i] / 64] = 0;
    walker->trail_count = 0;
}

/* Adds the rows not seen before to the trail. Testing them all before marking any lets the reads
 * overlap, so only a row already seen may be listed twice, as a node pads its own edges. */
static inline void see(struct vb_walker *walker, const uint32_t *rows, size_t count)
{
    if (walker->trail_count + count > walker->trail_room) {
        walker->trail_room = 2 * walker->trail_room + 1024 + count;
        walker->trail = g_renew(uint32_t, walker->trail, walker->trail_room);
    }
    uint64_t *seen = walker->seen;
    uint32_t *trail = walker->trail;
    size_t end = walker->trail_count;
    for (size_t first = 0; first < count; first += 64) {
        uint64_t fresh = 0;
        for (size_t i = MIN(count, first + 64); i-- > first;)
            fresh = 2 * fresh + !(seen[rows[i] / 64] >> rows[i] % 64 & 1);
        for (; fresh; fresh &= fresh - 1) {
            uint32_t row = trail[end++] = rows[first + (size_t)__builtin_ctzll(fresh)];
            seen[row / 64] |= UINT64_C(1) << row % 64;
        }
    }
    walker->trail_count = end;
}

bool vb_walker_meets(struct vb_walker *walker, uint32_t row)
{
    size_t before = walker->trail_count;
    see(walker, &row, 1);
    return walker->trail_count > before;
}

/* Measures part of the trail into the beam. Returns the first position that changed. */
static size_t measure(struct vb_walker *walker, size_t first, size_t end, unsigned layer)
{
    float keys[VB_GRAPH_MAX_DEGREE];
    vb_entry near[VB_GRAPH_MAX_DEGREE];
    const uint32_t *rows = walker->trail + first;
    vb_point_keys(&walker->point, rows, end - first, keys);

    /* Few get in, and which is unpredictable: picking them out first needs no branch. */
    vb_entry limit = walker->count == walker->width ? walker->beam[walker->count - 1] : UINT64_MAX;
    size_t count = 0, changed = walker->width;
    for (size_t i = 0; i < end - first; i++) {
        near[count] = vb_entry_make(keys[i], rows[i]);
        count += near[count] < limit;
    }
    for (size_t i = 0; i < count; i++) {
        if (!layer) {
            const uint32_t *edges = vb_graph_edges(walker->graph, 0, vb_entry_row(near[i]));
            __builtin_prefetch(edges);
            __builtin_prefetch(edges + walker->graph->settings.degree - 1);
        }
        size_t position = vb_beam_add(walker, near[i]);
        changed = MIN(changed, position);
    }
    return changed;
}

static void prefetch_trail(const struct vb_walker *walker, size_t first)
{
    const struct vb_graph_codes *codes = &walker->graph->codes;
    size_t bytes = MIN(codes->stride, EARLY_BYTES);
    for (size_t i = first; walker->point.coded && i < walker->trail_count; i++)
        for (size_t at = 0; at < bytes; at += 64)
            __builtin_prefetch(codes->rows + walker->trail[i] * codes->stride + at);
}

/* Expands the nearest node not yet expanded, until the first `depth` all are. One node's
 * neighbours are fetched from memory while those of the node before are measured. */
static void walk_layer(struct vb_walker *walker, unsigned layer, size_t depth)
{
    vb_entry *beam = walker->beam;
    for (size_t i = 0; i < walker->count; i++)
        beam[i] &= ~(vb_entry)EXPANDED;
    for (size_t next = 0, measured = walker->trail_count;;) {
        size_t end = MIN(walker->count, depth), fetched = walker->trail_count;
        while (next < end && (beam[next] & EXPANDED))
            next++;
        if (next < end) {
            beam[next] |= EXPANDED;
            see(walker, vb_graph_edges(walker->graph, layer, vb_entry_row(beam[next])),
                walker->graph->settings.degree);
            if (layer)
                fetched = walker->trail_count;
            else
                prefetch_trail(walker, fetched);
        } else if (measured == fetched) {
            return;
        }
        size_t changed = measure(walker, measured, fetched, layer);
        next = MIN(next, changed);
        measured = fetched;
    }
}

/* Widens the beam, and forgets the rows that it dropped, so that they can still get in. */
static void widen(struct vb_walker *walker, size_t width)
{
    walker->width = width;
    vb_walker_forget(walker);
    for (size_t i = 0; i < walker->count; i++)
        vb_walker_meets(walker, vb_entry_row(walker->beam[i]));
}

void vb_walk(struct vb_walker *walker, unsigned layer, size_t width)
{
    const struct vb_graph *graph = walker->graph;
    size_t depth = 1 + width / BEAM_PER_UPPER_NODE;
    vb_beam_start(walker, width);
    vb_walker_forget(walker);
    if (!vb_graph_top_count(graph))
        return;
    if (depth == 1) /* in a narrow search, keeping runners-up would cost more than they add */
        walker->width = 1;
    see(walker, graph->upper, vb_graph_top_count(graph));
    measure(walker, 0, walker->trail_count, 1);
    for (unsigned above = graph->layer_count - 2; above > layer; above--)
        walk_layer(walker, above, depth);
    if (depth == 1)
        widen(walker, width);
    walk_layer(walker, layer, width);
}
