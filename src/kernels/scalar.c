#include "kernels/kernels.h"
#include "kernels/simd_scalar.h"

#define KERNEL_TABLE vb_kernels_scalar
#define KERNEL_ISA VB_ISA_SCALAR
#define FAST_PRODUCT_LIMIT 128
#define TILE_VECTORS 2

typedef int16_t vs __attribute__((vector_size(sizeof(vi))));
typedef uint16_t vus __attribute__((vector_size(sizeof(vi))));
typedef uint8_t vb __attribute__((vector_size(sizeof(vi))));

VB_INLINE int32_t code_start(int sum, int32_t code_total)
{
    (void)sum, (void)code_total;
    return 0;
}

VB_INLINE vi add_halves(vs halves)
{
    return ((vi)((vu)halves << 16) >> 16) + ((vi)halves >> 16);
}

VB_INLINE vi add_bytes(vu bytes)
{
    return add_halves((vs)(((vus)bytes & 255) + ((vus)bytes >> 8)));
}

VB_INLINE vi code_step(int sum, vi total, vi strip, vi panel)
{
    if (sum == VB_CODE_DIFFERING_BITS) {
        vu bits = (vu)(strip ^ panel);
        bits -= (bits >> 1) & 0x55555555;
        bits = (bits & 0x33333333) + ((bits >> 2) & 0x33333333);
        return total + add_bytes((bits + (bits >> 4)) & 0x0f0f0f0f);
    }
    if (sum == VB_CODE_MINIMUM)
        return total + add_bytes((vu)vf_select((vi)((vb)strip < (vb)panel), (vf)strip, (vf)panel));
    vs a = (vs)strip, b = (vs)((vb)panel ^ 128);
    vs low = ((vs)((vus)a << 8) >> 8) * ((vs)((vus)b << 8) >> 8);
    return total + add_halves(low) + add_halves((a >> 8) * (b >> 8));
}

VB_INLINE vi look_up(const uint8_t *table, vi indexes)
{
    vb bytes = (vb)indexes;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = table[bytes[i]];
    return (vi)bytes;
}

VB_INLINE vi small_step(bool product, vi total, vi query, vi values)
{
    vb difference = (vb)values - (vb)query;
    return product ? code_step(VB_CODE_PRODUCT, total, query, (vi)((vb)values ^ 128))
                   : code_step(VB_CODE_PRODUCT, total, (vi)difference, (vi)(difference ^ 128));
}

#include "kernels/table_body.h"
