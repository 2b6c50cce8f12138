/* One query's candidates during a scan, and their exact scoring after it. */
#ifndef VB_EXACT_SHORTLIST_H
#define VB_EXACT_SHORTLIST_H

#include "exact/floats.h"

/* Scratch that the shortlists of one thread share. Each array holds more than capacity or k. */
struct vb_workbench {
    const struct vb_exact_index *index;
    size_t k, capacity;
    struct vb_scored *scored, *spare;
    uint32_t *tally;
};

struct vb_shortlist {
    /* Candidates, in the order of the scan. */
    float *lower, *guess;
    uint32_t *row;
    double *distance; /* filled in after the scan */
    size_t count, prune_at;

    float limit; /* only ever falls; every row dropped so far has a key above it */
    struct vb_bound bound;
    double ceiling; /* the distance beyond which the caller wants no row */

    struct vb_probe probe;
    struct vb_floats floats;
    uint64_t rescored; /* during the scan, because the bounds could not tell rows apart */
    bool may_give_up;  /* its guesses may be too low; otherwise they are upper bounds */
    bool gave_up;
};

size_t vb_shortlist_capacity(size_t k, uint64_t rows);

/* Empties the list for a new scan. */
void vb_shortlist_start(struct vb_shortlist *list, const struct vb_workbench *bench,
                        struct vb_bound bound, bool may_give_up);

static inline double vb_key_of(const struct vb_shortlist *list, double distance)
{
    return distance * list->bound.gain + list->bound.offset;
}

static inline void vb_shortlist_add(struct vb_shortlist *list, uint32_t row, float lower,
                                    float guess)
{
    size_t at = list->count;
    list->lower[at] = lower;
    list->guess[at] = guess;
    list->row[at] = row;
    list->count = at + (lower <= list->limit);
}

/* The rank, among a random `share` of the rows, whose guess can serve as the limit for them all. */
size_t vb_shortlist_rank(const struct vb_shortlist *list, size_t k, float share);

/* Call once `count` reaches `prune_at`, which leaves room for one panel more. If the rows
 * scanned are like a random `share` of them all, the limit foresees the rest; otherwise pass 1. */
void vb_shortlist_prune(struct vb_shortlist *list, const struct vb_workbench *bench,
                        uint64_t rows_scanned, float share);

/* Scores what is left of each list. */
void vb_shortlists_score(struct vb_shortlist **lists, size_t count,
                         const struct vb_workbench *bench);

/* Ranks a scored list into bench->scored, padded to k. Fails, and gives up, if the limit turns out
 * to have been too low to prove the answer. */
bool vb_shortlist_answer(struct vb_shortlist *list, const struct vb_workbench *bench);

#endif
