#include "kernels/kernels.h"
#include "kernels/simd_neon.h"

#define KERNEL_TABLE vb_kernels_neon
#define KERNEL_ISA VB_ISA_NEON

/* A pair of products is added in 16 bits, and 2 * 128 * 127 just fits. */
#define FAST_PRODUCT_LIMIT 127

VB_INLINE vi add_products(vi total, int8x16_t a, int8x16_t b)
{
    int16x8_t low = vmull_s8(vget_low_s8(a), vget_low_s8(b));
    return vpadalq_s16(total, vpaddq_s16(low, vmull_high_s8(a, b)));
}

VB_INLINE vi add_bytes(vi total, uint8x16_t bytes)
{
    return (vi)vpadalq_u16((uint32x4_t)total, vpaddlq_u8(bytes));
}

#include "kernels/neon_body.h"
