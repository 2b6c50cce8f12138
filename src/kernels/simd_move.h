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

/* Calls an inline function with the type as a constant first argument. */
#define FOR_REAL(type, function, ...)                             \
    ((type) == VB_REAL_F32   ? function(VB_REAL_F32, __VA_ARGS__) \
     : (type) == VB_REAL_F16 ? function(VB_REAL_F16, __VA_ARGS__) \
                             : function(VB_REAL_BF16, __VA_ARGS__))

VB_INLINE size_t real_size(enum vb_real type)
{
    return type == VB_REAL_F32 ? 4 : 2;
}

/* `count` elements from element `first` on; the other lanes are zero. */
VB_INLINE vf load_reals(enum vb_real type, const void *array, size_t first, size_t count)
{
    const char *from = (const char *)array + first * real_size(type);
    if (type == VB_REAL_F32)
        return count == VF_LANES ? vf_load(from) : vf_load_first(from, count);
    if (count == VF_LANES)
        return load_half(from, type == VB_REAL_BF16);
    vf halves = vf_load_bytes(from, 2 * count);
    return load_half(&halves, type == VB_REAL_BF16);
}

VB_INLINE void store_reals(enum vb_real type, void *array, size_t first, size_t count, vf value)
{
    void *to = (char *)array + first * real_size(type);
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

/* Shuffles `count` vectors as a pack of cards: the first half is zipped with the second. */
VB_INLINE void riffle(vf *vectors, size_t count)
{
    vf zipped[VF_LANES];
    VB_UNROLL
    for (size_t i = 0; i < count / 2; i++)
        vf_zip(vectors[i], vectors[i + count / 2], &zipped[2 * i], &zipped[2 * i + 1]);
    VB_UNROLL
    for (size_t i = 0; i < count; i++)
        vectors[i] = zipped[i];
}

VB_INLINE void transpose_square(vf *square)
{
    VB_UNROLL
    for (int round = 1; round < VF_LANES; round *= 2)
        riffle(square, VF_LANES);
}

#endif
