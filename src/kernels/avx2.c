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

VB_INLINE vi look_up(const uint8_t *table, vi indexes)
{
    return (vi)_mm256_shuffle_epi8(
        _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)), (__m256i)indexes);
}

VB_INLINE __m256i bits_per_byte(__m256i bytes)
{
    static const uint8_t counts[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    return (__m256i)(look_up(counts, vi_low_nibbles((vi)bytes)) +
                     look_up(counts, vi_low_nibbles((vi)bytes >> 4)));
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

VB_INLINE vi small_step(bool product, vi total, vi query, vi values)
{
    vi gap = (vi)_mm256_abs_epi8(_mm256_sub_epi8((__m256i)values, (__m256i)query));
    return code_step(VB_CODE_FAST_PRODUCT, total, product ? query : gap, product ? values : gap);
}

#include "kernels/table_body.h"
