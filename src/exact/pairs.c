#include "exact/pairs.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "data/sample.h"

static bool is_whole(const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] != floor(values[i]))
            return false;
    return true;
}

/* Rounding errors add up like a random walk, so this is several times what float32 really loses
 * over a sum, yet far below the worst case, which would excuse real mistakes. An l2 distance may
 * have been expanded into norms and a product, so its error follows their size. */
static double float32_slack(const struct vb_probe *probe, uint64_t row, double distance)
{
    const double unit = 0x1p-24;
    const struct vb_matrix *base = probe->base;
    double length = vb_probe_row_length(probe, row), both = probe->length + length;
    const double largest_sums[] = {[VB_L2] = both * both,
                                   [VB_IP] = probe->length * length,
                                   [VB_COSINE] = 2,
                                   [VB_L1] = distance,
                                   [VB_HAMMING] = 0};
    double largest = largest_sums[probe->metric];
    vb_kernels()->to_float64(base->dtype, vb_matrix_row(base, row), probe->row_buffer, base->dim);
    bool is_exact = probe->metric != VB_COSINE && MAX(largest, both) * unit <= 1 &&
                    is_whole(probe->values, base->dim) && is_whole(probe->row_buffer, base->dim);
    if (is_exact) /* but for a square root */
        return probe->metric == VB_L2 ? 2 * unit * distance : 0;
    return (probe->metric == VB_L2 ? 1 : 2) * (sqrt((double)base->dim) + 2) * unit * largest;
}

/* `buffers` has room for two rows of doubles. */
static void score(struct vb_pairing *pair, const struct vb_matrix *rows, uint64_t row,
                  const struct vb_matrix *queries, double *buffers)
{
    struct vb_probe probe =
        vb_probe_make(rows, pair->metric, queries, pair->query, buffers, buffers + rows->dim);
    int64_t id = pair->row.id;
    pair->row = vb_probe_score(&probe, row);
    pair->row.id = id;
    pair->slack = float32_slack(&probe, row, pair->row.distance);
}

static int lowest_id_first(const void *a, const void *b)
{
    int64_t x = (*(struct vb_pairing *const *)a)->row.id,
            y = (*(struct vb_pairing *const *)b)->row.id;
    return (x > y) - (x < y);
}

static bool score_from_file(const struct vb_base_file *file, const struct vb_matrix *queries,
                            struct vb_pairing **pairs, size_t count, double *buffers,
                            struct vb_error *error)
{
    qsort(pairs, count, sizeof(struct vb_pairing *), lowest_id_first);
    VB_AUTO_READER reader = {0};
    if (!vb_reader_open(&reader, file->name, VB_CONTENT_BASE, file->rows, error))
        return false;
    reader.skips_unseen = true; /* the search has checked every row */
    struct vb_matrix row = {0};
    for (size_t i = 0; i < count; i++) {
        if (!vb_read_row(&reader, (uint64_t)pairs[i]->row.id, &row, error))
            return false;
        score(pairs[i], &row, 0, queries, buffers);
    }
    return true;
}

bool vb_score_pairs(const struct vb_any_base *base, const struct vb_matrix *queries,
                    struct vb_pairing *pairs, size_t count, struct vb_error *error)
{
    if (!count)
        return true;
    g_autofree double *buffers = g_new(double, 2 * queries->dim);
    g_autofree struct vb_pairing **unread = vb_alloc(count, sizeof(struct vb_pairing *), error);
    if (!unread)
        return false;
    size_t unread_count = 0;
    for (struct vb_pairing *pair = pairs; pair < pairs + count; pair++)
        if (!vb_is_row(base, pair->row.id))
            pair->row.distance = INFINITY;
        else if (base->matrix)
            score(pair, base->matrix, (uint64_t)pair->row.id, queries, buffers);
        else
            unread[unread_count++] = pair;
    return !unread_count ||
           score_from_file(base->file, queries, unread, unread_count, buffers, error);
}
