/* What gemm and cdist need beyond the tiles. Part of table_body.h. */
#include "kernels/simd_math.h"

static void power_sums(float power, const float *a, const void *const *rows, size_t count,
                       size_t dim, float *sums)
{
    for (size_t r = 0; r < count; r++) {
        const float *b = rows[r];
        vf total = {0};
        size_t i = 0;
        for (; i + VF_LANES <= dim; i += VF_LANES)
            total += vf_pow(vf_abs(vf_load(a + i) - vf_load(b + i)), power);
        if (i < dim)
            total += vf_pow(vf_abs(vf_load_first(a + i, dim - i) - vf_load_first(b + i, dim - i)),
                            power);
        sums[r] = vf_sum(total);
    }
}

static void root(const float *restrict sums, float power, float *restrict to, size_t count)
{
    if (power == 2) {
        for (size_t i = 0; i < count; i++)
            to[i] = sqrtf(sums[i]);
        return;
    }
    for (size_t i = 0; i < count; i += VF_LANES) {
        size_t lanes = count - i < VF_LANES ? count - i : VF_LANES;
        vf_store_first(to + i, vf_pow(vf_load_first(sums + i, lanes), 1 / power), lanes);
    }
}

static void blend(const float *sums, float alpha, const float *old, float beta, float *to,
                  size_t count)
{
    size_t i = 0;
    for (; i + VF_LANES <= count; i += VF_LANES)
        vf_store(to + i, vf_fma(vf_load(sums + i), vf_set(alpha),
                                old ? vf_load(old + i) * beta : vf_set(0)));
    if (i < count)
        vf_store_first(to + i,
                       vf_fma(vf_load_first(sums + i, count - i), vf_set(alpha),
                              old ? vf_load_first(old + i, count - i) * beta : vf_set(0)),
                       count - i);
}

/* Lines start in new pages, where the CPU's own prefetcher is late, so this fetches the next. */
VB_INLINE void add_scaled_vector(enum vb_real type, const vf *factors, const char *lines,
                                 ptrdiff_t stride, size_t first, size_t count, float *sums)
{
    vf total = vf_load(sums + first);
    VB_UNROLL
    for (ptrdiff_t i = 0; i < VB_SCALED_LINES; i++) {
        __builtin_prefetch(
            lines + (i + VB_SCALED_LINES) * stride + first * (type == VB_REAL_F32 ? 4 : 2), 0, 2);
        total = vf_fma(factors[i], load_reals(type, lines + i * stride, first, count), total);
    }
    vf_store(sums + first, total);
}

VB_INLINE void add_scaled_lines_of(enum vb_real type, const float *factors, const char *lines,
                                   ptrdiff_t stride, size_t count, float *sums)
{
    vf spread[VB_SCALED_LINES];
    for (size_t i = 0; i < VB_SCALED_LINES; i++)
        spread[i] = vf_set(factors[i]);
    size_t done = 0;
    for (; done + VF_LANES <= count; done += VF_LANES)
        add_scaled_vector(type, spread, lines, stride, done, VF_LANES, sums);
    if (done < count)
        add_scaled_vector(type, spread, lines, stride, done, count % VF_LANES, sums);
}

static void add_scaled_lines(const float *factors, const void *lines, ptrdiff_t stride,
                             enum vb_real type, size_t count, float *sums)
{
    if (type == VB_REAL_F32)
        add_scaled_lines_of(VB_REAL_F32, factors, lines, stride, count, sums);
    else if (type == VB_REAL_F16)
        add_scaled_lines_of(VB_REAL_F16, factors, lines, stride, count, sums);
    else
        add_scaled_lines_of(VB_REAL_BF16, factors, lines, stride, count, sums);
}

static void zip_halves(const void *restrict low, const void *restrict high, void *restrict words,
                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t word = ((const uint16_t *)low)[i] | (uint32_t)((const uint16_t *)high)[i] << 16;
        memcpy((char *)words + 4 * i, &word, 4);
    }
}
