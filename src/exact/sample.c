#include "exact/sample.h"

#include <glib.h>

#include "base/memory.h"
#include "exact/floats.h"
#include "exact/rank.h"

float *vb_take_sample(const struct vb_matrix *base, enum vb_metric metric, size_t wanted,
                      size_t *count, struct vb_error *error)
{
    size_t dim = base->dim, taken = 0;
    wanted = MIN(wanted, base->rows);
    g_autofree float *lengths = g_new(float, wanted);
    float *sample = vb_alloc(wanted * dim, sizeof *sample, error);
    for (size_t i = 0; sample && i < wanted; i++) {
        struct vb_floats floats;
        struct vb_error ignored; /* the full pass reports the first bad row */
        float *to = sample + taken * dim;
        if (!vb_floats_read(&floats, base, base->rows * i / wanted, 0, to, &ignored) ||
            isnan(floats.length))
            continue;
        float gain = vb_floats_gain(floats, metric);
        vb_kernels()->blend(floats.values, gain, NULL, 0, to, dim);
        lengths[taken++] = floats.length * gain;
    }
    float too_long = taken ? 8 * vb_cut_for(lengths, taken, taken - taken / 10) : 0;
    *count = 0;
    for (size_t i = 0; i < taken; i++)
        if (lengths[i] <= too_long)
            memmove(sample + (*count)++ * dim, sample + i * dim, dim * sizeof *sample);
    return sample;
}

bool vb_seems_shuffled(const struct vb_matrix *base)
{
    enum {
        TRIALS = 400,
        MOST_WINS = 225 /* chance gives 200, give or take 10 */
    };
    if (base->rows < 16 * (uint64_t)TRIALS)
        return false;
    size_t dim = base->dim, wins = 0;
    g_autofree float *rows = g_new(float, 3 * dim);
    for (uint64_t trial = 0; trial < TRIALS; trial++) {
        uint64_t row = base->rows * trial / TRIALS;
        const uint64_t picks[] = {row, row + 1, (row + base->rows * 5 / 13) % base->rows};
        for (size_t i = 0; i < 3; i++)
            vb_kernels()->to_float32(base->dtype, vb_matrix_row(base, picks[i]), rows + i * dim,
                                     dim);
        wins += vb_kernels()->float32_sum(VB_SUM_SQUARED_DIFFERENCE, rows, rows + dim, dim) <
                vb_kernels()->float32_sum(VB_SUM_SQUARED_DIFFERENCE, rows, rows + 2 * dim, dim);
    }
    return wins <= MOST_WINS;
}

/* Offsets from the first row keep the mean accurate far from the origin. */
void vb_sample_mean(const float *sample, size_t count, size_t dim, float *mean)
{
    memset(mean, 0, dim * sizeof *mean);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < dim; j++)
            mean[j] += sample[i * dim + j] - sample[j];
    for (size_t j = 0; count && j < dim; j++)
        mean[j] = sample[j] + mean[j] / (float)count;
}
