/* The vector layer in portable C, which also documents it for the other instruction sets. */
#ifndef VB_KERNELS_SIMD_SCALAR_H
#define VB_KERNELS_SIMD_SCALAR_H

#define VF_LANES 4
#include "kernels/simd_common.h"

/* The first `count` lanes, up to VF_LANES; the others load as zero and are not stored. */
VB_INLINE vf vf_load_first(const void *from, size_t count)
{
    vf value = {0};
    memcpy(&value, from, count * sizeof(float));
    return value;
}

VB_INLINE void vf_store_first(void *to, vf value, size_t count)
{
    memcpy(to, &value, count * sizeof(float));
}

/* a * b + c, fused where the instruction set can. */
VB_INLINE vf vf_fma(vf a, vf b, vf c)
{
    return a * b + c;
}

/* As on x86, these two give `b` if either is NaN. */
VB_INLINE vf vf_min(vf a, vf b)
{
    return vf_select(a < b, a, b);
}

VB_INLINE vf vf_max(vf a, vf b)
{
    return vf_select(a > b, a, b);
}

VB_INLINE float vf_sum(vf value)
{
    return (value[0] + value[2]) + (value[1] + value[3]);
}

VB_INLINE float vf_largest(vf value)
{
    vf pairs = vf_max(value, (vf){value[2], value[3], value[0], value[1]});
    return pairs[0] > pairs[1] ? pairs[0] : pairs[1];
}

/* A bit for each lane of `a` that is not above `b`'s; NaN sets it. */
VB_INLINE unsigned vf_not_above(vf a, vf b)
{
    vi bits = ~(a > b) & (vi){1, 2, 4, 8};
    return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
}

/* a0 b0 a1 b1 ... from the low halves, and from the high halves. */
VB_INLINE void vf_zip(vf a, vf b, vf *low, vf *high)
{
    *low = (vf){a[0], b[0], a[1], b[1]};
    *high = (vf){a[2], b[2], a[3], b[3]};
}

VB_INLINE vi vi_load_u16(const void *from)
{
    uint16_t halves[VF_LANES];
    memcpy(halves, from, sizeof halves);
    return (vi){halves[0], halves[1], halves[2], halves[3]};
}

/* These two store lanes that already fit the narrower unsigned type. */
VB_INLINE void vi_store_u16(void *to, vi value)
{
    uint16_t halves[VF_LANES] = {value[0], value[1], value[2], value[3]};
    memcpy(to, halves, sizeof halves);
}

VB_INLINE void vi_store_u8(void *to, vi value)
{
    uint8_t bytes[VF_LANES] = {value[0], value[1], value[2], value[3]};
    memcpy(to, bytes, sizeof bytes);
}

VB_INLINE vf vf_load_f16(const void *from)
{
    vu half = (vu)vi_load_u16(from), magnitude = half & 0x7fff;
    vf value = vf_select((vi)magnitude < 0x400, vf_from_int((vi)magnitude) * 0x1p-24F,
                         (vf)((magnitude << 13) + (112 << 23)));
    vu infinite = (vu)((vi)magnitude >= 0x7c00) & 0x7f800000;
    return (vf)((vu)value | infinite | (half & 0x8000) << 16);
}

VB_INLINE void vf_store_f16(void *to, vf value)
{
    vf magnitude = vf_abs(value);
    vu bits = (vu)magnitude;
    vu normal = (bits - (112 << 23) + 0xfff + ((bits >> 13) & 1)) >> 13;
    /* Floats near 0.5 are 2^-24 apart, as subnormal halves are, so the addition rounds. */
    vu subnormal = (vu)(magnitude + 0.5F) - (vu)vf_set(0.5F);
    vf half = vf_select(magnitude < 0x1p-14F, (vf)subnormal, (vf)normal);
    half = vf_select(magnitude >= 65520.0F, (vf)vi_set(0x7c00), half);
    half = vf_select((vi)bits > 0x7f800000, (vf)vi_set(0x7e00), half);
    vi_store_u16(to, (vi)((vu)half | (((vu)value >> 16) & 0x8000)));
}

/* Both vectors as float16, in one. */
VB_INLINE vf vf_pack_f16(vf low, vf high)
{
    uint16_t halves[2 * VF_LANES];
    vf_store_f16(halves, low);
    vf_store_f16(halves + VF_LANES, high);
    return vf_load(halves);
}

VB_INLINE vd vd_load_f32(const void *from)
{
    float pair[VD_LANES];
    memcpy(pair, from, sizeof pair);
    return (vd){pair[0], pair[1]};
}

/* The first `size` bytes, up to a whole vector; the others load as zero and are not stored. */
VB_INLINE vf vf_load_bytes(const void *from, size_t size)
{
    vf value = {0};
    memcpy(&value, from, size);
    return value;
}

VB_INLINE void vf_store_bytes(void *to, vf value, size_t size)
{
    memcpy(to, &value, size);
}

/* A store that passes the caches by, where it can. `to` is aligned to a vector. Other threads see
 * it after vf_stream_end. */
VB_INLINE void vf_stream(void *to, vf value)
{
    vf_store(to, value);
}

VB_INLINE void vf_stream_end(void)
{
}

#endif
