#include "exact/scan.h"

#include <glib.h>
#include <math.h>

#include "base/memory.h"
#include "exact/codes.h"

enum {
    BLOCK_BYTES = 192 << 10 /* codes that stay in cache while every strip passes over them */
};

struct scan {
    const struct vb_workbench *bench;
    const struct vb_scan_range *range;
    struct vb_panels panels;
    float doubt; /* a guess is the estimate plus this share of its error bound */
};

static size_t strip_bytes(const struct vb_exact_index *index)
{
    return index->words * sizeof(uint32_t[VB_STRIP]);
}

size_t vb_scan_codes_scratch(const struct vb_exact_index *index, size_t count)
{
    return vb_divide_up(count, VB_STRIP) * (sizeof(struct vb_strip) + strip_bytes(index)) +
           4 * index->words;
}

static float strip_limit(const struct vb_shortlist *list)
{
    return list->gave_up ? -INFINITY : list->limit + list->bound.slack;
}

static void make_strip(struct vb_strip *strip, struct vb_shortlist **lists, size_t count,
                       const struct vb_workbench *bench, uint8_t *codes, uint8_t *row_codes)
{
    const struct vb_exact_index *index = bench->index;
    *strip = (struct vb_strip){.codes = codes, .count = count};
    memset(codes, 0, strip_bytes(index));
    for (size_t r = count; r < VB_STRIP; r++)
        strip->limit[r] = -INFINITY;
    for (size_t r = 0; r < count; r++) {
        struct vb_shortlist *list = lists[r];
        struct vb_bound bound = vb_codes_encode_query(index, &list->probe, list->floats, row_codes);
        vb_shortlist_start(list, bench, bound, index->errors != NULL);
        for (size_t word = 0; word < index->words; word++)
            memcpy(codes + 4 * (word * VB_STRIP + r), row_codes + 4 * word, 4);
        strip->code_total[r] = bound.code_total;
        strip->scale[r] = bound.scale;
        strip->norm[r] = bound.norm;
        strip->residual[r] = bound.residual;
        strip->limit[r] = strip_limit(list);
    }
}

static void add_hits(const struct scan *scan, struct vb_shortlist *list, uint32_t first,
                     uint64_t mask, const float *estimates)
{
    const struct vb_row_error *errors = scan->bench->index->errors;
    struct vb_bound bound = list->bound;
    for (; mask; mask &= mask - 1) {
        uint32_t i = (uint32_t)__builtin_ctzll(mask);
        struct vb_row_error row = errors ? errors[first + i] : (struct vb_row_error){0};
        float error = bound.norm * row.residual + bound.residual * row.norm;
        /* The row's slack is already taken off its estimate. */
        vb_shortlist_add(list, first + i, estimates[i] - error - bound.slack,
                         estimates[i] + scan->doubt * error + (2 * row.slack + bound.slack));
    }
}

static void scan_block(const struct scan *scan, struct vb_strip *strip, struct vb_shortlist **lists,
                       size_t first, size_t end)
{
    const struct vb_kernels *kernels = vb_kernels();
    enum vb_code_sum sum = vb_codes_sum(scan->bench->index);
    _Alignas(64) struct vb_hits hits;
    for (size_t p = first; (p = kernels->screen(sum, strip, &scan->panels, p, end, &hits)) < end;
         p++) {
        uint64_t row = p * VB_PANEL, left = scan->range->end - row;
        uint64_t real_rows = left < VB_PANEL ? (UINT64_C(1) << left) - 1 : UINT64_MAX;
        unsigned with_hits = 0;
        for (unsigned r = 0; r < strip->count; r++)
            with_hits |= (unsigned)(hits.mask[r] != 0) << r;
        for (; with_hits; with_hits &= with_hits - 1) {
            int r = __builtin_ctz(with_hits);
            struct vb_shortlist *list = lists[r];
            add_hits(scan, list, row, hits.mask[r] & real_rows, hits.estimate[r]);
            if (list->count >= list->prune_at) {
                vb_shortlist_prune(list, scan->bench, row - scan->range->first);
                strip->limit[r] = strip_limit(list);
            }
        }
    }
}

static bool all_gave_up(struct vb_shortlist **lists, size_t count)
{
    for (size_t r = 0; r < count; r++)
        if (!lists[r]->gave_up)
            return false;
    return true;
}

void vb_scan_codes(struct vb_shortlist **lists, size_t count, const struct vb_scan_range *range,
                   const struct vb_workbench *bench, void *scratch)
{
    const struct vb_exact_index *index = bench->index;
    size_t strip_count = vb_divide_up(count, VB_STRIP);
    struct vb_strip *strips = scratch;
    uint8_t *codes = (uint8_t *)(strips + strip_count);
    for (size_t s = 0; s < strip_count; s++)
        make_strip(&strips[s], lists + s * VB_STRIP, MIN(VB_STRIP, count - s * VB_STRIP), bench,
                   codes + s * strip_bytes(index), codes + strip_count * strip_bytes(index));

    /* The bound is the worst case, in which residuals line up with the vectors. They seldom do:
     * a real error is about 1 / sqrt(2 dim) of it. */
    const struct scan scan = {bench, range,
                              .panels = {index->codes, index->terms, range->allowed, index->words},
                              .doubt = fminf(1, 3.5F / sqrtf((float)index->base.dim))};
    size_t block = vb_divide_up(BLOCK_BYTES, index->words * sizeof(uint32_t[VB_PANEL]));
    size_t end = vb_divide_up(range->end, VB_PANEL);
    for (size_t first = range->first / VB_PANEL; first < end; first += block)
        for (size_t s = 0; s < strip_count; s++)
            if (!all_gave_up(lists + s * VB_STRIP, strips[s].count))
                scan_block(&scan, &strips[s], lists + s * VB_STRIP, first, MIN(first + block, end));
}
