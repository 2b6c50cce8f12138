#include "exact/codes.h"

#include <float.h>
#include <glib.h>
#include <math.h>

#include "exact/rank.h"
#include "exact/sample.h"

enum {
    ZERO_CODE = 128
};

static const float underflow = 1e-16F; /* a length lost in squares below FLT_MIN */

static bool fit_whole_bytes(struct vb_exact_index *index, const float *sample, size_t count)
{
    size_t dim = index->base.dim;
    if (!vb_kernels()->all_whole(sample, count * dim))
        return false;
    float low = sample[0], high = sample[0];
#pragma omp simd reduction(min : low) reduction(max : high)
    for (size_t i = 0; i < count * dim; i++) {
        low = MIN(low, sample[i]);
        high = MAX(high, sample[i]);
    }
    if (high - low > 255)
        return false;
    for (size_t j = 0; j < dim; j++)
        index->centre[j] = ceilf((low + high) / 2);
    index->quantizer.min_scale = 1;
    index->quantizer.max_scale = index->metric == VB_L1 ? 1 : FLT_MAX;
    return index->whole_bytes = true;
}

static void fit_reals(struct vb_exact_index *index, const float *sample, size_t count)
{
    size_t dim = index->base.dim;
    float *centre = index->centre;
    vb_sample_mean(sample, count, dim, centre);
    if (index->metric != VB_L1)
        return;
    /* Differences of codes mean something only if all rows share one scale. */
    float spans[VB_SAMPLE_ROWS];
    for (size_t i = 0; i < count; i++)
        spans[i] =
            vb_kernels()->float32_sum(VB_SUM_LARGEST_DIFFERENCE, centre, sample + i * dim, dim);
    index->quantizer.min_scale =
        fmaxf(vb_cut_for(spans, count, count - count / 100) / 127, underflow);
    index->quantizer.max_scale = index->quantizer.min_scale;
}

bool vb_codes_calibrate(struct vb_exact_index *index, struct vb_error *error)
{
    size_t dim = index->base.dim, count = 0;
    index->centre = g_new0(float, dim);
    index->origin = g_new0(float, dim);
    index->quantizer = (struct vb_quantizer){
        .centre = index->centre,
        .limit = index->mode == VB_SCALED_INT8 ? 127 : 128,
        .min_scale = index->metric == VB_L1 ? 1 : underflow,
        .max_scale = index->metric == VB_L1 ? 1 : FLT_MAX,
        .zero = ZERO_CODE,
    };
    if (index->mode == VB_SCALED_INT8 || index->metric == VB_HAMMING)
        return true;
    float *sample = vb_take_sample(&index->base, index->metric, VB_SAMPLE_ROWS, &count, error);
    if (!sample)
        return false;
    if (count && !fit_whole_bytes(index, sample, count)) {
        index->quantizer.limit = 127;
        fit_reals(index, sample, count);
    }
    free(sample);
    double square = 0;
    for (size_t j = 0; j < dim; j++)
        square += (double)index->centre[j] * index->centre[j];
    index->centre_length = (float)sqrt(square);
    return true;
}

enum vb_code_sum vb_codes_sum(const struct vb_exact_index *index)
{
    if (index->metric == VB_HAMMING)
        return VB_CODE_DIFFERING_BITS;
    if (index->metric == VB_L1)
        return VB_CODE_MINIMUM;
    return index->mode == VB_SCALED_INT8 ? VB_CODE_PRODUCT : VB_CODE_FAST_PRODUCT;
}

static int32_t total_of(const uint8_t *codes, size_t count, bool is_signed)
{
    int32_t total = 0;
    uint8_t bias = is_signed ? 128 : 0;
#pragma omp simd reduction(+ : total)
    for (size_t i = 0; i < count; i++)
        total += (uint8_t)(codes[i] ^ bias);
    return total - bias * (int32_t)count;
}

int32_t vb_strip_put(uint8_t *strip, size_t r, const uint8_t *codes, size_t words)
{
    for (size_t word = 0; word < words; word++)
        memcpy(strip + 4 * (word * VB_STRIP + r), codes + 4 * word, 4);
    return total_of(codes, 4 * words, true);
}

/* Keys for l2 and cosine are |b|^2 / 2 - q.b, and for ip just -q.b. */
static bool key_has_norm(const struct vb_exact_index *index)
{
    return index->metric == VB_L2 || (index->metric == VB_COSINE && index->mode != VB_SCALED_INT8);
}

/* `drift` bounds the distance from the centred float32 vector to the one in exact arithmetic. */
static struct vb_row_error error_of(const struct vb_exact_index *index, struct vb_floats floats,
                                    struct vb_quantized quantized, bool rounded)
{
    float sum_error = vb_sum_error(index->base.dim);
    float norm = sqrtf(quantized.squared_norm) * (1 + sum_error) + underflow;
    float residual = sqrtf(quantized.squared_residual) * (1 + sum_error);
    float drift = 0x1p-20F * norm + underflow;
    if (index->metric == VB_COSINE)
        drift += sum_error;
    else if (rounded)
        drift += 0x1p-23F * floats.length;
    float slack = key_has_norm(index) ? sum_error * norm * norm + (norm + drift) * drift : 0;
    return (struct vb_row_error){norm + residual + drift, residual + drift, slack};
}

/* Small whole numbers are their own codes, and float32 sums of them are exact below 2^24. */
static bool is_lossless(const struct vb_exact_index *index, struct vb_floats floats,
                        struct vb_quantized quantized, enum vb_dtype dtype)
{
    bool exact_sums =
        index->metric == VB_L1 || (index->metric == VB_L2 && quantized.squared_norm < 0x1p24F);
    return index->whole_bytes && exact_sums && quantized.scale == 1 &&
           quantized.squared_residual == 0 &&
           (dtype == VB_FLOAT32 || dtype == VB_FLOAT16
                ? vb_kernels()->all_whole(floats.values, index->base.dim)
                : vb_dtype_is_integer(dtype) && floats.length < 0x1p23F);
}

bool vb_codes_encode_row(const struct vb_exact_index *index, uint64_t row, struct vb_floats floats,
                         uint8_t *codes)
{
    struct vb_panel_terms *terms = &index->terms[row / VB_PANEL];
    float scale = 1, bias = 0;
    struct vb_row_error error = {0};
    bool lossless = false;
    if (isnan(floats.length)) {
        /* Exact search always scores such a row; scaled codes take it for zero. */
        scale = 0;
        if (index->mode != VB_SCALED_INT8)
            bias = -FLT_MAX, error.slack = INFINITY;
    } else {
        struct vb_quantizer quantizer = index->quantizer;
        quantizer.gain = vb_floats_gain(floats, index->metric);
        struct vb_quantized quantized =
            vb_kernels()->quantize(&quantizer, floats.values, index->base.dim, codes);
        lossless = is_lossless(index, floats, quantized, index->base.dtype);
        if (index->mode != VB_SCALED_INT8)
            error = error_of(index, floats, quantized, vb_rounds_in_float32(index->base.dtype));
        if (lossless)
            error.residual = error.slack = 0;
        scale = quantized.scale;
        if (index->metric == VB_L1) /* |q - b| = q + b - 2 min(q, b) */
            bias = scale * (float)total_of(codes, index->base.dim, false);
        else if (key_has_norm(index))
            bias = quantized.squared_norm / 2 - error.slack;
        if (index->metric == VB_COSINE && key_has_norm(index) && floats.length == 0)
            bias += 0.5F; /* the origin is 1/2 from any unit vector, and must be at 1 */
    }
    terms->scale[row % VB_PANEL] = scale;
    terms->bias[row % VB_PANEL] = bias;
    terms->max_norm = MAX(terms->max_norm, error.norm);
    terms->max_residual = MAX(terms->max_residual, error.residual);
    terms->max_slack = MAX(terms->max_slack, error.slack);
    if (index->errors)
        index->errors[row] = error;
    return lossless;
}

static struct vb_quantizer query_quantizer(const struct vb_exact_index *index,
                                           struct vb_floats floats)
{
    struct vb_quantizer quantizer = index->quantizer;
    quantizer.gain = vb_floats_gain(floats, index->metric);
    if (index->metric == VB_L1)
        return quantizer;
    quantizer.zero = 0;
    if (index->metric == VB_IP)
        quantizer.centre = index->origin;
    if (index->mode != VB_SCALED_INT8)
        quantizer.limit = MIN(quantizer.limit, (float)vb_kernels()->fast_product_limit);
    if (index->whole_bytes && !vb_kernels()->all_whole(floats.values, index->base.dim))
        quantizer.min_scale = underflow;
    return quantizer;
}

struct vb_bound vb_codes_encode_query(const struct vb_exact_index *index,
                                      const struct vb_probe *probe, struct vb_floats floats,
                                      uint8_t *codes)
{
    const struct vb_kernels *kernels = vb_kernels();
    size_t dim = index->base.dim;
    memset(codes, 0, 4 * index->words);
    if (index->metric == VB_HAMMING) {
        memcpy(codes, probe->stored, dim);
        return (struct vb_bound){.gain = 1, .scale = -1, .lossless = true};
    }
    if (isnan(floats.length) || (index->metric == VB_COSINE && floats.length == 0))
        return (struct vb_bound){.gain = 1, .slack = index->mode == VB_SCALED_INT8 ? 0 : INFINITY};

    struct vb_quantizer quantizer = query_quantizer(index, floats);
    struct vb_quantized quantized = kernels->quantize(&quantizer, floats.values, dim, codes);
    struct vb_bound bound = {.gain = 1, .scale = quantized.scale};
    if (index->mode == VB_SCALED_INT8)
        return bound;

    struct vb_row_error error =
        error_of(index, floats, quantized, vb_rounds_in_float32(probe->dtype));
    bound.norm = error.norm;
    bound.residual = error.residual;
    bound.slack = error.slack;
    if (index->metric == VB_L1) {
        /* A residual's L1 norm is at most sqrt(dim) times its length. */
        bound.scale = 2;
        bound.residual = 0;
        bound.offset = -(double)quantized.scale * total_of(codes, dim, false);
        bound.norm = sqrtf((float)dim) * (1 + 0x1p-20F);
        bound.slack = bound.norm * error.residual + 0x1p-20F * 255 * (float)dim * quantized.scale;
    } else if (index->metric == VB_IP) {
        /* The rows are centred, which shifts every product by q.centre. */
        kernels->to_float64(VB_FLOAT32, index->centre, probe->row_buffer, dim);
        bound.offset =
            kernels->float64_sum(VB_SUM_PRODUCT, probe->values, probe->row_buffer, VB_FLOAT64, dim);
        bound.slack += 0x1p-34F * error.norm * index->centre_length;
    } else {
        bound.gain = index->metric == VB_L2 ? 0.5 : 1;
        bound.offset = -(double)quantized.squared_norm / 2;
        bound.slack += index->metric == VB_COSINE ? 0x1p-22F : 0;
    }
    bound.lossless = index->lossless && is_lossless(index, floats, quantized, probe->dtype);
    if (bound.lossless)
        bound.residual = bound.slack = 0;
    return bound;
}
