/* Exponentials and logarithms over the vector layer, good to a few units in the last place.
 * Include an instruction set's simd_*.h first. */
#ifndef VB_KERNELS_SIMD_MATH_H
#define VB_KERNELS_SIMD_MATH_H

#include <float.h>
#include <math.h>

/* Overflows to infinity, gives 0 below 2^-126, and keeps NaN. */
VB_INLINE vf vf_exp2(vf x)
{
    x = vf_min(vf_set(128), vf_max(vf_set(-127), x));
    vf shifted = x + 0x1.8p23F; /* rounds x to a whole number, held in the low bits */
    vf f = x - (shifted - 0x1.8p23F);
    vf p = vf_fma(vf_set(1.5403530e-4F), f, vf_set(1.3400432e-3F));
    p = vf_fma(p, f, vf_set(9.6181291e-3F));
    p = vf_fma(p, f, vf_set(5.5503272e-2F));
    p = vf_fma(p, f, vf_set(2.4022651e-1F));
    p = vf_fma(p, f, vf_set(6.9314721e-1F));
    return vf_fma(p, f, vf_set(1)) * (vf)(((vu)shifted + 127) << 23);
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

#endif
