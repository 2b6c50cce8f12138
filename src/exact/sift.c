#include "exact/sift.h"

#include <glib.h>

#include "base/arena.h"
#include "exact/codes.h"

enum {
    BLOCK_BYTES = 320 << 10, /* of rows, which stay in cache beside their sketches */
    MAX_PAIRS = VB_MAX_SIEVE_BLOCK * VB_STRIP * VB_PANEL
};

static struct vb_sieve lay_out(const struct vb_exact_index *index, size_t count,
                               struct vb_arena *arena)
{
    size_t stride = vb_code_stride(index), strips = vb_divide_up(count, VB_STRIP);
    struct vb_sieve sieve = {.index = index};
    sieve.block = CLAMP(BLOCK_BYTES / (stride * VB_PANEL), 1, VB_MAX_SIEVE_BLOCK);
    sieve.rows = vb_arena_take(arena, sieve.block * VB_PANEL, stride);
    sieve.pairs = vb_arena_take(arena, MAX_PAIRS + VB_PAIR_PADDING, sizeof *sieve.pairs);
    sieve.sums = vb_arena_take(arena, MAX_PAIRS + VB_PAIR_PADDING, sizeof *sieve.sums);
    sieve.queries = vb_arena_take(arena, count, stride);
    sieve.scale = vb_arena_take(arena, sieve.block * VB_PANEL, sizeof *sieve.scale);
    sieve.bias = vb_arena_take(arena, sieve.block * VB_PANEL, sizeof *sieve.bias);
    sieve.strips = vb_arena_take(arena, strips, sizeof *sieve.strips + VB_STRIP * stride / 2);
    return sieve;
}

size_t vb_sieve_scratch(const struct vb_exact_index *index, size_t count)
{
    struct vb_arena measure = {0};
    lay_out(index, count, &measure);
    return measure.used;
}

struct vb_sieve vb_sieve_lay_out(const struct vb_exact_index *index,
                                 const struct vb_sketches *sketches, size_t count, void *scratch)
{
    struct vb_sieve sieve = lay_out(index, count, &(struct vb_arena){.memory = scratch});
    sieve.sketches = sketches;
    return sieve;
}

void vb_sieve_sketch_queries(const struct vb_sieve *sieve, struct vb_shortlist *const *lists,
                             size_t count)
{
    const struct vb_basis *basis = sieve->sketches->basis;
    size_t strips = vb_divide_up(count, VB_STRIP), stride = vb_code_stride(sieve->index);
    memset(sieve->strips, 0, strips * (sizeof *sieve->strips + VB_STRIP * basis->count));
    struct vb_query_sketch sketches[VB_PANEL];
    for (size_t q = 0; q < count; q++) {
        if (q % VB_PANEL == 0)
            vb_sketch_queries(sieve->index, basis, sieve->queries + q * stride, lists + q,
                              MIN(VB_PANEL, count - q), sketches);
        const struct vb_query_sketch *sketch = &sketches[q % VB_PANEL];
        struct vb_sketch_strip *strip = &sieve->strips[q / VB_STRIP];
        size_t r = strip->count++;
        uint8_t *codes = (uint8_t *)(sieve->strips + strips) + (q - r) * basis->count;
        strip->codes = codes;
        strip->whole_codes = sieve->queries + (q - r) * stride;
        strip->whole_size += stride;
        strip->code_total[r] = vb_strip_put(codes, r, sketch->codes, basis->count / 4);
        strip->scale[r] = sketch->scale;
        strip->tail[r] = sketch->tail;
    }
}

void vb_sieve_move(struct vb_sieve *sieve, size_t first, size_t panels)
{
    const struct vb_exact_index *index = sieve->index;
    sieve->first = first;
    sieve->panels = panels;
    sieve->max_norm = sieve->max_residual = 0;
    for (size_t p = 0; p < panels; p++) {
        const struct vb_panel_terms *terms = &index->terms[first + p];
        vb_kernels()->unpack_panel(index->codes + (first + p) * vb_panel_bytes(index), index->words,
                                   sieve->rows + p * VB_PANEL * vb_code_stride(index));
        memcpy(sieve->scale + p * VB_PANEL, terms->scale, sizeof terms->scale);
        memcpy(sieve->bias + p * VB_PANEL, terms->bias, sizeof terms->bias);
        sieve->max_norm = MAX(sieve->max_norm, terms->max_norm);
        sieve->max_residual = MAX(sieve->max_residual, terms->max_residual);
    }
}

void vb_sieve_fetch_next(const struct vb_sieve *sieve, size_t part, size_t parts)
{
    size_t next = sieve->first + sieve->panels;
    size_t panels = MIN(sieve->block, vb_divide_up(sieve->index->base.rows, VB_PANEL) - next);
    vb_prefetch_part(sieve->index->codes + next * vb_panel_bytes(sieve->index),
                     panels * vb_panel_bytes(sieve->index), part, parts);
}

bool vb_sieve_sift(const struct vb_sieve *sieve, size_t s, const struct vb_strip *strip,
                   size_t *survivors)
{
    const struct vb_exact_index *index = sieve->index;
    const struct vb_sketches *sketches = sieve->sketches;
    struct vb_sketch_strip *sketched = &sieve->strips[s];
    size_t count = sketches->basis->count;
    const struct vb_sketch_panels panels = {sketches->codes + sieve->first * count * VB_PANEL,
                                            sketches->terms + sieve->first, sieve->allowed,
                                            count / 4, sieve->panels};
    memcpy(sketched->limit, strip->limit, sizeof strip->limit);
    *survivors = vb_kernels()->sift(sketched, &panels, sieve->pairs);
    if ((double)*survivors * vb_survivor_cost(index) >
        (double)(sieve->panels * VB_PANEL * VB_STRIP * index->base.dim))
        return false;
    vb_kernels()->pair_products(&(struct vb_survivors){sieve->pairs, *survivors,
                                                       sketched->whole_codes, sieve->rows,
                                                       strip->code_total, index->words},
                                sieve->sums);
    return true;
}
