#include "kernels/kernels.h"
#include "kernels/simd_avx2.h"

#define KERNEL_TABLE vb_kernels_avx2
#define KERNEL_ISA VB_ISA_AVX2
#define TILE_VECTORS 2

/* VPMADDUBSW saturates a pair of products at 16 bits, and 2 * 255 * 64 just fits. */
#define FAST_PRODUCT_LIMIT 64

VB_INLINE int32_t code_start(int sum, int32_t code_total)
{
    return sum == VB_CODE_FAST_PRODUCT ? -128 * code_total : 0;
}

VB_INLINE __m256i bits_per_byte(__m256i bytes)
{
    const __m256i counts =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const __m256i low = _mm256_set1_epi8(15);
    return _mm256_add_epi8(_mm256_shuffle_epi8(counts, bytes & low),
                           _mm256_shuffle_epi8(counts, _mm256_srli_epi16(bytes, 4) & low));
}

VB_INLINE vi code_step(int sum, vi total, vi strip, vi panel)
{
    __m256i a = (__m256i)strip, b = (__m256i)panel, pairs;
    if (sum == VB_CODE_FAST_PRODUCT) {
        pairs = _mm256_maddubs_epi16(b, a);
    } else if (sum == VB_CODE_PRODUCT) {
        b ^= _mm256_set1_epi8(-128);
        pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(b), _mm256_sign_epi8(a, b));
    } else {
        __m256i bytes = sum == VB_CODE_MINIMUM ? _mm256_min_epu8(a, b) : bits_per_byte(a ^ b);
        pairs = _mm256_maddubs_epi16(bytes, _mm256_set1_epi8(1));
    }
    total += (vi)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
    __asm__ volatile("" : "+x"(total)); /* or GCC makes all the products first, and spills them */
    return total;
}

#include "kernels/table_body.h"
