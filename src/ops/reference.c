#include "ops/reference.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

#include "base/memory.h"

enum {
    WORTH_THREADS = 1 << 15, /* elements */
    BAND = 4,                /* rows and columns of a product whose sums advance together */
    BAND_WIDTH = 32
};

struct job {
    const struct vb_operator *op;
    const struct vb_attribute *attributes;
    struct vb_tensor in[VB_OPERATOR_OPERANDS]; /* as stored */
    double *whole[VB_OPERATOR_OPERANDS];       /* those inputs that every row needs, widened */
    double *answer, *indices;
    unsigned threads;
};

static void free_job(struct job *job)
{
    for (int i = 0; i < VB_OPERATOR_OPERANDS; i++)
        free(job->whole[i]);
}

static bool widen_whole(struct job *job, int place, struct vb_error *error)
{
    int64_t count = vb_tensor_count(&job->in[place]);
    job->whole[place] = vb_alloc((uint64_t)count, sizeof(double), error);
    if (job->whole[place])
        vb_tensor_read(&job->in[place], 0, count, job->whole[place]);
    return job->whole[place] != NULL;
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

/* The C library's log1p and atanh take several times as long as its log. Good to 1e-13. */
static double log_one_plus(double x)
{
    return x < 0x1p-8 ? log1p(x) : log(1 + x);
}

static double inverse_tanh(double x)
{
    return copysign(log_one_plus(2 * fabs(x) / (1 - fabs(x))) / 2, x);
}

/* -ln s(x) is softplus(-x), and -ln(1 - s(x)) is softplus(x). */
static double cross_entropy(double x, double target, double weight, double pos_weight)
{
    double rest = log_one_plus(exp(-fabs(x)));
    return weight * (pos_weight * target * (MAX(-x, 0) + rest) + (1 - target) * (MAX(x, 0) + rest));
}

VB_CLONED static void map(enum vb_op op, double in[][VB_TENSOR_CHUNK], double value, int64_t count,
                          double *restrict y)
{
    const double *a = in[0], *b = in[1], *c = in[2], *d = in[3];
#define EACH(formula)                   \
    for (int64_t i = 0; i < count; i++) \
        y[i] = (formula);               \
    break
    switch (op) {
    case VB_OP_ADD:
        EACH(a[i] + b[i]);
    case VB_OP_SUB:
        EACH(a[i] - b[i]);
    case VB_OP_MUL:
        EACH(a[i] * b[i]);
    case VB_OP_SWIGLU:
        EACH(a[i] * b[i] * sigmoid(b[i]));
    case VB_OP_SIGMOID:
        EACH(sigmoid(a[i]));
    case VB_OP_SILU:
        EACH(a[i] * sigmoid(a[i]));
    case VB_OP_ATANH:
        EACH(inverse_tanh(a[i]));
    case VB_OP_RECIPROCAL:
        EACH(1 / a[i]);
    case VB_OP_ADDCMUL:
        EACH(a[i] + value * b[i] * c[i]);
    case VB_OP_CLIP:
        EACH(MAX(MIN(a[i], c[i]), b[i]));
    case VB_OP_BCE:
        EACH(cross_entropy(a[i], b[i], c[i], d[i]));
    default:
        EACH(op == VB_OP_ONES);
    }
}

/* Returns the chunk's sum. `in` has room for each input's values, and starts as ones, which is what
 * an absent weight is. */
static double map_chunk(const struct job *job, int64_t first, int64_t count, bool reduced,
                        double in[][VB_TENSOR_CHUNK])
{
    double *y = reduced ? in[VB_OPERATOR_OPERANDS - 1] : job->answer + first, sum = 0;
    for (int place = 1; place < VB_OPERATOR_OPERANDS; place++)
        if (job->in[place].name && job->op->id != VB_OP_ONES && job->op->id != VB_OP_ZEROS)
            vb_tensor_read(&job->in[place], first, count, in[place - 1]);
    map(job->op->id, in, job->attributes[0].value, count, y);
    for (int64_t i = 0; reduced && i < count; i++)
        sum += y[i];
    return sum;
}

static bool compute_elementwise(struct job *job, struct vb_error *error)
{
    int64_t count = vb_tensor_count(&job->in[1]);
    int64_t chunks = (int64_t)vb_divide_up((uint64_t)count, VB_TENSOR_CHUNK);
    int reduction = job->op->id == VB_OP_BCE ? (int)job->attributes[0].value : VB_REDUCE_NONE;
    g_autofree double *sums = vb_alloc((uint64_t)chunks, sizeof *sums, error);
    if (!sums)
        return false;
#pragma omp parallel num_threads(job->threads) if (count > WORTH_THREADS)
    {
        double in[VB_OPERATOR_OPERANDS][VB_TENSOR_CHUNK];
        for (int place = 0; place < VB_OPERATOR_OPERANDS; place++)
            for (int i = 0; i < VB_TENSOR_CHUNK; i++)
                in[place][i] = 1;
#pragma omp for
        for (int64_t i = 0; i < chunks; i++)
            sums[i] = map_chunk(job, i * VB_TENSOR_CHUNK,
                                MIN(VB_TENSOR_CHUNK, count - i * VB_TENSOR_CHUNK), reduction, in);
    }
    double total = 0;
    for (int64_t i = 0; i < chunks; i++)
        total += sums[i];
    if (reduction)
        job->answer[0] = reduction == VB_REDUCE_MEAN ? total / (double)count : total;
    return true;
}

/* Adds one term to each sum of a band: a product if p is 0, else a power of the difference. */
static inline __attribute__((always_inline)) void sum_band(double p, const double *const a[BAND],
                                                           const double *b, int64_t depth,
                                                           double sums[BAND][BAND_WIDTH])
{
    for (int64_t k = 0; k < depth; k++)
        for (int i = 0; i < BAND; i++)
            for (int j = 0; j < BAND_WIDTH; j++) {
                double x = a[i][k], y = b[k * BAND_WIDTH + j], gap = fabs(x - y), sum = sums[i][j];
                sums[i][j] = p == 0     ? sum + x * y
                             : p == 1   ? sum + gap
                             : p == 2   ? sum + gap * gap
                             : isinf(p) ? MAX(sum, gap)
                                        : sum + pow(gap, p);
            }
}

/* Each sum runs over k in order. Spelling out the usual p lets the compiler keep to one formula. */
VB_CLONED static void multiply_band(double p, const double *const a[BAND], const double *b,
                                    int64_t depth, double result[BAND][BAND_WIDTH])
{
    double sums[BAND][BAND_WIDTH] = {{0}};
    if (p == 0)
        sum_band(0, a, b, depth, sums);
    else if (p == 2)
        sum_band(2, a, b, depth, sums);
    else
        sum_band(p, a, b, depth, sums);
    memcpy(result, sums, sizeof sums);
}

struct product {
    int64_t m, n, depth;
    double p; /* 0 for gemm */
};

/* Columns of gemm's b, or rows of cdist's x2, as depth x BAND_WIDTH values. */
static void read_columns(const struct job *job, const struct product *product, int64_t batch,
                         int64_t first, double *columns)
{
    struct vb_tensor b = job->in[2];
    int64_t along = vb_stride_from_end(&b, product->p ? 1 : 2);
    int64_t across = vb_stride_from_end(&b, product->p ? 2 : 1);
    int64_t offset = batch % vb_size_from_end(&b, 3) * vb_stride_from_end(&b, 3) + first * across;
    int64_t width = MIN(BAND_WIDTH, product->n - first);
    struct vb_tensor part = {NULL,
                             (char *)b.data + offset * (int64_t)vb_elements[b.type].size,
                             b.type,
                             2,
                             {product->depth, width},
                             {along, across}};
    memset(columns, 0, (size_t)product->depth * BAND_WIDTH * sizeof *columns);
    for (int64_t k = 0; k < product->depth; k++)
        vb_tensor_read(&part, k * width, width, columns + k * BAND_WIDTH);
}

static void finish_sums(const struct job *job, double p, const double *sums, int64_t first,
                        int64_t count)
{
    double c[BAND_WIDTH] = {0}, beta = job->attributes[VB_GEMM_BETA].value;
    if (p == 0 && beta != 0)
        vb_tensor_read(&job->in[0], first, count, c);
    for (int64_t j = 0; j < count; j++)
        job->answer[first + j] = p == 0
                                     ? job->attributes[VB_GEMM_ALPHA].value * sums[j] + beta * c[j]
                                 : p == 2   ? sqrt(sums[j])
                                 : isinf(p) ? sums[j]
                                            : pow(sums[j], 1 / p);
}

static void multiply_columns(const struct job *job, const struct product *product, int64_t batch,
                             int64_t first, double *columns)
{
    int64_t m = product->m, n = product->n, depth = product->depth;
    const double *a = job->whole[1] + batch % vb_size_from_end(&job->in[1], 3) * m * depth;
    read_columns(job, product, batch, first, columns);
    for (int64_t top = 0; top < m; top += BAND) {
        const double *rows[BAND];
        double sums[BAND][BAND_WIDTH];
        for (int i = 0; i < BAND; i++)
            rows[i] = a + MIN(top + i, m - 1) * depth;
        multiply_band(product->p, rows, columns, depth, sums);
        for (int64_t i = 0; i < MIN(BAND, m - top); i++)
            finish_sums(job, product->p, sums[i], (batch * m + top + i) * n + first,
                        MIN(BAND_WIDTH, n - first));
    }
}

static bool compute_product(struct job *job, struct vb_error *error)
{
    const struct vb_tensor *out = &job->in[0];
    struct product product = {vb_size_from_end(out, 2), vb_size_from_end(out, 1),
                              vb_size_from_end(&job->in[1], 1),
                              job->op->id == VB_OP_CDIST ? job->attributes[0].value : 0};
    int64_t bands = (int64_t)vb_divide_up((uint64_t)product.n, BAND_WIDTH);
    int64_t room = product.depth * BAND_WIDTH;
    g_autofree double *scratch = vb_alloc((uint64_t)room * job->threads, sizeof *scratch, error);
    if (!scratch || !widen_whole(job, 1, error))
        return false;
#pragma omp parallel for num_threads(job->threads) if (vb_tensor_count(out) > \
                                                       WORTH_THREADS / (product.depth + 1))
    for (int64_t i = 0; i < vb_size_from_end(out, 3) * bands; i++)
        multiply_columns(job, &product, i / bands, i % bands * BAND_WIDTH,
                         scratch + omp_get_thread_num() * room);
    return true;
}

VB_CLONED static void rms_norm(const double *x, const double *w, int64_t width, double epsilon,
                               double *y)
{
    double sum = 0;
    for (int64_t i = 0; i < width; i++)
        sum += x[i] * x[i];
    double root = sqrt(sum / (double)width + epsilon);
    for (int64_t i = 0; i < width; i++)
        y[i] = x[i] * w[i] / root;
}

static void softmax_of_first(const double *x, int64_t visible, int64_t width, double *y)
{
    double top = -INFINITY, sum = 0;
    for (int64_t i = 0; i < visible; i++)
        top = MAX(top, x[i]);
    for (int64_t i = 0; i < visible; i++)
        sum += y[i] = exp(x[i] - top);
    for (int64_t i = 0; i < width; i++)
        y[i] = i < visible ? y[i] / sum : 0;
}

static void rope(const struct job *job, int64_t row, const double *x, int64_t pairs, double *y)
{
    int64_t token = row / vb_size_from_end(&job->in[1], 2) % vb_tensor_count(&job->in[2]);
    int64_t start = (int64_t)job->whole[2][token] * pairs;
    const double *sines = job->whole[3] + start, *cosines = job->whole[4] + start;
    bool halves = job->attributes[0].value == 1;
    for (int64_t k = 0; k < pairs; k++) {
        int64_t u = halves ? k : 2 * k, v = halves ? k + pairs : 2 * k + 1;
        y[u] = x[u] * cosines[k] - x[v] * sines[k];
        y[v] = x[u] * sines[k] + x[v] * cosines[k];
    }
}

static void compute_row(const struct job *job, int64_t row, double *x, struct vb_ranked *ranked)
{
    const struct vb_tensor *input = &job->in[vb_first_input(job->op)];
    int64_t width = vb_size_from_end(input, 1), height = vb_size_from_end(input, 2);
    int64_t first = row * vb_size_from_end(&job->in[0], 1);
    double *y = job->answer + first;
    bool clear = true;
    vb_tensor_read(input, row * width, width, x);
    if (job->op->id == VB_OP_RMS_NORM)
        rms_norm(x, job->whole[2], width, job->attributes[0].value, y);
    else if (job->op->id == VB_OP_CAUSAL_SOFTMAX)
        softmax_of_first(x, row % height + 1 + width - height, width, y);
    else if (job->op->id == VB_OP_ROPE)
        rope(job, row, x, width / 2, y);
    else if (job->op->id == VB_OP_RANDOM_SAMPLE)
        clear = vb_reference_sample(job->attributes, x, width, ranked, y);
    else if (job->op->id == VB_OP_TOPKSOFTMAX)
        clear =
            vb_reference_top_softmax(job->attributes, x, width, ranked, y, job->indices + first);
    else
        clear = vb_reference_route(job->attributes, x, job->whole[3], y, job->indices + first);
    if (!clear)
        y[0] = NAN;
}

static bool compute_rows(struct job *job, struct vb_error *error)
{
    int first_input = vb_first_input(job->op);
    for (int place = first_input + 1; job->op->operands[place].name; place++)
        if (!widen_whole(job, place, error))
            return false;
    int64_t width = vb_size_from_end(&job->in[first_input], 1);
    int64_t rows = vb_tensor_rows(&job->in[first_input]);
    int64_t threads = rows * width > WORTH_THREADS ? MIN(job->threads, rows) : 1;
    g_autofree double *x = vb_alloc((uint64_t)(threads * width), sizeof *x, error);
    g_autofree struct vb_ranked *ranked =
        vb_alloc((uint64_t)(threads * width), sizeof *ranked, error);
    if (!x || !ranked)
        return false;
#pragma omp parallel for num_threads(threads) schedule(guided)
    for (int64_t row = 0; row < rows; row++)
        compute_row(job, row, x + omp_get_thread_num() * width,
                    ranked + omp_get_thread_num() * width);
    return true;
}

bool vb_reference_compute(const struct vb_op_case *test, unsigned threads, struct vb_error *error)
{
    __attribute__((cleanup(free_job))) struct job job = {.op = test->op,
                                                         .attributes = test->call.attributes,
                                                         .answer = test->answers[0].data,
                                                         .indices = test->answers[1].data,
                                                         .threads = threads};
    for (int i = 0; i < VB_OPERATOR_OPERANDS; i++)
        job.in[i] = vb_tensor_as_stored(&test->call.tensors[i]);
    if (vb_tensor_count(&job.in[0]) == 0)
        return true;
    switch (test->op->id) {
    case VB_OP_REARRANGE:
        vb_tensor_copy(&test->answers[0], &job.in[1]);
        return true;
    case VB_OP_GEMM:
    case VB_OP_CDIST:
        return compute_product(&job, error);
    case VB_OP_BCE:
        job.in[4].rank = job.in[1].rank; /* pos_weight, repeated for every row */
        for (int d = 0; d < job.in[1].rank; d++) {
            job.in[4].shape[d] = job.in[1].shape[d];
            job.in[4].strides[d] = d == job.in[1].rank - 1 && test->call.tensors[4].strides[0];
        }
        return compute_elementwise(&job, error);
    default:
        return vb_is_elementwise(test->op) ? compute_elementwise(&job, error)
                                           : compute_rows(&job, error);
    }
}
