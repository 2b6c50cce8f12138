/* Every loop, and the table of them. An instruction set's file includes its vector layer, defines
 * CPU_TABLE, and then includes this. */
#include "base/memory.h"
#include "kernels/simd_math.h"
#include "kernels/simd_move.h"
#include "ops/cpu/cpu.h"

#include "ops/cpu/lanes_body.h"
#include "ops/cpu/pair_body.h"

#include "ops/cpu/map_body.h"
#include "ops/cpu/move_body.h"
#include "ops/cpu/row_body.h"
#include "ops/cpu/select_body.h"

const struct vb_cpu_kernels CPU_TABLE = {
    .move = move,
    .end_stream = end_stream,
    .map = map,
    .rms_norm = rms_norm,
    .softmax = softmax,
    .rope = rope,
    .sum_exponentials = sum_exponentials,
    .select_largest = select_largest,
    .score_experts = score_experts,
    .exponentials = exponentials,
};
