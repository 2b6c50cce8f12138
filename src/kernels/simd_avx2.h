/* The vector layer for AVX2. simd_scalar.h documents it. */
#ifndef VB_KERNELS_SIMD_AVX2_H
#define VB_KERNELS_SIMD_AVX2_H

#include <immintrin.h>

#define VF_LANES 8
#include "kernels/simd_common.h"

VB_INLINE __m256i first_lanes(size_t count)
{
    return (__m256i)((vi){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count);
}

VB_INLINE vf vf_load_first(const void *from, size_t count)
{
    return _mm256_maskload_ps(from, first_lanes(count));
}

VB_INLINE void vf_store_first(void *to, vf value, size_t count)
{
    _mm256_maskstore_ps(to, first_lanes(count), value);
}

VB_INLINE vf vf_fma(vf a, vf b, vf c)
{
    return _mm256_fmadd_ps(a, b, c);
}

VB_INLINE vf vf_min(vf a, vf b)
{
    return _mm256_min_ps(a, b);
}

VB_INLINE vf vf_max(vf a, vf b)
{
    return _mm256_max_ps(a, b);
}

VB_INLINE float vf_sum(vf value)
{
    __m128 four = _mm256_castps256_ps128(value) + _mm256_extractf128_ps(value, 1);
    __m128 two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
}

VB_INLINE float vf_largest(vf value)
{
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(value), _mm256_extractf128_ps(value, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return two[0] > two[1] ? two[0] : two[1];
}

VB_INLINE unsigned vf_not_above(vf a, vf b)
{
    return (unsigned)_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_NGT_UQ));
}

VB_INLINE void vf_zip(vf a, vf b, vf *low, vf *high)
{
    __m256 first = _mm256_unpacklo_ps(a, b), second = _mm256_unpackhi_ps(a, b);
    *low = _mm256_permute2f128_ps(first, second, 0x20);
    *high = _mm256_permute2f128_ps(first, second, 0x31);
}

VB_INLINE vi vi_load_u16(const void *from)
{
    return (vi)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
}

VB_INLINE __m128i narrow_to_u16(vi value)
{
    return _mm_packus_epi32(_mm256_castsi256_si128((__m256i)value),
                            _mm256_extracti128_si256((__m256i)value, 1));
}

VB_INLINE void vi_store_u16(void *to, vi value)
{
    _mm_storeu_si128(to, narrow_to_u16(value));
}

VB_INLINE void vi_store_u8(void *to, vi value)
{
    __m128i halves = narrow_to_u16(value), bytes = _mm_packus_epi16(halves, halves);
    memcpy(to, &bytes, VF_LANES);
}

VB_INLINE vf vf_load_f16(const void *from)
{
    return _mm256_cvtph_ps(_mm_loadu_si128(from));
}

VB_INLINE void vf_store_f16(void *to, vf value)
{
    _mm_storeu_si128(to, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

VB_INLINE vf vf_pack_f16(vf low, vf high)
{
    return (vf)_mm256_set_m128i(_mm256_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT),
                                _mm256_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT));
}

VB_INLINE vd vd_load_f32(const void *from)
{
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
}

/* AVX2 masks only whole lanes, so the last bytes go one at a time. */
VB_INLINE vf vf_load_bytes(const void *from, size_t size)
{
    uint32_t rest = 0;
    for (size_t i = 0; i < size % 4; i++)
        rest |= (uint32_t)((const uint8_t *)from)[size / 4 * 4 + i] << 8 * i;
    vi last = (vi)first_lanes(size / 4 + 1) & ~(vi)first_lanes(size / 4);
    return (vf)((vi)vf_load_first(from, size / 4) | (last & (int32_t)rest));
}

VB_INLINE void vf_store_bytes(void *to, vf value, size_t size)
{
    vf_store_first(to, value, size / 4);
    for (size_t i = 0; i < size % 4; i++)
        ((uint8_t *)to)[size / 4 * 4 + i] = (uint8_t)(((vu)value)[size / 4] >> 8 * i);
}

VB_INLINE void vf_stream(void *to, vf value)
{
    _mm256_stream_ps(to, value);
}

VB_INLINE void vf_stream_end(void)
{
    _mm_sfence();
}

#endif
