#include "kernels/matmul.h"

#include <glib.h>
#include <math.h>

#include "base/memory.h"
#include "kernels/blocked.h"

enum {
    MIN_TERMS_PER_THREAD = 3 << 18,
    ELEMENT_TERMS = 16, /* reading or writing an element costs about this many multiply-adds */
    MIN_ODD_PAIRED = 16 /* the depth from which pairing pays for copying each row */
};

struct product {
    const struct vb_matmul *job;
    struct vb_strided b; /* n x k */
    enum vb_sum sum;
    float alpha, beta, power;
};

/* Each matrix of the output is cut into so many parts down and across. */
struct grid {
    size_t down, across;
};

/* One thread's part of one matrix of the output. */
struct part {
    const struct vb_kernels *kernels;
    float power;
    struct vb_blend blend;
    struct vb_operand out;
};

static struct vb_operand operand_of(const struct vb_strided *matrix, size_t batch, size_t row,
                                    size_t rows, size_t column)
{
    ptrdiff_t size = matrix->type == VB_REAL_F32 ? 4 : 2;
    ptrdiff_t offset = (ptrdiff_t)batch * matrix->batch_stride +
                       (ptrdiff_t)row * matrix->row_stride +
                       (ptrdiff_t)column * matrix->column_stride;
    return (struct vb_operand){.data = offset ? (char *)matrix->data + offset * size : matrix->data,
                               .rows = rows,
                               .row_stride = matrix->row_stride * size,
                               .column_stride = matrix->column_stride * size,
                               .dtype = matrix->type == VB_REAL_F32 ? VB_FLOAT32 : VB_FLOAT16,
                               .bfloat16 = matrix->type == VB_REAL_BF16};
}

static void copy_elements(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride,
                          size_t count, size_t size)
{
    for (; count; count--, to += to_stride, from += from_stride)
        if (size == 4) /* constant sizes compile to single moves */
            memcpy(to, from, 4);
        else
            memcpy(to, from, 2);
}

static void blend_strided(const struct part *part, const float *sums, size_t count, char *to)
{
    _Alignas(64) char dense[sizeof(float[VB_PANEL])];
    size_t size = vb_dtype_size(part->out.dtype);
    if (part->blend.beta != 0)
        copy_elements(dense, (ptrdiff_t)size, to, part->out.column_stride, count, size);
    part->kernels->blend_tile(&part->blend, sums, 1, count, dense);
    copy_elements(to, part->out.column_stride, dense, (ptrdiff_t)size, count, size);
}

static void finish(void *context, const struct vb_tile *tile)
{
    const struct part *part = context;
    const struct vb_operand *out = &part->out;
    char *to = (char *)out->data + (ptrdiff_t)tile->a_first * out->row_stride +
               (ptrdiff_t)tile->b_first * out->column_stride;
    _Alignas(64) float roots[VB_STRIP * VB_PANEL];
    const float *sums = part->power == 1 ? tile->sums : roots;
    for (size_t r = 0; sums == roots && r < tile->a_count; r++)
        part->kernels->root(tile->sums + r * VB_PANEL, part->power, roots + r * VB_PANEL,
                            tile->b_count);
    if (out->column_stride == (part->blend.type == VB_REAL_F32 ? 4 : 2))
        part->kernels->blend_tile(&part->blend, sums, tile->a_count, tile->b_count, to);
    else
        for (size_t r = 0; r < tile->a_count; r++, to += out->row_stride)
            blend_strided(part, sums + r * VB_PANEL, tile->b_count, to);
}

/* Where the CPU can multiply two pairs of bfloat16 in a lane, that halves the work. */
static void pair_up(struct vb_blocked *job)
{
    struct vb_operand *a = &job->a, *b = &job->b;
    bool b_along = b->column_stride == 2, odd = job->depth % 2;
    /* With few rows, rearranging or padding b would cost more than it saves. */
    bool pays = a->rows > VB_STRIP ? !odd || job->depth >= MIN_ODD_PAIRED : b_along && !odd;
    if (job->sum != VB_SUM_PRODUCT || !a->bfloat16 || !b->bfloat16 || !pays ||
        a->column_stride != 2 || !(b_along || b->row_stride == 2) || !vb_has_pair_product())
        return;
    job->sum = VB_SUM_PAIR_PRODUCT;
    a->odd_depth = b->odd_depth = odd ? job->depth : 0;
    job->depth = vb_divide_up(job->depth, 2);
    a->column_stride *= 2;
    b->column_stride *= 2;
    a->dtype = VB_FLOAT32;
    b->dtype = b_along ? VB_FLOAT32 : VB_FLOAT16;
    a->bfloat16 = false;
    b->bfloat16 = !b_along;
}

/* The grid of at most `parts` whose largest part takes least time. A squarer one reads less twice.
 */
static struct grid choose_grid(const struct vb_matmul *job, size_t parts)
{
    size_t strips = vb_divide_up(job->m, VB_STRIP), panels = vb_divide_up(job->n, VB_PANEL);
    struct grid best = {1, 1};
    size_t least = SIZE_MAX;
    for (size_t across = 1; across <= MIN(parts, panels); across++) {
        size_t down = MIN(parts / across, strips);
        size_t cost = (vb_divide_up(strips, down) * VB_STRIP + ELEMENT_TERMS) *
                      (vb_divide_up(panels, across) * VB_PANEL + ELEMENT_TERMS);
        if (cost <= least) {
            least = cost;
            best = (struct grid){down, across};
        }
    }
    return best;
}

/* Where part `index` of `parts` starts along a side. */
static size_t cut_at(size_t length, size_t grain, size_t index, size_t parts)
{
    return MIN(length, vb_divide_up(length, grain) * index / parts * grain);
}

/* Tasks number the parts of the first matrix, then those of the next. */
static bool run_task(const struct product *product, struct grid grid, size_t task,
                     struct vb_error *error)
{
    const struct vb_matmul *job = product->job;
    size_t across = task % grid.across, down = task / grid.across % grid.down;
    size_t batch = task / grid.across / grid.down;
    size_t row = cut_at(job->m, VB_STRIP, down, grid.down);
    size_t rows = cut_at(job->m, VB_STRIP, down + 1, grid.down) - row;
    size_t column = cut_at(job->n, VB_PANEL, across, grid.across);
    size_t columns = cut_at(job->n, VB_PANEL, across + 1, grid.across) - column;
    struct vb_operand out = operand_of(&job->out, batch, row, rows, column);
    struct part part = {vb_kernels(),
                        product->power,
                        {product->alpha, product->beta, job->out.type, out.row_stride},
                        out};
    struct vb_blocked blocked = {.sum = product->sum,
                                 .power = product->power,
                                 .depth = job->k,
                                 .a = operand_of(&job->a, batch, row, rows, 0),
                                 .b = operand_of(&product->b, batch, column, columns, 0),
                                 .finish = finish,
                                 .context = &part};
    pair_up(&blocked);
    return vb_blocked_run(&blocked, error);
}

static bool run(const struct product *product, struct vb_error *error)
{
    const struct vb_matmul *job = product->job;
    double terms = (double)job->batch * (double)(job->m + ELEMENT_TERMS) * (double)job->n *
                   (double)(job->k + ELEMENT_TERMS);
    unsigned threads = (unsigned)CLAMP(terms / MIN_TERMS_PER_THREAD, 1, MAX(job->threads, 1));
    bool ok = true;
    if (threads == 1) { /* even a team of one takes OpenMP a microsecond */
        for (size_t batch = 0; ok && batch < job->batch; batch++)
            ok = run_task(product, (struct grid){1, 1}, batch, error);
        return ok;
    }
    /* The fewest parts that give every thread the same number, unless the matrices are many. */
    size_t parts = 1;
    while (job->batch < 8 * (size_t)threads && job->batch * parts % threads)
        parts++;
    struct grid grid = choose_grid(job, parts);
#pragma omp parallel for num_threads(threads)
    for (size_t task = 0; task < job->batch * grid.down * grid.across; task++) {
        struct vb_error failure;
        if (!run_task(product, grid, task, &failure)) {
#pragma omp critical
            ok = false, *error = failure;
        }
    }
    return ok;
}

static struct vb_strided transposed(struct vb_strided matrix)
{
    return (struct vb_strided){matrix.data, matrix.type, matrix.batch_stride, matrix.column_stride,
                               matrix.row_stride};
}

/* Tiles are written a row at a time and are wide, so the output's longer, denser side goes across.
 */
static bool better_transposed(const struct vb_matmul *job)
{
    if (MIN(job->m, job->n) < VB_PANEL / 4)
        return job->m > job->n;
    return job->out.row_stride == 1 && job->out.column_stride != 1;
}

static bool multiply(const struct vb_matmul *job, struct product product, struct vb_error *error)
{
    struct vb_matmul swapped = *job;
    if (better_transposed(job)) {
        swapped.m = job->n;
        swapped.n = job->m;
        swapped.a = product.b;
        swapped.out = transposed(job->out);
        product.b = job->a;
    }
    product.job = &swapped;
    return run(&product, error);
}

bool vb_gemm(const struct vb_matmul *job, float alpha, float beta, struct vb_error *error)
{
    return multiply(job, (struct product){NULL, transposed(job->b), VB_SUM_PRODUCT, alpha, beta, 1},
                    error);
}

bool vb_cdist(const struct vb_matmul *job, double p, struct vb_error *error)
{
    enum vb_sum sum = p == 2     ? VB_SUM_SQUARED_DIFFERENCE
                      : p == 1   ? VB_SUM_ABSOLUTE_DIFFERENCE
                      : isinf(p) ? VB_SUM_LARGEST_DIFFERENCE
                                 : VB_SUM_POWERED_DIFFERENCE;
    return multiply(job, (struct product){NULL, job->b, sum, 1, 0, isinf(p) ? 1 : (float)p}, error);
}
