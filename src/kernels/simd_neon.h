/* The vector layer for 64-bit Arm. simd_scalar.h documents it. */
#ifndef VB_KERNELS_SIMD_NEON_H
#define VB_KERNELS_SIMD_NEON_H

#include <arm_neon.h>

#define VF_LANES 4
#include "kernels/simd_common.h"

/* NEON has no masks, so a short vector moves in pieces of 8, 4, 2 and 1 bytes. */
VB_INLINE vf vf_load_bytes(const void *from, size_t size)
{
    if (size == sizeof(vf))
        return vf_load(from);
    uint64_t whole = 0, rest = 0;
    if (size & 8)
        memcpy(&whole, from, 8);
    VB_UNROLL
    for (size_t piece = 1; piece < 8; piece *= 2) {
        uint64_t bits = 0;
        if (size & piece) {
            memcpy(&bits, (const char *)from + (size & -(2 * piece)), piece);
            rest = rest << 8 * piece | bits;
        }
    }
    return (vf)(size & 8 ? (uint64x2_t){whole, rest} : (uint64x2_t){rest, 0});
}

VB_INLINE void vf_store_bytes(void *to, vf value, size_t size)
{
    uint64x2_t left = (uint64x2_t)value;
    VB_UNROLL
    for (size_t piece = sizeof(vf); piece; piece /= 2)
        if (size & piece) {
            memcpy((char *)to + (size & -(2 * piece)), &left, piece);
            left[0] = piece >= 8 ? left[1] : left[0] >> 8 * piece;
        }
}

VB_INLINE vf vf_load_first(const void *from, size_t count)
{
    return vf_load_bytes(from, count * sizeof(float));
}

VB_INLINE void vf_store_first(void *to, vf value, size_t count)
{
    vf_store_bytes(to, value, count * sizeof(float));
}

VB_INLINE vf vf_fma(vf a, vf b, vf c)
{
    return vfmaq_f32(c, a, b);
}

/* Neither FMIN nor FMINNM gives `b` whichever side is NaN. */
VB_INLINE vf vf_min(vf a, vf b)
{
    return vbslq_f32(vcltq_f32(a, b), a, b);
}

VB_INLINE vf vf_max(vf a, vf b)
{
    return vbslq_f32(vcgtq_f32(a, b), a, b);
}

VB_INLINE float vf_sum(vf value)
{
    return vaddvq_f32(value);
}

VB_INLINE float vf_largest(vf value)
{
    return vmaxvq_f32(value);
}

VB_INLINE unsigned vf_not_above(vf a, vf b)
{
    return vaddvq_u32(vbicq_u32((uint32x4_t){1, 2, 4, 8}, vcgtq_f32(a, b)));
}

VB_INLINE void vf_zip(vf a, vf b, vf *low, vf *high)
{
    *low = vzip1q_f32(a, b);
    *high = vzip2q_f32(a, b);
}

VB_INLINE vi vi_load_u16(const void *from)
{
    return (vi)vmovl_u16((uint16x4_t)vld1_u8(from));
}

VB_INLINE void vi_store_u16(void *to, vi value)
{
    vst1_u8(to, (uint8x8_t)vmovn_s32(value));
}

VB_INLINE void vi_store_u8(void *to, vi value)
{
    uint8x8_t bytes = vqtbl1_u8((uint8x16_t)value, (uint8x8_t){0, 4, 8, 12});
    memcpy(to, &bytes, VF_LANES);
}

VB_INLINE vf vf_load_f16(const void *from)
{
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from)));
}

VB_INLINE void vf_store_f16(void *to, vf value)
{
    vst1_u8(to, vreinterpret_u8_f16(vcvt_f16_f32(value)));
}

VB_INLINE vf vf_pack_f16(vf low, vf high)
{
    return vreinterpretq_f32_f16(vcvt_high_f16_f32(vcvt_f16_f32(low), high));
}

VB_INLINE vd vd_load_f32(const void *from)
{
    return vcvt_f64_f32((float32x2_t)vld1_u8(from));
}

/* Arm's cores notice a run of whole-line stores, and stream it by themselves. */
VB_INLINE void vf_stream(void *to, vf value)
{
    vf_store(to, value);
}

VB_INLINE void vf_stream_end(void)
{
}

#endif
