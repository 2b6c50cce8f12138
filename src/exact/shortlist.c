#include "exact/shortlist.h"

#include <glib.h>
#include <math.h>

#include "exact/rank.h"

enum {
    PREFETCH_AHEAD = 4,
    PREFETCH_BYTES = 1024,    /* of a row; the hardware follows on from there */
    SCORING_BLOCK = 512 << 10 /* bytes of the base that stay in cache while every query visits */
};

size_t vb_shortlist_capacity(size_t k, uint64_t rows)
{
    return MIN(6 * k + 512, rows + 1) + VB_PANEL;
}

static void schedule_prune(struct vb_shortlist *list, const struct vb_workbench *bench)
{
    size_t kept = MAX(list->count, bench->k);
    list->prune_at = MIN(kept + kept / 2 + 8, bench->capacity - VB_PANEL);
}

void vb_shortlist_start(struct vb_shortlist *list, const struct vb_workbench *bench,
                        struct vb_bound bound, bool may_give_up)
{
    list->count = list->rescored = 0;
    list->limit = INFINITY;
    list->bound = bound;
    list->may_give_up = may_give_up;
    list->gave_up = false;
    schedule_prune(list, bench);
}

static double key_of(const struct vb_shortlist *list, const struct vb_scored *scored)
{
    return scored->distance * list->bound.gain + list->bound.offset;
}

static void drop_above_limit(struct vb_shortlist *list)
{
    size_t kept = 0;
    float *lower = list->lower, *guess = list->guess, limit = list->limit;
    uint32_t *row = list->row;
    for (size_t i = 0; i < list->count; i++) {
        float bound = lower[i];
        lower[kept] = bound;
        guess[kept] = guess[i];
        row[kept] = row[i];
        kept += bound <= limit;
    }
    list->count = kept;
}

static void tighten(struct vb_shortlist *list, size_t k)
{
    if (list->count <= k)
        return;
    list->limit = fminf(list->limit, vb_cut_for(list->guess, list->count, k));
    drop_above_limit(list);
}

static void prefetch_row(const struct vb_matrix *base, uint32_t row)
{
    const char *start = vb_matrix_row(base, row);
    size_t size = MIN(base->stride, PREFETCH_BYTES);
    for (size_t at = 0; at < size; at += 64)
        __builtin_prefetch(start + at);
}

static struct vb_scored score(const struct vb_shortlist *list, const struct vb_workbench *bench,
                              size_t i)
{
    if (bench->index->mode == VB_SCALED_INT8)
        return (struct vb_scored){.distance = list->lower[i], .id = list->row[i]};
    return vb_probe_score(&list->probe, list->row[i]);
}

static void score_all(struct vb_shortlist *list, const struct vb_workbench *bench)
{
    size_t ahead = bench->index->mode == VB_SCALED_INT8 ? list->count : 0;
    for (size_t i = 0; i < list->count; i++) {
        for (; ahead < MIN(list->count, i + PREFETCH_AHEAD); ahead++)
            prefetch_row(&bench->index->base, list->row[ahead]);
        list->distance[i] = score(list, bench, i).distance;
    }
}

/* The lists keep no room for `rest`, which only huge integers have: those are scored again. */
static struct vb_scored scored_at(const struct vb_shortlist *list, const struct vb_workbench *bench,
                                  size_t i)
{
    if (list->probe.wide_integers && fabs(list->distance[i]) >= 0x1p53)
        return score(list, bench, i);
    return (struct vb_scored){.distance = list->distance[i], .id = list->row[i]};
}

static void rank(const struct vb_shortlist *list, const struct vb_workbench *bench)
{
    for (size_t i = 0; i < list->count; i++)
        bench->scored[i] = scored_at(list, bench, i);
    vb_rank(bench->scored, list->count, bench->spare, bench->tally);
}

/* When the bounds cannot thin a list, exact distances cut it to k. */
static void settle(struct vb_shortlist *list, const struct vb_workbench *bench)
{
    score_all(list, bench);
    rank(list, bench);
    const struct vb_scored *last = &bench->scored[bench->k - 1];
    float key = nextafterf((float)key_of(list, last), INFINITY);
    if (key < VB_LARGEST_KEY)
        list->limit = fminf(list->limit, key);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct vb_scored scored = scored_at(list, bench, i);
        if (vb_ranks_before(last, &scored))
            continue;
        list->lower[kept] = list->lower[i];
        list->guess[kept] = list->guess[i];
        list->row[kept++] = list->row[i];
    }
    list->rescored += list->count;
    list->count = kept;
}

void vb_shortlist_prune(struct vb_shortlist *list, const struct vb_workbench *bench,
                        uint64_t rows_scanned)
{
    tighten(list, bench->k);
    if (list->count > MAX(bench->k, (bench->capacity - VB_PANEL) * 7 / 8)) {
        /* Scoring a row costs about as much as screening 16 in float32. */
        if (list->may_give_up && list->rescored > 2 * bench->capacity + rows_scanned / 16) {
            list->gave_up = true;
            list->count = 0;
        } else {
            settle(list, bench);
        }
    }
    schedule_prune(list, bench);
}

/* Many lists name the same rows, so each block of the base is fetched once for all of them. */
static void score_by_block(struct vb_shortlist **lists, size_t count,
                           const struct vb_workbench *bench)
{
    const struct vb_matrix *base = &bench->index->base;
    uint64_t block = MAX(SCORING_BLOCK / MAX(base->stride, 1), VB_PANEL);
    g_autofree size_t *next = g_new0(size_t, count);
    for (uint64_t end = block; end < base->rows + block; end += block)
        for (size_t q = 0; q < count; q++) {
            struct vb_shortlist *list = lists[q];
            size_t i = next[q];
            for (; i < list->count && list->row[i] < end; i++)
                list->distance[i] = score(list, bench, i).distance;
            next[q] = i;
        }
}

void vb_shortlists_score(struct vb_shortlist **lists, size_t count,
                         const struct vb_workbench *bench)
{
    const struct vb_matrix *base = &bench->index->base;
    uint64_t total = 0;
    for (size_t q = 0; q < count; q++) {
        tighten(lists[q], bench->k);
        total += lists[q]->count;
    }
    uint64_t visits = count * (base->rows * base->stride / SCORING_BLOCK);
    if (total > 2 * base->rows && total > visits && bench->index->mode != VB_SCALED_INT8)
        score_by_block(lists, count, bench);
    else
        for (size_t q = 0; q < count; q++)
            score_all(lists[q], bench);
}

bool vb_shortlist_answer(struct vb_shortlist *list, const struct vb_workbench *bench)
{
    if (list->gave_up)
        return false;
    rank(list, bench);
    for (size_t i = list->count; i < bench->k; i++)
        bench->scored[i] = (struct vb_scored){.distance = INFINITY, .id = -1};
    list->gave_up = list->may_give_up && key_of(list, &bench->scored[bench->k - 1]) > list->limit;
    return !list->gave_up;
}
