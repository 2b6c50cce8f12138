#include "exact/rescore.h"

#include <glib.h>

enum {
    AHEAD_BYTES = 4096, /* of rows requested before they are needed */
    MAX_AHEAD = 8,
    BLOCK_BYTES = 2 << 20,
    MIN_DIM_FOR_SECOND_SCREEN = 96
};

/* One list's way through its candidates. */
struct cursor {
    struct vb_shortlist *list;
    size_t next;
    bool second_screen;
    struct vb_bound bound; /* of float32 sums, for the second screen */
};

static bool reads_rows(const struct vb_shortlist *list, const struct vb_exact_index *index)
{
    return index->mode != VB_SCALED_INT8 && !list->bound.lossless;
}

/* A float32 sum costs a quarter of a float64 one, and most doubtful rows fail it. */
static bool fails_second_screen(const struct cursor *cursor, const struct vb_exact_index *index,
                                uint32_t row)
{
    const struct vb_shortlist *list = cursor->list;
    float sum = vb_kernels()->float32_sum(vb_floats_sum(index->metric), list->floats.values,
                                          vb_matrix_row(&index->base, row), index->base.dim);
    float lower = vb_floats_interval(&cursor->bound, index->metric, sum,
                                     index->weights ? index->weights[row] : 0)
                      .lower;
    return vb_key_of(list, lower - cursor->bound.offset) > list->limit;
}

static double distance_of(const struct cursor *cursor, const struct vb_exact_index *index, size_t i)
{
    const struct vb_shortlist *list = cursor->list;
    if (index->mode == VB_SCALED_INT8 || (list->bound.lossless && fabsf(list->lower[i]) < 0x1p23F))
        return (list->lower[i] - list->bound.offset) / list->bound.gain;
    if (cursor->second_screen && list->guess[i] > list->limit &&
        fails_second_screen(cursor, index, list->row[i]))
        return INFINITY;
    return vb_probe_score(&list->probe, list->row[i]).distance;
}

/* Scores the candidates before row `end`. */
static void advance(struct cursor *cursor, const struct vb_exact_index *index, uint64_t end)
{
    struct vb_shortlist *list = cursor->list;
    const struct vb_matrix *base = &index->base;
    size_t lead =
        reads_rows(list, index) ? CLAMP(AHEAD_BYTES / MAX(base->stride, 1), 4, MAX_AHEAD) : 0;
    size_t i = cursor->next, ahead = i + 1;
    for (; i < list->count && list->row[i] < end; i++) {
        for (; ahead < MIN(list->count, i + lead) && list->row[ahead] < end; ahead++)
            vb_prefetch_row(base, list->row[ahead]);
        list->distance[i] = distance_of(cursor, index, i);
    }
    cursor->next = i;
}

void vb_rescore_lists(struct vb_shortlist **lists, size_t count, const struct vb_exact_index *index)
{
    const struct vb_matrix *base = &index->base;
    g_autofree struct cursor *cursors = g_new(struct cursor, count);
    uint64_t reads = 0;
    for (size_t q = 0; q < count; q++) {
        struct vb_shortlist *list = lists[q];
        cursors[q] =
            (struct cursor){.list = list,
                            .second_screen = list->may_give_up && base->dtype == VB_FLOAT32 &&
                                             base->dim >= MIN_DIM_FOR_SECOND_SCREEN,
                            .bound = vb_floats_bound(index, &list->probe, list->floats.length)};
        reads += reads_rows(list, index) ? list->count : 0;
    }
    /* Where many lists name the same rows, each block of the base is fetched once for them all. */
    uint64_t block =
        reads > base->rows ? MAX(BLOCK_BYTES / MAX(base->stride, 1), VB_PANEL) : base->rows;
    for (uint64_t first = 0; first < base->rows; first += block)
        for (size_t q = 0; q < count; q++)
            advance(&cursors[q], index, first + block);
}
