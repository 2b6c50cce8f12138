#include "kernels/kernels.h"
#include "kernels/simd_neon.h"

#define KERNEL_TABLE vb_kernels_dotprod
#define KERNEL_ISA VB_ISA_DOTPROD
#define FAST_PRODUCT_LIMIT 128

VB_INLINE vi add_products(vi total, int8x16_t a, int8x16_t b)
{
    return vdotq_s32(total, a, b);
}

VB_INLINE vi add_bytes(vi total, uint8x16_t bytes)
{
    return (vi)vdotq_u32((uint32x4_t)total, bytes, vdupq_n_u8(1));
}

#include "kernels/neon_body.h"
