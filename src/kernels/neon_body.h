/* The steps that table_body.h asks for, on Arm. neon.c and neon_dotprod.c each define
 * add_products() and add_bytes(), which add up the four bytes of each lane, and include this. */

#define TILE_VECTORS 4

VB_INLINE int32_t code_start(int sum, int32_t code_total)
{
    (void)sum, (void)code_total; /* Arm multiplies signed by signed, so code_step removes the 128 */
    return 0;
}

VB_INLINE vi code_step(int sum, vi total, vi strip, vi panel)
{
    uint8x16_t a = (uint8x16_t)strip, b = (uint8x16_t)panel;
    if (sum == VB_CODE_MINIMUM)
        return add_bytes(total, vminq_u8(a, b));
    if (sum == VB_CODE_DIFFERING_BITS)
        return add_bytes(total, vcntq_u8(a ^ b));
    return add_products(total, (int8x16_t)a, (int8x16_t)(b ^ 128));
}

VB_INLINE vi look_up(const uint8_t *table, vi indexes)
{
    return (vi)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)indexes);
}

VB_INLINE vi small_step(bool product, vi total, vi query, vi values)
{
    int8x16_t a = (int8x16_t)query, b = (int8x16_t)values;
    return product ? add_products(total, a, b) : add_products(total, a - b, a - b);
}

#include "kernels/table_body.h"
