/* gemm and cdist. cuBLAS takes every gemm whose layout it can express; a tiled kernel the rest. */
#include <optional>

#include "cuda/blas.h"
#include "cuda/operators/elements.cuh"

namespace gpu
{
namespace
{

constexpr int SIDE = 16, SPAN = 4, TILE = SIDE * SPAN, DEPTH = 16;

struct Matrix {
    AnyFloats values;
    int64_t rows, columns, row_stride, column_stride, batch_stride;

    explicit Matrix(const vb_tensor &tensor)
        : values{tensor.data, tensor.type}, rows(size_from_end(tensor, 2)),
          columns(size_from_end(tensor, 1)), row_stride(stride_from_end(tensor, 2)),
          column_stride(stride_from_end(tensor, 1)), batch_stride(stride_from_end(tensor, 3))
    {
    }
    Matrix transposed() const
    {
        Matrix other = *this;
        std::swap(other.rows, other.columns);
        std::swap(other.row_stride, other.column_stride);
        return other;
    }
    __device__ int64_t at(int64_t batch, int64_t row, int64_t column) const
    {
        return batch * batch_stride + row * row_stride + column * column_stride;
    }
};

/* out[i, j] comes of row i of a and row j of b. */
struct Pairing {
    Matrix out, a, b;
    int64_t batches;
    float p; /* of cdist's norm, or 0 for a product */
    float alpha, beta;

    __host__ __device__ int64_t tiles() const
    {
        return batches * divide_up(out.rows, TILE) * divide_up(out.columns, TILE);
    }
};

using Panel = float[DEPTH][TILE + 1];

/* Past an edge both panels hold zeros, which add nothing to any kind of sum. */
__device__ void load_panel(Panel &panel, const Matrix &from, int64_t batch, int64_t top,
                           int64_t left)
{
    for (int i = threadIdx.x; i < TILE * DEPTH; i += SIDE * SIDE) {
        const int64_t row = top + i / DEPTH, column = left + i % DEPTH;
        panel[i % DEPTH][i / DEPTH] = row < from.rows && column < from.columns
                                          ? from.values.narrow_at(from.at(batch, row, column))
                                          : 0;
    }
}

template <typename Add>
__device__ __forceinline__ void add_panels(const Panel &a, const Panel &b,
                                           float (&sums)[SPAN * SPAN], const Add &add)
{
    for (int k = 0; k < DEPTH; k++) {
        UNROLL
        for (int i = 0; i < SPAN * SPAN; i++)
            sums[i] = add(sums[i], a[k][threadIdx.x / SIDE + i / SPAN * SIDE],
                          b[k][threadIdx.x % SIDE + i % SPAN * SIDE]);
    }
}

__device__ void finish(const Pairing &pairing, int64_t at, float sum)
{
    const float p = pairing.p;
    const AnyFloats &out = pairing.out.values;
    if (p == 0)
        out.set(at,
                pairing.alpha * sum + (pairing.beta != 0 ? pairing.beta * out.narrow_at(at) : 0));
    else
        out.set(at, p == 2 ? sqrtf(sum) : p == 1 || p == INFINITY ? sum : powf(sum, 1 / p));
}

__global__ void pair_rows(Pairing pairing)
{
    __shared__ Panel a, b;
    const Matrix &out = pairing.out;
    const float p = pairing.p;
    const int64_t across = divide_up(out.columns, TILE), down = divide_up(out.rows, TILE);
    for (int64_t tile = blockIdx.x; tile < pairing.tiles(); tile += gridDim.x) {
        const int64_t left = tile % across * TILE, top = tile / across % down * TILE;
        const int64_t batch = tile / across / down;
        float sums[SPAN * SPAN] = {};
        for (int64_t k = 0; k < pairing.a.columns; k += DEPTH) {
            load_panel(a, pairing.a, batch, top, k);
            load_panel(b, pairing.b, batch, left, k);
            __syncthreads();
            if (p == 0)
                add_panels(a, b, sums, [](float sum, float x, float y) { return sum + x * y; });
            else if (p == 2)
                add_panels(a, b, sums,
                           [](float sum, float x, float y) { return sum + (x - y) * (x - y); });
            else if (p == 1)
                add_panels(a, b, sums,
                           [](float sum, float x, float y) { return sum + fabsf(x - y); });
            else if (p == INFINITY)
                add_panels(a, b, sums,
                           [](float sum, float x, float y) { return greater(sum, fabsf(x - y)); });
            else
                add_panels(a, b, sums, [p](float sum, float x, float y) {
                    return sum + powf(fabsf(x - y), p);
                });
            __syncthreads();
        }
        UNROLL
        for (int i = 0; i < SPAN * SPAN; i++) {
            const int64_t row = top + threadIdx.x / SIDE + i / SPAN * SIDE;
            const int64_t column = left + threadIdx.x % SIDE + i % SPAN * SIDE;
            if (row < out.rows && column < out.columns)
                finish(pairing, out.at(batch, row, column), sums[i]);
        }
    }
}

void launch_pairing(const Pairing &pairing, const Job &job)
{
    launch(pair_rows, {blocks_for(pairing.tiles(), 1), SIDE * SIDE}, job.stream, pairing);
}

/* The distance between columns, if each is dense and they follow one another. */
std::optional<int64_t> leading(const Matrix &matrix)
{
    const int64_t distance = matrix.columns == 1 ? matrix.rows : matrix.column_stride;
    if ((matrix.rows > 1 && matrix.row_stride != 1) || distance < matrix.rows || !matrix.rows ||
        std::max(distance, matrix.columns) > INT32_MAX || matrix.batch_stride < 0)
        return {};
    return distance;
}

std::optional<BlasMatrix> for_blas(const Matrix &matrix)
{
    const vb_element type = matrix.values.type;
    const bool transposed = !leading(matrix);
    const std::optional<int64_t> distance = leading(transposed ? matrix.transposed() : matrix);
    if (!distance || !matrix.columns)
        return {};
    return BlasMatrix{matrix.values.data,
                      type == VB_ELEMENT_F32   ? CUDA_R_32F
                      : type == VB_ELEMENT_F16 ? CUDA_R_16F
                                               : CUDA_R_16BF,
                      transposed, *distance, matrix.batch_stride};
}

} // namespace

void gemm(const Job &job)
{
    Matrix c(job.tensors[0]), a(job.tensors[1]), b(job.tensors[2]);
    const int64_t batches = size_from_end(job.tensors[0], 3);
    const auto alpha = static_cast<float>(job.attributes[0].value);
    const auto beta = static_cast<float>(job.attributes[1].value);
    const Pairing pairing = {c, a, b.transposed(), batches, 0, alpha, beta};
    if (!leading(c)) { /* the transpose of a product is that of the transposes, reversed */
        c = c.transposed();
        a = std::exchange(b, a.transposed()).transposed();
    }
    const std::optional<BlasMatrix> left = for_blas(a), right = for_blas(b), out = for_blas(c);
    const bool batches_interleave = batches > 1 && out && c.batch_stride < out->leading * c.columns;
    if (!left || !right || !leading(c) || batches_interleave || batches > INT32_MAX)
        return launch_pairing(pairing, job);
    static const Blas *blas = new Blas; /* never destroyed: the runtime may go first */
    blas->multiply({c.rows, c.columns, a.columns, *left, *right, *out, batches, alpha, beta},
                   job.stream);
}

void cdist(const Job &job)
{
    const vb_tensor *t = job.tensors;
    launch_pairing({Matrix(t[0]), Matrix(t[1]), Matrix(t[2]), size_from_end(t[0], 3),
                    static_cast<float>(job.attributes[0].value), 1, 0},
                   job);
}

} // namespace gpu
