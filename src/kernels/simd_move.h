/* Moving data, over the vector layer. Include an instruction set's simd_*.h first. */
#ifndef VB_KERNELS_SIMD_MOVE_H
#define VB_KERNELS_SIMD_MOVE_H

#include "kernels/kernels.h"

VB_INLINE vf load_half(const void *from, bool bfloat)
{
    return bfloat ? (vf)((vu)vi_load_u16(from) << 16) : vf_load_f16(from);
}

VB_INLINE void store_half(void *to, vf value, bool bfloat)
{
    if (bfloat)
        vi_store_u16(to, vf_round_to_bf16(value));
    else
        vf_store_f16(to, value);
}

VB_INLINE void store_reals(enum vb_real type, void *array, size_t first, size_t count, vf value)
{
    void *to = (char *)array + first * (type == VB_REAL_F32 ? 4 : 2);
    if (type == VB_REAL_F32 && count == VF_LANES) {
        vf_store(to, value);
    } else if (type == VB_REAL_F32) {
        vf_store_first(to, value, count);
    } else if (count == VF_LANES) {
        store_half(to, value, type == VB_REAL_BF16);
    } else {
#if VF_LANES == 16 /* a whole vector, half filled, would pass slowly through memory */
        __m256i halves;
        store_half(&halves, value, type == VB_REAL_BF16);
        _mm256_mask_storeu_epi16(to, first_lanes(count), halves);
#else
        vf halves = {0};
        store_half(&halves, value, type == VB_REAL_BF16);
        vf_store_bytes(to, halves, 2 * count);
#endif
    }
}

/* Zipping the first half with the second, log2(lanes) times, transposes a square. */
VB_INLINE void transpose_square(vf *square)
{
    VB_UNROLL
    for (int round = 1; round < VF_LANES; round *= 2) {
        vf zipped[VF_LANES];
        VB_UNROLL
        for (size_t i = 0; i < VF_LANES / 2; i++)
            vf_zip(square[i], square[i + VF_LANES / 2], &zipped[2 * i], &zipped[2 * i + 1]);
        VB_UNROLL
        for (size_t i = 0; i < VF_LANES; i++)
            square[i] = zipped[i];
    }
}

#endif
