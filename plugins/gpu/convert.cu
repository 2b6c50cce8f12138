#include <cuda_fp16.h>

#include "gpu/kernel.cuh"
#include "gpu/rows.h"

namespace gpu
{
namespace
{

constexpr uint32_t THREADS = 256;

__device__ double gain_of(const Conversion &conversion, const float *row)
{
    bool is_int8 = conversion.precision == Precision::INT8;
    if (is_int8 && conversion.int8_gain == 0) {
        float top = 0;
        for (uint32_t i = lane(); i < conversion.dim; i += WARP)
            top = greater(top, fabsf(row[i]));
        top = warp_max(top);
        return top > 0 ? INT8_MAX / static_cast<double>(top) : 0;
    }
    double gain = is_int8 ? conversion.int8_gain : 1, squares = 0;
    if (conversion.metric != VB_COSINE)
        return gain;
    UNROLL_8
    for (uint32_t i = lane(); i < conversion.dim; i += WARP)
        squares += static_cast<double>(row[i]) * row[i];
    squares = warp_sum(squares);
    return squares > 0 ? gain / sqrt(squares) : 0;
}

/* Returns the value as it was stored. */
__device__ float store(Precision precision, char *to, uint64_t at, float value)
{
    if (precision == Precision::FLOAT32)
        return reinterpret_cast<float *>(to)[at] = value;
    if (precision == Precision::FLOAT16) {
        __half stored = __float2half_rn(value);
        reinterpret_cast<__half *>(to)[at] = stored;
        return __half2float(stored);
    }
    value = rintf(greater(lesser(value, 127.0F), -127.0F));
    reinterpret_cast<int8_t *>(to)[at] = static_cast<int8_t>(value);
    return value;
}

/* A warp to a row. */
__global__ void convert_rows(Conversion conversion, const float *__restrict__ rows, uint64_t count,
                             char *__restrict__ to, float *half_squares)
{
    for (uint64_t row = grid_thread() / WARP; row < count; row += grid_threads() / WARP) {
        const float *from = rows + row * conversion.dim;
        double gain = gain_of(conversion, from);
        float squares = 0;
        UNROLL_8
        for (uint32_t i = lane(); i < conversion.pitch(); i += WARP) {
            float value = i < conversion.dim ? static_cast<float>(from[i] * gain) : 0;
            value = store(conversion.precision, to, row * conversion.pitch() + i, value);
            squares += value * value;
        }
        if (!half_squares)
            continue;
        squares = warp_sum(squares);
        if (lane() == 0)
            half_squares[row] = squares / 2;
    }
}

} // namespace

void convert(const Conversion &conversion, const float *rows, uint64_t count, char *to,
             float *half_squares, const Stream &stream)
{
    launch(convert_rows, {blocks_for(count, THREADS / WARP), THREADS}, stream, conversion, rows,
           count, to, half_squares);
}

} // namespace gpu
