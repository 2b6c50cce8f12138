/* Exponentials and logarithms over the vector layer, good to a few units in the last place.
 * Include an instruction set's simd_*.h first. */
#ifndef VB_KERNELS_SIMD_MATH_H
#define VB_KERNELS_SIMD_MATH_H

#include <float.h>
#include <math.h>

/* 2^f for |f| <= 1/2. `rough`, here and below, is for 16-bit results: it is good to 2^-14. */
VB_INLINE vf vf_small_exp2(vf f, bool rough)
{
    vf p = vf_fma(vf_set(9.5828500e-3F), f, vf_set(5.5906424e-2F));
    if (rough)
        return vf_fma(vf_fma(vf_fma(p, f, vf_set(2.4024099e-1F)), f, vf_set(6.9312419e-1F)), f,
                      vf_set(1));
    p = vf_fma(vf_set(1.5403530e-4F), f, vf_set(1.3400432e-3F));
    p = vf_fma(p, f, vf_set(9.6181291e-3F));
    p = vf_fma(p, f, vf_set(5.5503272e-2F));
    p = vf_fma(p, f, vf_set(2.4022651e-1F));
    p = vf_fma(p, f, vf_set(6.9314721e-1F));
    return vf_fma(p, f, vf_set(1));
}

/* Overflows to infinity, may give 0 below 2^-126, and keeps NaN. */
VB_INLINE vf vf_exp2_as(vf x, bool rough)
{
#if VF_LANES == 16
    vf f = _mm512_reduce_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); /* 0 for infinity */
    return _mm512_scalef_ps(vf_small_exp2(f, rough), x - f);
#else
    x = vf_min(vf_set(128), vf_max(vf_set(-127), x));
    vf shifted = x + 0x1.8p23F; /* rounds x to a whole number, held in the low bits */
    return vf_small_exp2(x - (shifted - 0x1.8p23F), rough) * (vf)(((vu)shifted + 127) << 23);
#endif
}

VB_INLINE vf vf_exp2(vf x)
{
    return vf_exp2_as(x, false);
}

VB_INLINE vf vf_divide(vf a, vf b, bool rough)
{
#if VF_LANES == 16
    if (rough)
        return a * _mm512_rcp14_ps(b);
#endif
    (void)rough;
    return a / b;
}

/* For x >= 0. Subnormals count as 0, which gives minus infinity; infinity and NaN pass through. */
VB_INLINE vf vf_log2(vf x)
{
    vi exponent = (vi)((vu)x - (vu)vf_set((float)M_SQRT1_2)) >> 23;
    vf m = (vf)((vu)x - ((vu)exponent << 23)); /* in [sqrt(1/2), sqrt(2)) */
    vf s = (m - 1) / (m + 1), square = s * s;  /* ln m = 2 atanh s */
    vf p = vf_fma(vf_set((float)(2 / M_LN2 / 9)), square, vf_set((float)(2 / M_LN2 / 7)));
    p = vf_fma(p, square, vf_set((float)(2 / M_LN2 / 5)));
    p = vf_fma(p, square, vf_set((float)(2 / M_LN2 / 3)));
    p = vf_fma(p, square, vf_set((float)(2 / M_LN2)));
    vf result = vf_select(x < FLT_MIN, vf_set(-INFINITY), vf_fma(p, s, vf_from_int(exponent)));
    return vf_select(x < INFINITY, result, x);
}

/* For x >= 0 and power > 0. */
VB_INLINE vf vf_pow(vf x, float power)
{
    return vf_exp2(vf_log2(x) * power);
}

VB_INLINE vf vf_exp(vf x, bool rough)
{
    return vf_exp2_as(x * (float)M_LOG2E, rough);
}

/* For |x| <= 1/3. */
VB_INLINE vf vf_small_atanh(vf x, bool rough)
{
    vf square = x * x, p = vf_set(rough ? 0.2160F : 1.0F / 11 + 1.0F / 13 / 9);
    VB_UNROLL
    for (int power = rough ? 3 : 9; power > 1; power -= 2)
        p = vf_fma(p, square, vf_set(1.0F / (float)power));
    return vf_fma(p * square, x, x);
}

/* With a = (1 + |x|) 2^-e about as large as b = 1 - |x|,
 * atanh |x| = e ln 2 / 2 + atanh((a - b) / (a + b)), and that ratio is below 1/5. */
VB_INLINE vf vf_atanh(vf x, bool rough)
{
    vf size = vf_abs(x), a = 1 + size, b = 1 - size;
    vu scale = ((vu)a - (vu)b + (1 << 22)) & 0xff800000; /* e, in the exponent's place */
    a = (vf)((vu)a - scale);
    vf ratio = vf_select(scale == 0, size, vf_divide(a - b, a + b, rough));
    vf y = vf_fma(vf_from_int((vi)scale), vf_set((float)(M_LN2 / 2 * 0x1p-23)),
                  vf_small_atanh(ratio, rough));
    y = vf_select(b > 0, y, vf_select(b == 0, vf_set(INFINITY), vf_set(NAN)));
    return (vf)((vi)y | ((vi)x & INT32_MIN));
}

typedef uint64_t vq __attribute__((vector_size(4 * VF_LANES)));

/* `mask` is the result of comparing doubles, cast. */
VB_INLINE vd vd_select(vq mask, vd yes, vd no)
{
    return (vd)((mask & (vq)yes) | (~mask & (vq)no));
}

/* Infinite above 709.4, 0 below -708.7, and keeps NaN. */
VB_INLINE vd vd_exp(vd x)
{
    const double ln2_high = 0x1.62e42feep-1, ln2_low = 0x1.a39ef35793c76p-33;
    x = vd_select((vq)(x > 710), 710 - (vd){0}, vd_select((vq)(x < -709), -709 - (vd){0}, x));
    vd shifted = x * M_LOG2E + 0x1.8p52, whole = shifted - 0x1.8p52;
    vd rest = (x - whole * ln2_high) - whole * ln2_low, p = {0};
    double factorial = 6227020800; /* 13! */
    VB_UNROLL
    for (int power = 13; power > 0; factorial /= power--)
        p = (p + 1 / factorial) * rest;
    return (p + 1) * (vd)(((vq)shifted + 1023) << 52);
}

/* With (1 + |x|) / (1 - |x|) = m 2^e, atanh |x| = e ln 2 / 2 + atanh((m - 1) / (m + 1)). */
VB_INLINE vd vd_atanh(vd x)
{
    const vd zero = {0};
    vd size = (vd)((vq)x & INT64_MAX), ratio = (1 + size) / (1 - size);
    vq exponent = ((vq)ratio - (vq)(M_SQRT1_2 + zero)) >> 52;
    vd m = (vd)((vq)ratio - (exponent << 52)), p = zero;
    vd s = vd_select((vq)(exponent == 0), size, (m - 1) / (m + 1));
    VB_UNROLL
    for (int power = 21; power > 0; power -= 2)
        p = p * (s * s) + 1.0 / power;
    vd result = ((vd)(exponent | (vq)(0x1p52 + zero)) - 0x1p52) * (M_LN2 / 2) + p * s;
    result = vd_select((vq)(size < 1), result, vd_select((vq)(size == 1), ratio, NAN + zero));
    return (vd)((vq)result | ((vq)x ^ (vq)size));
}

#endif
