/* Keys, their bounds, and exact distances. */
#ifndef VB_PLUGINS_CUDA_KEYS_CUH
#define VB_PLUGINS_CUDA_KEYS_CUH

#include "cuda/kernels.h"
#include "gpu/kernel.cuh"

namespace gpu
{

/* Whole numbers in the order of the floats. */
__device__ inline uint32_t ordinal(float key)
{
    uint32_t bits = __float_as_uint(key);
    return bits >> 31 ? ~bits : bits | 1U << 31;
}

__device__ inline float from_ordinal(uint32_t bits)
{
    return __uint_as_float(bits >> 31 ? bits ^ 1U << 31 : ~bits);
}

__device__ inline float estimate(const Terms &row, const Terms &query, int product)
{
    return row.floor - static_cast<float>(product) * row.scale * query.scale;
}

/* By Cauchy-Schwarz. */
__device__ inline float lower_bound(const Terms &row, const Terms &query, float estimated)
{
    return estimated - query.residual * row.norm - query.norm * row.residual;
}

__device__ inline const int4 *codes_of(const Codes &codes, uint64_t row)
{
    return reinterpret_cast<const int4 *>(codes.values + row * codes.stride);
}

/* The product of two rows of codes, by a team of adjacent lanes. An idle team gives a stride of 0,
 * since the whole warp must make the call. */
template <uint32_t TEAM> __device__ int code_product(const int4 *a, const int4 *b, uint32_t stride)
{
    int sum = 0;
    UNROLL_8
    for (uint32_t i = threadIdx.x % TEAM; i < stride / sizeof(int4); i += TEAM) {
        int4 x = a[i], y = b[i];
        sum = __dp4a(x.x, y.x, __dp4a(x.y, y.y, __dp4a(x.z, y.z, __dp4a(x.w, y.w, sum))));
    }
    return warp_sum<TEAM>(sum);
}

__device__ inline float product_key(const Scorer &scorer, uint32_t query, uint32_t row)
{
    return (scorer.half_squares ? scorer.half_squares[row] : 0) -
           scorer.products[query * scorer.product_pitch + row];
}

/* Never fused into one rounding, because the CPU's sums are not. */
__device__ inline double add_product(double sum, double a, double b)
{
    return __dadd_rn(sum, __dmul_rn(a, b));
}

/* The same bits as src/exact/distance.c gives: a lane holds one of its 32 partial sums. */
__device__ inline double exact_distance(vb_metric metric, const float *query, double query_length,
                                        const float *row, uint32_t dim)
{
    double sum = 0, squares = 0;
    UNROLL_8
    for (uint32_t i = lane(); i < dim; i += WARP) {
        double a = query[i], b = row[i];
        if (metric == VB_L2)
            a = b = a - b;
        sum = add_product(sum, a, b);
        if (metric == VB_COSINE)
            squares = add_product(squares, b, b);
    }
    sum = warp_sum(sum);
    if (metric != VB_COSINE)
        return metric == VB_IP ? 0 - sum : sum;
    double lengths = query_length * sqrt(warp_sum(squares));
    return lengths == 0 ? 1 : greater(lesser(1 - sum / lengths, 2.0), 0.0);
}

} // namespace gpu

#endif
