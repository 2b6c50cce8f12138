/* The vector layer for AVX-512. simd_scalar.h documents it. */
#ifndef VB_KERNELS_SIMD_AVX512_H
#define VB_KERNELS_SIMD_AVX512_H

#include <immintrin.h>

#define VF_LANES 16
#include "kernels/simd_common.h"

VB_INLINE __mmask16 first_lanes(size_t count)
{
    return (__mmask16)((1U << count) - 1);
}

VB_INLINE vf vf_load_first(const void *from, size_t count)
{
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}

VB_INLINE void vf_store_first(void *to, vf value, size_t count)
{
    _mm512_mask_storeu_ps(to, first_lanes(count), value);
}

VB_INLINE vf vf_fma(vf a, vf b, vf c)
{
    return _mm512_fmadd_ps(a, b, c);
}

VB_INLINE vf vf_min(vf a, vf b)
{
    return _mm512_min_ps(a, b);
}

VB_INLINE vf vf_max(vf a, vf b)
{
    return _mm512_max_ps(a, b);
}

VB_INLINE float vf_sum(vf value)
{
    return _mm512_reduce_add_ps(value);
}

VB_INLINE float vf_largest(vf value)
{
    return _mm512_reduce_max_ps(value);
}

VB_INLINE unsigned vf_not_above(vf a, vf b)
{
    return _mm512_cmp_ps_mask(a, b, _CMP_NGT_UQ);
}

VB_INLINE void vf_zip(vf a, vf b, vf *low, vf *high)
{
    const vi order = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    *low = _mm512_permutex2var_ps(a, (__m512i)order, b);
    *high = _mm512_permutex2var_ps(a, (__m512i)(order + 8), b);
}

VB_INLINE vi vi_load_u16(const void *from)
{
    return (vi)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
}

VB_INLINE void vi_store_u16(void *to, vi value)
{
    _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((__m512i)value));
}

VB_INLINE void vi_store_u8(void *to, vi value)
{
    _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)value));
}

VB_INLINE vf vf_load_f16(const void *from)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256(from));
}

VB_INLINE void vf_store_f16(void *to, vf value)
{
    _mm256_storeu_si256(to, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

VB_INLINE vf vf_pack_f16(vf low, vf high)
{
    return (vf)_mm512_inserti64x4(
        _mm512_castsi256_si512(_mm512_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT)),
        _mm512_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT), 1);
}

VB_INLINE vd vd_load_f32(const void *from)
{
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
}

VB_INLINE vf vf_load_bytes(const void *from, size_t size)
{
    return (vf)_mm512_maskz_loadu_epi8(_bzhi_u64(UINT64_MAX, (unsigned)size), from);
}

VB_INLINE void vf_store_bytes(void *to, vf value, size_t size)
{
    _mm512_mask_storeu_epi8(to, _bzhi_u64(UINT64_MAX, (unsigned)size), (__m512i)value);
}

VB_INLINE void vf_stream(void *to, vf value)
{
    _mm512_stream_ps(to, value);
}

VB_INLINE void vf_stream_end(void)
{
    _mm_sfence();
}

#endif
