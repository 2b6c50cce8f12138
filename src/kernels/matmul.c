#include "kernels/matmul.h"

#include <glib.h>
#include <math.h>

#include "base/memory.h"
#include "kernels/blocked.h"

enum {
    MIN_TERMS_PER_THREAD = 1 << 20,
    ELEMENT_TERMS = 16 /* reading or writing an element costs about this many multiply-adds */
};

struct product {
    const struct vb_matmul *job;
    struct vb_strided b; /* n x k */
    enum vb_sum sum;
    float alpha, beta, power;
};

/* One thread's part of one matrix of the output. */
struct part {
    const struct product *product;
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

static void write_run(const struct vb_operand *out, char *to, const float *values, size_t count)
{
    uint16_t halves[VB_PANEL];
    ptrdiff_t stride = out->column_stride;
    if (out->dtype == VB_FLOAT32) {
        for (size_t i = 0; i < count; i++)
            memcpy(to + (ptrdiff_t)i * stride, &values[i], sizeof *values);
        return;
    }
    void *narrow = stride == sizeof *halves ? to : (void *)halves;
    (out->bfloat16 ? vb_kernels()->to_bfloat16 : vb_kernels()->to_float16)(values, narrow, count);
    for (size_t i = 0; narrow != to && i < count; i++)
        memcpy(to + (ptrdiff_t)i * stride, &halves[i], sizeof *halves);
}

static void finish(void *context, const struct vb_tile *tile)
{
    const struct part *part = context;
    const struct product *product = part->product;
    const struct vb_operand *out = &part->out;
    bool in_place = out->dtype == VB_FLOAT32 && out->column_stride == sizeof(float);
    for (size_t r = 0; r < tile->a_count; r++) {
        char *to = (char *)out->data + (ptrdiff_t)(tile->a_first + r) * out->row_stride +
                   (ptrdiff_t)tile->b_first * out->column_stride;
        float buffer[VB_PANEL], *values = in_place ? (float *)to : buffer;
        const float *sums = tile->sums + r * VB_PANEL, *old = NULL;
        if (product->beta != 0)
            old = vb_operand_read(out, to, out->column_stride, tile->b_count, buffer);
        if (product->power != 1)
            vb_kernels()->root(sums, product->power, values, tile->b_count);
        else
            vb_kernels()->blend(sums, product->alpha, old, product->beta, values, tile->b_count);
        if (!in_place)
            write_run(out, to, values, tile->b_count);
    }
}

/* Where the CPU can multiply two pairs of bfloat16 in a lane, that halves the work. */
static void pair_up(struct vb_blocked *job)
{
    struct vb_operand *a = &job->a, *b = &job->b;
    bool b_along = b->column_stride == 2;
    /* With few rows, pairing b's lines would cost more than it saves. */
    bool b_across = b->row_stride == 2 && a->rows > VB_STRIP;
    if (job->sum != VB_SUM_PRODUCT || !a->bfloat16 || !b->bfloat16 || job->depth % 2 ||
        a->column_stride != 2 || !(b_along || b_across) || !vb_has_pair_product())
        return;
    job->sum = VB_SUM_PAIR_PRODUCT;
    job->depth /= 2;
    a->column_stride *= 2;
    b->column_stride *= 2;
    a->dtype = VB_FLOAT32;
    b->dtype = b_along ? VB_FLOAT32 : VB_FLOAT16;
    a->bfloat16 = false;
    b->bfloat16 = !b_along;
}

/* Part `index` of `parts`, cut along the longer side so that less is read twice. */
static bool run_part(const struct product *product, size_t batch, size_t index, size_t parts,
                     struct vb_error *error)
{
    const struct vb_matmul *job = product->job;
    bool by_rows = job->m > job->n;
    size_t length = by_rows ? job->m : job->n, grain = by_rows ? VB_STRIP : VB_PANEL;
    size_t grains = vb_divide_up(length, grain), first = grains * index / parts * grain;
    size_t end = MIN(length, grains * (index + 1) / parts * grain);
    if (first >= end)
        return true;
    size_t row = by_rows ? first : 0, rows = by_rows ? end - first : job->m;
    size_t column = by_rows ? 0 : first, columns = by_rows ? job->n : end - first;
    struct part part = {product, operand_of(&job->out, batch, row, rows, column)};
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
            ok = run_part(product, batch, 0, 1, error);
        return ok;
    }
    size_t parts = job->batch % threads == 0 || job->batch >= 8 * (size_t)threads ? 1 : threads;
#pragma omp parallel for num_threads(threads)
    for (size_t task = 0; task < job->batch * parts; task++) {
        struct vb_error failure;
        if (!run_part(product, task / parts, task % parts, parts, &failure)) {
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
