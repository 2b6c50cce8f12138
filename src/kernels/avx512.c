#include "kernels/kernels.h"
#include "kernels/simd_avx512.h"

#define KERNEL_TABLE vb_kernels_avx512
#define KERNEL_ISA VB_ISA_AVX512
#define FAST_PRODUCT_LIMIT 128
#define TILE_VECTORS 4

/* The panel's codes are 128 too high. */
VB_INLINE int32_t code_start(int sum, int32_t code_total)
{
    return sum == VB_CODE_PRODUCT || sum == VB_CODE_FAST_PRODUCT ? -128 * code_total : 0;
}

VB_INLINE vi look_up(const uint8_t *table, vi indexes)
{
    return (vi)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128((const void *)table)),
                                   (__m512i)indexes);
}

VB_INLINE __m512i bits_per_byte(__m512i bytes)
{
    static const uint8_t counts[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    return (__m512i)(look_up(counts, vi_low_nibbles((vi)bytes)) +
                     look_up(counts, vi_low_nibbles((vi)bytes >> 4)));
}

/* In assembly because GCC 12 copies the accumulator around each use of the intrinsic. */
VB_INLINE vi add_products(vi total, __m512i unsigned_bytes, __m512i signed_bytes)
{
    __asm__("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(unsigned_bytes), "v"(signed_bytes));
    return total;
}

VB_INLINE vi code_step(int sum, vi total, vi strip, vi panel)
{
    __m512i a = (__m512i)strip, b = (__m512i)panel;
    if (sum == CODE_POPCOUNT) {
        vi bits = strip ^ panel;
        __asm__("vpopcntd %1, %1; vpaddd %1, %0, %0" : "+v"(total), "+v"(bits));
        return total;
    }
    if (sum == VB_CODE_MINIMUM)
        return add_products(total, _mm512_min_epu8(a, b), _mm512_set1_epi8(1));
    if (sum == VB_CODE_DIFFERING_BITS)
        return add_products(total, bits_per_byte(a ^ b), _mm512_set1_epi8(1));
    return add_products(total, b, a);
}

VB_INLINE vi small_step(bool product, vi total, vi query, vi values)
{
    vi gap = (vi)_mm512_abs_epi8(_mm512_sub_epi8((__m512i)values, (__m512i)query));
    return code_step(VB_CODE_FAST_PRODUCT, total, product ? query : gap, product ? values : gap);
}

#include "kernels/table_body.h"
