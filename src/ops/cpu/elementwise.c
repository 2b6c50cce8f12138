/* Elementwise operators on any layouts. The axes are put in the output's order and merged where
 * they can be; the two innermost are cut into blocks; and any operand whose rows are not dense
 * passes through a buffer small enough to stay in the nearest cache. */
#include <stdlib.h>

#include "base/memory.h"
#include "kernels/kernels.h"
#include "ops/cpu/cpu.h"

enum {
    OPERANDS = VB_OPERATOR_OPERANDS,
    STAGE_BYTES = 16 << 10,
    LARGEST_BLOCK = 256 << 10, /* bytes */
    CACHE_LINE = 64,
    TRANSPOSED_ROWS = 64
};

struct axis {
    size_t size;
    ptrdiff_t steps[OPERANDS]; /* in bytes */
};

struct walk {
    const struct vb_cpu_call *call;
    enum vb_element type;
    size_t size;
    bool copies, stream;
    unsigned threads;
    int operands, rank;
    char *bases[OPERANDS];             /* NULL if absent */
    struct axis axes[VB_MAX_RANK + 2]; /* innermost first: columns, rows, then the rest */
    size_t block[2], blocks[2];        /* the size and number of blocks along the first two */
};

/* The operand whose order the walk follows: the output, unless that is one sum. */
static int leader(const struct walk *walk)
{
    return walk->bases[0] == NULL;
}

static void insert_axis(struct walk *walk, struct axis axis)
{
    int lead = leader(walk), place = walk->rank++;
    for (int i = 0, backwards = axis.steps[lead] < 0; backwards && i < walk->operands; i++) {
        if (walk->bases[i])
            walk->bases[i] += (ptrdiff_t)(axis.size - 1) * axis.steps[i];
        axis.steps[i] = -axis.steps[i];
    }
    for (; place > 0 && axis.steps[lead] && axis.steps[lead] < walk->axes[place - 1].steps[lead];
         place--)
        walk->axes[place] = walk->axes[place - 1];
    walk->axes[place] = axis;
}

/* Operands line up at their last axis, which is how pos_weight spreads over the rows. */
static void collect_axes(struct walk *walk)
{
    const struct vb_tensor *tensors = walk->call->tensors;
    for (int from_end = 1; from_end <= tensors[1].rank; from_end++) {
        struct axis axis = {(size_t)vb_size_from_end(&tensors[1], from_end), {0}};
        for (int i = 0; i < walk->operands; i++)
            if (walk->bases[i])
                axis.steps[i] = vb_stride_from_end(&tensors[i], from_end) * (ptrdiff_t)walk->size;
        if (walk->call->op->id == VB_OP_ONES || walk->call->op->id == VB_OP_ZEROS)
            axis.steps[1] = 0;
        if (axis.size > 1)
            insert_axis(walk, axis);
    }
}

static void merge_axes(struct walk *walk)
{
    int kept = MIN(walk->rank, 1);
    for (int d = 1; d < walk->rank; d++) {
        struct axis *inner = &walk->axes[kept - 1];
        bool continues = true;
        for (int i = 0; i < walk->operands; i++)
            continues =
                continues && walk->axes[d].steps[i] == inner->steps[i] * (ptrdiff_t)inner->size;
        if (continues)
            inner->size *= walk->axes[d].size;
        else
            walk->axes[kept++] = walk->axes[d];
    }
    for (; kept < 2; kept++) {
        walk->axes[kept].size = 1;
        for (int i = 0; i < OPERANDS; i++)
            walk->axes[kept].steps[i] = kept ? 0 : (ptrdiff_t)walk->size;
    }
    walk->rank = kept;
}

/* If an input is dense along some other axis than the columns, makes that axis the rows. */
static bool find_transposition(struct walk *walk)
{
    for (int i = 1; i < walk->operands; i++)
        for (int d = 1; labs(walk->axes[0].steps[i]) > (long)walk->size && d < walk->rank; d++)
            if (labs(walk->axes[d].steps[i]) == (long)walk->size) {
                struct axis rows = walk->axes[d];
                walk->axes[d] = walk->axes[1];
                walk->axes[1] = rows;
                return true;
            }
    return false;
}

/* In bytes. One long row is cut into as few equal blocks as share out evenly. Blocks of several
 * rows come out unequal, so they must be many. */
static size_t unstaged_block(const struct walk *walk)
{
    size_t bytes = (size_t)vb_tensor_count(&walk->call->tensors[1]) * walk->size;
    size_t share = vb_divide_up(bytes, walk->threads),
           least = walk->axes[1].size > 1 && walk->threads > 1 ? 16 : 1;
    return vb_round_up(vb_divide_up(share, MAX(least, vb_divide_up(share, LARGEST_BLOCK))),
                       CACHE_LINE);
}

/* Returns the number of blocks. */
static size_t cut_blocks(struct walk *walk)
{
    bool transposes = find_transposition(walk);
    walk->stream = walk->stream && !transposes && walk->axes[0].steps[0] == (ptrdiff_t)walk->size;
    bool stages = transposes;
    for (int i = 0; i < walk->operands && !walk->copies; i++)
        stages = stages || (walk->bases[i] && walk->axes[0].steps[i] != (ptrdiff_t)walk->size);
    size_t room = (stages ? STAGE_BYTES : unstaged_block(walk)) / walk->size;
    size_t least_rows = transposes ? MIN(TRANSPOSED_ROWS, walk->axes[1].size) : 1, count = 1;
    walk->block[0] = MIN(walk->axes[0].size, room / least_rows);
    walk->block[1] = MIN(walk->axes[1].size, room / walk->block[0]);
    for (int d = 0; d < 2; d++)
        count *= walk->blocks[d] = vb_divide_up(walk->axes[d].size, walk->block[d]);
    for (int d = 2; d < walk->rank; d++)
        count *= walk->axes[d].size;
    return count;
}

static double map_block(const struct walk *walk, struct vb_block *block)
{
    const struct vb_cpu_call *call = walk->call;
    _Alignas(64) char stages[OPERANDS][STAGE_BYTES];
    struct vb_plane output = block->planes[0];
    for (int i = 0; i < walk->operands; i++) {
        struct vb_plane plane = block->planes[i];
        if (!plane.at || plane.column_step == (ptrdiff_t)walk->size)
            continue;
        size_t rows = plane.row_step ? block->rows : 1;
        block->planes[i] = (struct vb_plane){
            stages[i], plane.row_step ? (ptrdiff_t)(block->columns * walk->size) : 0,
            (ptrdiff_t)walk->size};
        if (i)
            call->kernels->move(block->planes[i], plane, rows, block->columns, walk->size, false);
    }
    double sum =
        call->kernels->map(call->op->id, walk->type, block, (float)call->attributes[0].value);
    if (block->planes[0].at != output.at)
        call->kernels->move(output, block->planes[0], block->rows, block->columns, walk->size,
                            false);
    return sum;
}

/* `place` counts blocks along the first two axes, and elements along the rest. */
static double visit(const struct walk *walk, const size_t *place)
{
    const struct axis *axes = walk->axes;
    size_t column = place[0] * walk->block[0], row = place[1] * walk->block[1];
    struct vb_block block = {.rows = MIN(walk->block[1], axes[1].size - row),
                             .columns = MIN(walk->block[0], axes[0].size - column),
                             .stream = walk->stream};
    for (int i = 0; i < walk->operands; i++) {
        ptrdiff_t offset = (ptrdiff_t)column * axes[0].steps[i] + (ptrdiff_t)row * axes[1].steps[i];
        for (int d = 2; d < walk->rank; d++)
            offset += (ptrdiff_t)place[d] * axes[d].steps[i];
        block.planes[i] = (struct vb_plane){walk->bases[i] ? walk->bases[i] + offset : NULL,
                                            axes[1].steps[i], axes[0].steps[i]};
    }
    if (!walk->copies)
        return map_block(walk, &block);
    walk->call->kernels->move(block.planes[0], block.planes[1], block.rows, block.columns,
                              walk->size, walk->stream);
    return 0;
}

static double visit_range(const void *context, size_t first, size_t end)
{
    const struct walk *walk = context;
    size_t place[G_N_ELEMENTS(walk->axes)] = {0}, limits[G_N_ELEMENTS(walk->axes)], rest = first;
    for (int d = 0; d < walk->rank; d++) {
        limits[d] = d < 2 ? walk->blocks[d] : walk->axes[d].size;
        place[d] = rest ? rest % limits[d] : 0;
        rest = rest ? rest / limits[d] : 0;
    }
    double sum = 0;
    for (size_t block = first; block < end; block++) {
        sum += visit(walk, place);
        for (int d = 0; d < walk->rank && ++place[d] == limits[d]; d++)
            place[d] = 0;
    }
    if (walk->stream)
        walk->call->kernels->end_stream();
    return sum;
}

static const uint64_t *constant_of(enum vb_op op, enum vb_element type)
{
    static const uint64_t zero = 0, one = 1;
    static const uint64_t float_ones[] = {[VB_ELEMENT_F32] = 0x3f800000,
                                          [VB_ELEMENT_F16] = 0x3c00,
                                          [VB_ELEMENT_BF16] = 0x3f80,
                                          [VB_ELEMENT_F64] = 0x3ff0000000000000};
    return op == VB_OP_ZEROS ? &zero : vb_elements[type].is_float ? &float_ones[type] : &one;
}

/* Rough time for a byte moved, beside an addition's, which tells how soon a second thread pays. */
static double effort_of(enum vb_op op)
{
    if (op == VB_OP_REARRANGE)
        return 0.5;
    return op == VB_OP_BCE || (op >= VB_OP_SWIGLU && op <= VB_OP_ATANH) ? 3 : 1;
}

static void store_sum(const struct vb_tensor *out, float sum)
{
    if (out->type == VB_ELEMENT_F32)
        vb_kernels()->to_float32(VB_FLOAT32, &sum, out->data, 1);
    else
        (out->type == VB_ELEMENT_F16 ? vb_kernels()->to_float16
                                     : vb_kernels()->to_bfloat16)(&sum, out->data, 1);
}

void vb_cpu_elementwise(const struct vb_cpu_call *call)
{
    const struct vb_tensor *tensors = call->tensors;
    enum vb_op op = call->op->id;
    bool fills = op == VB_OP_ONES || op == VB_OP_ZEROS;
    int reduction = op == VB_OP_BCE ? (int)call->attributes[0].value : VB_REDUCE_NONE;
    double count = (double)vb_tensor_count(&tensors[1]), sum = 0;

    struct walk walk = {.call = call,
                        .type = tensors[1].type,
                        .size = vb_elements[tensors[1].type].size,
                        .copies = fills || op == VB_OP_REARRANGE};
    int moved = -fills - (reduction != 0);
    for (walk.operands = 0; call->op->operands[walk.operands].name; walk.operands++) {
        walk.bases[walk.operands] =
            tensors[walk.operands].name ? tensors[walk.operands].data : NULL;
        moved += walk.bases[walk.operands] != NULL;
    }
    if (fills)
        walk.bases[1] = (char *)constant_of(op, walk.type);
    if (reduction)
        walk.bases[0] = NULL;
    double bytes = count * (double)walk.size * moved;
    walk.stream = !reduction && vb_cpu_should_stream(bytes);
    walk.threads = vb_cpu_threads(call, bytes * effort_of(op));
    if (count) {
        collect_axes(&walk);
        merge_axes(&walk);
        sum = vb_cpu_share(walk.threads, cut_blocks(&walk), visit_range, &walk);
    }
    if (reduction)
        store_sum(&tensors[0], (float)(reduction == VB_REDUCE_MEAN ? sum / count : sum));
}
