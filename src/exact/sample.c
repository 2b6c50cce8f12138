#include "exact/sample.h"

#include <glib.h>

#include "base/memory.h"
#include "exact/floats.h"
#include "exact/rank.h"

float *vb_take_sample(const struct vb_matrix *base, enum vb_metric metric, size_t *count,
                      struct vb_error *error)
{
    size_t dim = base->dim, taken = 0, wanted = MIN(VB_SAMPLE_ROWS, base->rows);
    float lengths[VB_SAMPLE_ROWS], *sample = vb_alloc(wanted * dim, sizeof *sample, error);
    for (size_t i = 0; sample && i < wanted; i++) {
        struct vb_floats floats;
        struct vb_error ignored; /* the full pass reports the first bad row */
        float *to = sample + taken * dim;
        if (!vb_floats_read(&floats, base, base->rows * i / wanted, 0, to, &ignored) ||
            isnan(floats.length))
            continue;
        float gain = vb_floats_gain(floats, metric);
        for (size_t j = 0; j < dim; j++)
            to[j] = floats.values[j] * gain;
        lengths[taken++] = floats.length * gain;
    }
    float too_long = taken ? 8 * vb_cut_for(lengths, taken, taken - taken / 10) : 0;
    *count = 0;
    for (size_t i = 0; i < taken; i++)
        if (lengths[i] <= too_long)
            memmove(sample + (*count)++ * dim, sample + i * dim, dim * sizeof *sample);
    return sample;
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
