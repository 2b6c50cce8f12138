#include "kernels/blocked.h"

#include <glib.h>

#include "base/memory.h"
#include "base/scratch.h"

enum {
    PACKED_FLOATS = 96 << 10, /* a packed block of b stays in a 512 KiB second-level cache */
    MAX_STEP = 512,           /* of depth: a strip of a stays in the first-level cache */
    SHORT_STEP = 64,
    A_BLOCK_FLOATS = 1 << 20,
    MAX_A_BLOCK = 256 * VB_STRIP,
    THIN_ROWS = 3, /* with no more rows of a, packing b costs more than it saves */
    THIN_COLUMNS = 4096,
    THIN_RUN = 16 * VB_PANEL,
    THIN_RUN_FLOATS = 64 << 10,
    WIDENED_FLOATS = 2048,
    TILE_FLOATS = VB_STRIP * VB_PANEL
};

static const char *element(const struct vb_operand *operand, size_t row, size_t column)
{
    return (const char *)operand->data +
           (ptrdiff_t)(operand->picks ? operand->picks[row] : row) * operand->row_stride +
           (ptrdiff_t)column * operand->column_stride;
}

static bool is_plain(const struct vb_operand *operand)
{
    return operand->dtype == VB_FLOAT32 && operand->column_stride == sizeof(float) &&
           !operand->odd_depth;
}

static bool is_transposed(const struct vb_operand *operand)
{
    ptrdiff_t size = (ptrdiff_t)vb_dtype_size(operand->dtype);
    return (operand->dtype == VB_FLOAT32 || operand->dtype == VB_FLOAT16) &&
           operand->row_stride == size && operand->column_stride != size && !operand->picks;
}

static enum vb_real real_type(const struct vb_operand *operand)
{
    return operand->dtype != VB_FLOAT16 ? VB_REAL_F32
           : operand->bfloat16          ? VB_REAL_BF16
                                        : VB_REAL_F16;
}

static void widen(const struct vb_operand *operand, const void *from, float *to, size_t count)
{
    if (operand->bfloat16)
        vb_kernels()->from_bfloat16(from, to, count);
    else
        vb_kernels()->to_float32(operand->dtype, from, to, count);
}

static void widen_strided(const struct vb_operand *operand, const char *from, float *buffer,
                          size_t count)
{
    size_t size = vb_dtype_size(operand->dtype);
    for (size_t done = 0; done < count; done += VB_PANEL) {
        char gathered[VB_PANEL * sizeof(double)];
        size_t step = MIN(VB_PANEL, count - done);
        for (size_t i = 0; i < step; i++) {
            const char *at = from + (ptrdiff_t)(done + i) * operand->column_stride;
            if (size == 4) /* constant sizes compile to single moves */
                memcpy(gathered + 4 * i, at, 4);
            else if (size == 2)
                memcpy(gathered + 2 * i, at, 2);
            else
                memcpy(gathered + size * i, at, size);
        }
        widen(operand, gathered, buffer + done, step);
    }
}

static const float *read_row(const struct vb_operand *operand, size_t row, size_t column,
                             size_t count, float *buffer)
{
    const char *from = element(operand, row, column);
    if (is_plain(operand))
        return (const float *)from;
    if (operand->odd_depth) {
        buffer[count - 1] = 0;
        memcpy(buffer, from, 2 * MIN(2 * count, operand->odd_depth - 2 * column));
    } else if (operand->column_stride == (ptrdiff_t)vb_dtype_size(operand->dtype)) {
        widen(operand, from, buffer, count);
    } else {
        widen_strided(operand, from, buffer, count);
    }
    return buffer;
}

/* Rows of `a` as floats, `*stride` apart. */
static const float *read_a(const struct vb_blocked *job, size_t first, size_t count, float *buffer,
                           size_t *stride)
{
    const struct vb_operand *a = &job->a;
    if (is_plain(a) && !a->picks && a->row_stride >= 0 &&
        ((uintptr_t)a->data | (uintptr_t)a->row_stride) % sizeof(float) == 0) {
        *stride = (size_t)a->row_stride / sizeof(float);
        return (const float *)element(a, first, 0);
    }
    *stride = job->depth;
    if (a->dtype != VB_FLOAT32 && !a->picks &&
        a->row_stride == (ptrdiff_t)job->depth * a->column_stride)
        return read_row(a, first, 0, count * job->depth, buffer); /* as one long row */
    /* A band of columns at a time, so that a transposed matrix's cache lines are read once. */
    size_t band = is_transposed(a) ? 32 : job->depth;
    for (size_t column = 0; column < job->depth; column += band)
        for (size_t row = 0; row < count; row++) {
            size_t width = MIN(band, job->depth - column);
            float *to = buffer + row * job->depth + column;
            const float *from = read_row(a, first + row, column, width, to);
            if (from != to)
                memcpy(to, from, width * sizeof *to);
        }
    return buffer;
}

struct block {
    size_t first, count; /* rows of b */
    size_t column, step; /* the part of the depth */
    float *packed, *squares;
};

static void pack_transposed(const struct vb_blocked *job, const struct block *block)
{
    const struct vb_operand *b = &job->b;
    const struct vb_kernels *kernels = vb_kernels();
    for (size_t i = 0, column = block->column; i < block->step; i++, column++) {
        const char *line = element(b, block->first, column);
        float *to = block->packed + i * VB_PANEL;
        if (job->sum == VB_SUM_PAIR_PRODUCT)
            kernels->pack_two_lines(
                line, 2 * column + 1 == b->odd_depth ? NULL : line + b->column_stride / 2,
                block->count, to, block->step * VB_PANEL);
        else
            kernels->pack_line(real_type(b), line, block->count, to, block->step * VB_PANEL);
    }
}

static void pack_rows(const struct vb_operand *b, const struct block *block, float *buffer)
{
    for (size_t row = 0; row < block->count; row += VB_PANEL) {
        const void *rows[VB_PANEL];
        for (size_t i = 0; i < VB_PANEL; i++)
            rows[i] = row + i >= block->count ? rows[0]
                                              : read_row(b, block->first + row + i, block->column,
                                                         block->step, buffer + i * block->step);
        vb_kernels()->pack_panel(rows, block->step, block->packed + row * block->step);
    }
}

/* A row's squared length is its distance from the origin. */
static void add_squares(const struct block *block)
{
    static const float origin[MAX_STEP];
    for (size_t at = 0; at < block->count; at += VB_PANEL)
        vb_kernels()->float_tile(VB_SUM_SQUARED_DIFFERENCE, origin, 0, 1,
                                 block->packed + at * block->step, block->step, block->column > 0,
                                 block->squares + at);
}

struct strips {
    const float *rows;
    size_t stride, first, count;
};

/* `partial` keeps every tile's sums between steps of depth; NULL if one step covers it. */
static void multiply_block(const struct vb_blocked *job, const struct strips *a,
                           const struct block *block, float *partial)
{
    const struct vb_kernels *kernels = vb_kernels();
    _Alignas(64) float only[TILE_FLOATS];
    for (size_t row = 0; row < a->count; row += VB_STRIP)
        for (size_t at = 0; at < block->count; at += VB_PANEL) {
            float *sums = partial ? partial : only;
            struct vb_tile tile = {a->first + row,
                                   MIN(VB_STRIP, a->count - row),
                                   block->first + at,
                                   MIN(VB_PANEL, block->count - at),
                                   sums,
                                   job->squares ? block->squares + at : NULL};
            kernels->float_tile(job->sum, a->rows + row * a->stride + block->column, a->stride,
                                tile.a_count, block->packed + at * block->step, block->step,
                                block->column > 0, sums);
            if (block->column + block->step == job->depth)
                job->finish(job->context, &tile);
            if (partial)
                partial += TILE_FLOATS;
        }
}

static bool run_tiles(const struct vb_blocked *job, struct vb_error *error)
{
    size_t depth = MAX(job->depth, 1);
    bool transposed = is_transposed(&job->b);
    /* With few rows of a, reading b is the cost, and wide blocks read it in long runs. */
    size_t max_step = transposed && job->a.rows <= VB_PANEL ? SHORT_STEP : MAX_STEP;
    size_t step = vb_divide_up(depth, vb_divide_up(depth, max_step));
    size_t b_block =
        MIN(PACKED_FLOATS / step / VB_PANEL * VB_PANEL, vb_round_up(job->b.rows, VB_PANEL));
    size_t a_block = CLAMP(A_BLOCK_FLOATS / depth, 16 * (size_t)VB_STRIP, MAX_A_BLOCK);
    a_block = vb_round_up(vb_divide_up(job->a.rows, vb_divide_up(job->a.rows, a_block)), VB_STRIP);

    size_t partial_floats = step < depth ? a_block * b_block : 0;
    float *packed =
        vb_thread_scratch((b_block + VB_PANEL) * step + b_block + partial_floats + a_block * depth,
                          sizeof(float), error);
    if (!packed)
        return false;
    float *b_buffer = packed + b_block * step, *squares = b_buffer + VB_PANEL * step;
    float *partial = squares + b_block;

    for (struct strips a = {0}; a.first < job->a.rows; a.first += a.count) {
        a.count = MIN(a_block, job->a.rows - a.first);
        a.rows = read_a(job, a.first, a.count, partial + partial_floats, &a.stride);
        for (size_t first = 0; first < job->b.rows; first += b_block)
            for (size_t column = 0; column < depth; column += step) {
                struct block block = {first,  MIN(b_block, job->b.rows - first),
                                      column, MIN(step, job->depth - column),
                                      packed, squares};
                if (transposed)
                    pack_transposed(job, &block);
                else
                    pack_rows(&job->b, &block, b_buffer);
                if (job->squares)
                    add_squares(&block);
                multiply_block(job, &a, &block, partial_floats ? partial : NULL);
            }
    }
    return true;
}

/* Hands over lines of sums, `stride` apart, as tiles of one row. */
static void finish_lines(const struct vb_blocked *job, const struct vb_tile *lines, size_t stride)
{
    for (size_t at = 0; at < lines->b_count; at += VB_PANEL)
        for (size_t r = 0; r < lines->a_count; r++)
            job->finish(job->context, &(struct vb_tile){lines->a_first + r, 1, lines->b_first + at,
                                                        MIN(VB_PANEL, lines->b_count - at),
                                                        lines->sums + r * stride + at,
                                                        job->squares ? lines->squares + at : NULL});
}

/* How many rows of b are widened at a time: a multiple of 4 that stays in the first-level cache. */
static size_t widened_rows(const struct vb_blocked *job)
{
    return vb_round_up(WIDENED_FLOATS / (job->depth + 1) + 1, 4);
}

/* Some of `count` rows of b: all, where they lie, if the kernel reads their type. */
static struct vb_row_list take_rows(const struct vb_blocked *job, size_t first, size_t count,
                                    float *buffer)
{
    const struct vb_operand *b = &job->b;
    size_t depth = job->depth;
    if (is_plain(b) || job->sum == VB_SUM_DIFFERING_BITS ||
        (b->dtype == VB_FLOAT16 && b->column_stride == 2 && job->sum != VB_SUM_POWERED_DIFFERENCE))
        return (struct vb_row_list){b->picks ? b->data : element(b, first, 0),
                                    b->row_stride,
                                    b->picks ? b->picks + first : NULL,
                                    count,
                                    depth,
                                    real_type(b)};
    count = MIN(count, widened_rows(job));
    for (size_t i = 0; i < count; i++)
        read_row(b, first + i, 0, depth, buffer + i * depth);
    return (struct vb_row_list){buffer,     (ptrdiff_t)(depth * sizeof *buffer), NULL, count, depth,
                                VB_REAL_F32};
}

/* A strip of a against rows of b that are not packed. The squares follow the strip's sums. */
static void sum_unpacked(const struct vb_blocked *job, const struct strips *a, size_t first,
                         size_t count, float *buffer, float *sums)
{
    const struct vb_kernels *kernels = vb_kernels();
    float *squares = sums + (size_t)VB_STRIP * THIN_RUN;
    for (size_t at = 0; at < count;) {
        struct vb_row_list rows = take_rows(job, first + at, count - at, buffer);
        for (size_t r = 0; r < a->count; r++) {
            const float *row = a->rows + r * a->stride;
            float *to = sums + r * THIN_RUN + at;
            if (job->sum == VB_SUM_POWERED_DIFFERENCE)
                kernels->power_sums(job->power, row, &rows, to);
            else
                kernels->row_sums(job->sum, row, &rows, to,
                                  job->squares && !r ? squares + at : NULL);
        }
        at += rows.count;
    }
    finish_lines(job, &(struct vb_tile){a->first, a->count, first, count, sums, squares}, THIN_RUN);
}

/* Short rows are read many tiles at a time, in runs that are long enough to be prefetched. */
static bool run_unpacked(const struct vb_blocked *job, struct vb_error *error)
{
    size_t sum_floats = (size_t)(VB_STRIP + 1) * THIN_RUN,
           b_floats = widened_rows(job) * job->depth;
    float *sums =
        vb_thread_scratch(sum_floats + b_floats + VB_STRIP * job->depth, sizeof(float), error);
    if (!sums)
        return false;
    float *buffer = sums + sum_floats;
    size_t run = MIN(vb_round_up(THIN_RUN_FLOATS / (job->depth + 1) + 1, VB_PANEL), THIN_RUN);
    for (struct strips a = {0}; a.first < job->a.rows; a.first += a.count) {
        a.count = MIN(VB_STRIP, job->a.rows - a.first);
        a.rows = read_a(job, a.first, a.count, buffer + b_floats, &a.stride);
        for (size_t first = 0; first < job->b.rows; first += run)
            sum_unpacked(job, &a, first, MIN(run, job->b.rows - first), buffer, sums);
    }
    return true;
}

/* Products with a transposed b: its stored lines, each scaled by an element of a, add up. */
static bool run_thin_lines(const struct vb_blocked *job, struct vb_error *error)
{
    const struct vb_operand *b = &job->b;
    size_t width = MIN(THIN_COLUMNS, vb_round_up(b->rows, VB_PANEL)), stride = 0;
    float *sums = vb_thread_scratch(THIN_ROWS * (width + job->depth), sizeof(float), error);
    if (!sums)
        return false;
    const float *a = read_a(job, 0, job->a.rows, sums + THIN_ROWS * width, &stride);
    enum vb_real type = real_type(b);
    for (size_t first = 0; first < b->rows; first += width) {
        size_t count = MIN(width, b->rows - first);
        memset(sums, 0, job->a.rows * width * sizeof *sums);
        size_t column = 0;
        for (; column + VB_SCALED_LINES <= job->depth; column += VB_SCALED_LINES)
            for (size_t r = 0; r < job->a.rows; r++)
                vb_kernels()->add_scaled_lines(a + r * stride + column, element(b, first, column),
                                               b->column_stride, type, count, sums + r * width);
        /* A line that is left over is added in quarters: a factor of 0 would make infinity NaN. */
        for (; column < job->depth; column++)
            for (size_t r = 0; r < job->a.rows; r++) {
                float part = a[r * stride + column] / VB_SCALED_LINES;
                vb_kernels()->add_scaled_lines((float[]){part, part, part, part},
                                               element(b, first, column), 0, type, count,
                                               sums + r * width);
            }
        finish_lines(job, &(struct vb_tile){0, job->a.rows, first, count, sums, NULL}, width);
    }
    return true;
}

bool vb_blocked_run(const struct vb_blocked *job, struct vb_error *error)
{
    if (!job->a.rows || !job->b.rows)
        return true;
    if (job->sum == VB_SUM_POWERED_DIFFERENCE || job->sum == VB_SUM_DIFFERING_BITS ||
        (job->a.rows <= THIN_ROWS && !is_transposed(&job->b)))
        return run_unpacked(job, error);
    if (job->a.rows <= THIN_ROWS && job->sum == VB_SUM_PRODUCT)
        return run_thin_lines(job, error);
    return run_tiles(job, error);
}
