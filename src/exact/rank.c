#include "exact/rank.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    INSERTION_LIMIT = 24
};

static void insertion_sort(struct vb_scored *rows, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct vb_scored row = rows[i];
        size_t at = i;
        for (; at && vb_ranks_before(&row, &rows[at - 1]); at--)
            rows[at] = rows[at - 1];
        rows[at] = row;
    }
}

static int compare(const void *a, const void *b)
{
    return vb_ranks_before(b, a) - vb_ranks_before(a, b);
}

static void sort_crowd(struct vb_scored *rows, size_t count)
{
    /* A crowd is usually one tied distance, whose ids were found in order. */
    for (size_t i = 1; i < count; i++)
        if (vb_ranks_before(&rows[i], &rows[i - 1])) {
            qsort(rows, count, sizeof *rows, compare);
            return;
        }
}

/* Distances are spread smoothly, so dealing them into as many buckets leaves little to sort. */
void vb_rank(struct vb_scored *rows, size_t count, struct vb_scored *spare, uint32_t *tally)
{
    if (count <= INSERTION_LIMIT) {
        insertion_sort(rows, count);
        return;
    }
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        low = rows[i].distance < low ? rows[i].distance : low;
        high = rows[i].distance > high ? rows[i].distance : high;
    }
    double scale = (double)(count - 1) / (high - low);
    if (!isfinite(scale) || scale == 0) {
        sort_crowd(rows, count);
        return;
    }
    memset(tally, 0, (count + 1) * sizeof *tally);
    for (size_t i = 0; i < count; i++)
        tally[(int64_t)((rows[i].distance - low) * scale) + 1]++;
    for (size_t i = 1; i < count; i++)
        tally[i] += tally[i - 1];
    memcpy(spare, rows, count * sizeof *rows);
    for (size_t i = 0; i < count; i++)
        rows[tally[(int64_t)((spare[i].distance - low) * scale)]++] = spare[i];
    for (size_t i = 0, start = 0; i < count; start = tally[i++])
        if (tally[i] - start > INSERTION_LIMIT)
            sort_crowd(rows + start, tally[i] - start);
    insertion_sort(rows, count);
}

void vb_rank_merge(struct vb_scored *best, const struct vb_scored *other, size_t k,
                   struct vb_scored *spare)
{
    memcpy(spare, best, k * sizeof *best);
    for (size_t i = 0; i < k; i++)
        best[i] = vb_ranks_before(other, spare) ? *other++ : *spare++;
}

/* Floats in order map to integers in order, and back. */
static int32_t flip_negative(int32_t bits)
{
    return bits < 0 ? bits ^ INT32_MAX : bits;
}

static int32_t order_of(float value)
{
    int32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return flip_negative(bits);
}

static float value_of(int32_t order)
{
    int32_t bits = flip_negative(order);
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Bisects on the value: counting is vectorised and has no branch to mispredict. */
float vb_cut_for(const float *values, size_t count, size_t k)
{
    int32_t least = INT32_MAX, most = INT32_MIN;
    for (size_t i = 0; i < count; i++) {
        int32_t order = order_of(values[i]);
        least = order < least ? order : least;
        most = order > most ? order : most;
    }
    int64_t low = (int64_t)least - 1, high = k == 1 ? least : most;
    for (size_t up_to_high = count; high - low > 1 && up_to_high > k + k / 64;) {
        int64_t middle = low + (high - low) / 2;
        size_t up_to = vb_kernels()->count_up_to(values, count, value_of((int32_t)middle));
        if (up_to < k) {
            low = middle;
        } else {
            high = middle;
            up_to_high = up_to;
        }
    }
    return value_of((int32_t)high);
}
