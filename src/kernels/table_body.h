/* Every kernel, and the table of them. An instruction set's file includes its vector layer,
 * defines the following, and then includes this:
 *   KERNEL_TABLE, KERNEL_ISA, FAST_PRODUCT_LIMIT
 *   TILE_VECTORS   how many vectors wide a block of VB_STRIP rows of sums can be in registers
 *   code_start()   a code sum's first value, given the total of the strip row's codes
 *   code_step()    adds the four pairs of codes in each lane
 *   look_up()      the entry of a 16-byte table that each byte names
 *   small_step()   adds each lane's four products, or squared differences, with 7-bit values */
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "kernels/simd_move.h"

#include "kernels/code_body.h"
#include "kernels/convert_body.h"
#include "kernels/exact_body.h"
#include "kernels/float_body.h"
#include "kernels/rows_body.h"

#include "kernels/product_body.h"
#include "kernels/scatter_body.h"
#include "kernels/select_body.h"
#include "kernels/sift_body.h"

static bool all_whole(const float *values, size_t count)
{
    int broken = 0;
    for (size_t i = 0; i < count; i++) {
        float size = fabsf(values[i]);
        broken |= (size >= 0x1p22F) | ((size + 0x1p23F) - 0x1p23F != size); /* the sum rounds */
    }
    return !broken;
}

static size_t count_bits(const uint64_t *words, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += (size_t)__builtin_popcountll(words[i]);
    return total;
}

const struct vb_kernels KERNEL_TABLE = {
    .isa = KERNEL_ISA,
    .fast_product_limit = FAST_PRODUCT_LIMIT,
    .to_float32 = to_float32,
    .to_float64 = to_float64,
    .from_bfloat16 = from_bfloat16,
    .to_float16 = to_float16,
    .to_bfloat16 = to_bfloat16,
    .float64_sum = float64_sum,
    .byte_sum = byte_sum,
    .float32_sum = float32_sum,
    .row_sums = row_sums,
    .add_scaled_lines = add_scaled_lines,
    .pack_line = pack_line,
    .pack_two_lines = pack_two_lines,
    .power_sums = power_sums,
    .root = root,
    .blend = blend,
    .blend_tile = blend_tile,
    .pack_panel = pack_panel,
    .unpack_panel = unpack_panel,
    .float_tile = float_tile,
    .gate = gate,
    .quantize = quantize,
    .screen = screen,
    .sift = sift,
    .pair_products = pair_products,
    .code_keys = code_keys,
    .expand_nibbles = expand_nibbles,
    .insert_sorted = insert_sorted,
    .all_whole = all_whole,
    .count_up_to = count_up_to,
    .column_minima = column_minima,
    .kth_least = kth_least,
    .count_bits = count_bits,
};
