/* What gemm and cdist need beyond the tiles. Part of table_body.h. */
#include "kernels/simd_math.h"

enum {
    FAR_LINES = 1024 /* bytes */
};

static void power_sums(float power, const float *a, const struct vb_row_list *rows, float *sums)
{
    size_t dim = rows->dim;
    for (size_t r = 0; r < rows->count; r++) {
        const float *b = (const float *)stored_row(rows, r);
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

/* `native` says that the CPU itself rounds to bfloat16. It takes subnormals for 0, as its pair
 * product does. */
VB_INLINE void store_blended(enum vb_real type, bool native, char *out, size_t first, size_t count,
                             vf value)
{
#if VF_LANES == 16
    if (native) { /* in assembly, since this file is compiled without BF16 */
        __m256i halves;
        __asm__("vcvtneps2bf16 %1, %0" : "=v"(halves) : "v"(value));
        _mm256_mask_storeu_epi16(out + 2 * first, first_lanes(count), halves);
        return;
    }
#endif
    (void)native;
    store_reals(type, out, first, count, value);
}

VB_INLINE void blend_column(enum vb_real type, bool native, struct vb_blend blend,
                            const float *tile, size_t rows, size_t first, size_t count, char *out)
{
    VB_UNROLL
    for (size_t r = 0; r < VB_STRIP; r++, out += blend.row_stride) {
        if (r == rows)
            break;
        vf value = vf_load(tile + r * VB_PANEL + first) * blend.alpha;
        if (blend.beta != 0)
            value = vf_fma(load_reals(type, out, first, count), vf_set(blend.beta), value);
        store_blended(type, native, out, first, count, value);
    }
}

VB_INLINE void blend_as(enum vb_real type, bool native, struct vb_blend blend, const float *tile,
                        size_t rows, size_t columns, char *out)
{
    size_t done = 0;
    for (; done + VF_LANES <= columns; done += VF_LANES)
        blend_column(type, native, blend, tile, rows, done, VF_LANES, out);
    if (done < columns)
        blend_column(type, native, blend, tile, rows, done, columns % VF_LANES, out);
}

static void blend_tile(const struct vb_blend *blend, const float *tile, size_t rows, size_t columns,
                       void *out)
{
#if VF_LANES == 16
    if (blend->type == VB_REAL_BF16 && __builtin_cpu_supports("avx512bf16")) {
        blend_as(VB_REAL_BF16, true, *blend, tile, rows, columns, out);
        return;
    }
#endif
    FOR_REAL(blend->type, blend_as, false, *blend, tile, rows, columns, out);
}

/* Lines far apart start in new pages, where the CPU's own prefetcher is late, so this fetches the
 * next. */
VB_INLINE void add_scaled_vector(enum vb_real type, const vf *factors, const char *lines,
                                 ptrdiff_t stride, size_t first, size_t count, float *sums)
{
    vf total = vf_load(sums + first);
    VB_UNROLL
    for (ptrdiff_t i = 0; i < VB_SCALED_LINES; i++) {
        if (labs(stride) >= FAR_LINES)
            __builtin_prefetch(lines + (i + VB_SCALED_LINES) * stride +
                                   first * (type == VB_REAL_F32 ? 4 : 2),
                               0, 2);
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
    FOR_REAL(type, add_scaled_lines_of, factors, lines, stride, count, sums);
}

/* A bfloat16 loads into the high half of a word. */
VB_INLINE vf load_words(enum vb_real type, bool paired, const void *line, const void *high,
                        size_t first, size_t count)
{
    vf words = load_reals(type, line, first, count);
    if (!paired)
        return words;
    return (vf)((vu)words >> 16 | (high ? (vu)load_reals(type, high, first, count) : (vu){0}));
}

VB_INLINE void pack_line_as(enum vb_real type, bool paired, const void *line, const void *high,
                            size_t count, float *to, size_t step)
{
    size_t done = 0;
    for (; done + VB_PANEL <= count; done += VB_PANEL, to += step) {
        VB_UNROLL
        for (size_t at = 0; at < VB_PANEL; at += VF_LANES)
            vf_store(to + at, load_words(type, paired, line, high, done + at, VF_LANES));
    }
    for (size_t at = 0; count % VB_PANEL && at < VB_PANEL; at += VF_LANES) {
        size_t lanes = count - done < VF_LANES ? count - done : VF_LANES;
        vf_store(to + at, lanes ? load_words(type, paired, line, high, done, lanes) : vf_set(0));
        done += lanes;
    }
}

static void pack_line(enum vb_real type, const void *line, size_t count, float *to, size_t step)
{
    FOR_REAL(type, pack_line_as, false, line, NULL, count, to, step);
}

static void pack_two_lines(const void *low, const void *high, size_t count, float *to, size_t step)
{
    pack_line_as(VB_REAL_BF16, true, low, high, count, to, step);
}
