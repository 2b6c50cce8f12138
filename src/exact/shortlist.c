#include "exact/shortlist.h"

#include <glib.h>
#include <math.h>

#include "exact/rank.h"
#include "exact/rescore.h"

size_t vb_shortlist_capacity(size_t k, uint64_t rows)
{
    return MIN(6 * k + 512, rows + 1) + VB_PANEL;
}

/* If rows lie in no order, a share of them holds fewer than this many of the k nearest, in all but
 * about one scan in 100,000. */
size_t vb_shortlist_rank(const struct vb_shortlist *list, size_t k, float share)
{
    float mean = (float)k * share;
    return list->may_give_up ? MIN(k, (size_t)(mean + 4 * sqrtf(mean * (1 - share)) + 5)) : k;
}

static void schedule_prune(struct vb_shortlist *list, const struct vb_workbench *bench, size_t rank)
{
    size_t kept = MAX(list->count, rank);
    list->prune_at = MIN(kept + kept / 2 + 8, bench->capacity - VB_PANEL);
}

/* A limit that keeps every row up to this distance. */
static float limit_for(const struct vb_shortlist *list, double distance)
{
    float key = nextafterf((float)vb_key_of(list, distance), INFINITY);
    return key < VB_LARGEST_KEY ? key : INFINITY;
}

void vb_shortlist_start(struct vb_shortlist *list, const struct vb_workbench *bench,
                        struct vb_bound bound, bool may_give_up)
{
    list->count = list->rescored = 0;
    list->bound = bound;
    list->limit = limit_for(list, list->ceiling);
    list->may_give_up = may_give_up;
    list->gave_up = false;
    schedule_prune(list, bench, vb_shortlist_rank(list, bench->k, 0));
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

/* Ranks the scored rows whose keys are within the limit, and returns how many there are. */
static size_t rank_within(const struct vb_shortlist *list, const struct vb_workbench *bench)
{
    float limit = list->may_give_up ? list->limit : INFINITY;
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        bench->scored[count] = vb_rescored(list, i);
        count += vb_key_of(list, list->distance[i]) <= limit;
    }
    vb_rank(bench->scored, count, bench->spare, bench->tally);
    return count;
}

/* When the bounds cannot thin a list, exact distances cut it to k. */
static void settle(struct vb_shortlist *list, const struct vb_workbench *bench)
{
    vb_rescore_lists(&list, 1, bench->index);
    bool has_k = rank_within(list, bench) >= bench->k;
    const struct vb_scored *last = &bench->scored[bench->k - 1];
    if (has_k)
        list->limit = fminf(list->limit, limit_for(list, last->distance));
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct vb_scored scored = vb_rescored(list, i);
        if (has_k ? vb_ranks_before(last, &scored) : vb_key_of(list, scored.distance) > list->limit)
            continue;
        list->lower[kept] = list->lower[i];
        list->guess[kept] = list->guess[i];
        list->row[kept++] = list->row[i];
    }
    list->rescored += list->count;
    list->count = kept;
}

void vb_shortlist_prune(struct vb_shortlist *list, const struct vb_workbench *bench,
                        uint64_t rows_scanned, float share)
{
    size_t rank = vb_shortlist_rank(list, bench->k, share);
    tighten(list, rank);
    if (list->count > MAX(bench->k, (bench->capacity - VB_PANEL) * 7 / 8)) {
        /* Scoring a row costs about as much as screening 16 in float32. */
        if (list->may_give_up &&
            list->rescored > MIN(rows_scanned / 5, 2 * bench->capacity + rows_scanned / 16)) {
            list->gave_up = true;
            list->count = 0;
        } else {
            settle(list, bench);
        }
    }
    schedule_prune(list, bench, rank);
}

void vb_shortlists_score(struct vb_shortlist **lists, size_t count,
                         const struct vb_workbench *bench)
{
    for (size_t q = 0; q < count; q++)
        tighten(lists[q], bench->k);
    vb_rescore_lists(lists, count, bench->index);
}

bool vb_shortlist_answer(struct vb_shortlist *list, const struct vb_workbench *bench)
{
    if (list->gave_up)
        return false;
    size_t count = rank_within(list, bench);
    list->gave_up = count < bench->k && list->limit < limit_for(list, list->ceiling);
    for (; count < bench->k; count++)
        bench->scored[count] = (struct vb_scored){.distance = INFINITY, .id = -1};
    return !list->gave_up;
}
