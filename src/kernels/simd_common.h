/* The part of the vector layer that every instruction set shares. `vf`, `vi` and `vd` are GNU
 * vectors of float, int32_t and double, so the arithmetic operators work on them. Include
 * an instruction set's simd_*.h, not this. */
#ifndef VB_KERNELS_SIMD_COMMON_H
#define VB_KERNELS_SIMD_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define VB_INLINE static inline __attribute__((always_inline))
#define VB_UNROLL _Pragma("GCC unroll 32")

/* VB_CODE_DIFFERING_BITS with AVX-512's VPOPCNTD, which the first CPUs with VNNI lack. */
#define CODE_POPCOUNT (-1)

#define VD_LANES (VF_LANES / 2)

typedef float vf __attribute__((vector_size(4 * VF_LANES)));
typedef int32_t vi __attribute__((vector_size(4 * VF_LANES)));
typedef uint32_t vu __attribute__((vector_size(4 * VF_LANES)));
typedef double vd __attribute__((vector_size(4 * VF_LANES)));

VB_INLINE vf vf_load(const void *from)
{
    vf value;
    memcpy(&value, from, sizeof value);
    return value;
}

VB_INLINE void vf_store(void *to, vf value)
{
    memcpy(to, &value, sizeof value);
}

VB_INLINE vf vf_set(float value)
{
    return value - (vf){0};
}

VB_INLINE vi vi_set(int32_t value)
{
    return value + (vi){0};
}

VB_INLINE vf vf_abs(vf value)
{
    return (vf)((vi)value & INT32_MAX);
}

VB_INLINE vf vf_from_int(vi value)
{
    return __builtin_convertvector(value, vf);
}

VB_INLINE vi vi_low_nibbles(vi bytes)
{
    return bytes & 0x0f0f0f0f;
}

/* Each lane from `yes` where `mask`, the result of a comparison, is set. */
VB_INLINE vf vf_select(vi mask, vf yes, vf no)
{
    return (vf)((mask & (vi)yes) | (~mask & (vi)no));
}

/* Rounded to nearest even, in the low half of each lane. NaN stays NaN. */
VB_INLINE vi vf_round_to_bf16(vf value)
{
    vu bits = (vu)value, rounded = bits + 0x7fff + ((bits >> 16) & 1);
    vi is_nan = (vi)vf_abs(value) > 0x7f800000;
    return (vi)((vu)vf_select(is_nan, (vf)(bits | 0x400000), (vf)rounded) >> 16);
}

#endif
