/* The part of cuBLAS that the plug-in calls, with the checks that its manual lists. */
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <vector>

#include "emulator.h"

struct cublasContext {
    cudaStream_t stream;
};

namespace
{

struct Matrix {
    const void *values;
    cudaDataType type;
    bool transposed;
    int64_t rows, columns, leading, batch_stride;

    int64_t at(int64_t batch, int64_t row, int64_t column) const
    {
        return batch * batch_stride +
               (transposed ? row * leading + column : column * leading + row);
    }
    float get(int64_t place) const
    {
        return type == CUDA_R_32F ? static_cast<const float *>(values)[place]
               : type == CUDA_R_16F
                   ? __half2float(static_cast<const __half *>(values)[place])
                   : __bfloat162float(static_cast<const __nv_bfloat16 *>(values)[place]);
    }
    void set(int64_t place, float value) const
    {
        void *to = const_cast<void *>(values);
        if (type == CUDA_R_32F)
            static_cast<float *>(to)[place] = value;
        else if (type == CUDA_R_16F)
            static_cast<__half *>(to)[place] = __float2half_rn(value);
        else
            static_cast<__nv_bfloat16 *>(to)[place] = __float2bfloat16_rn(value);
    }
    bool is_valid(int64_t batches) const
    {
        const int64_t span = at(batches - 1, rows - 1, columns - 1) + 1;
        return leading >= std::max<int64_t>(transposed ? columns : rows, 1) &&
               emulator::is_device_memory(values, span * (type == CUDA_R_32F ? 4 : 2));
    }
    /* Row by row, or else column by column. */
    std::vector<float> widened(int64_t batch, bool by_rows) const
    {
        std::vector<float> all(rows * columns);
        for (int64_t row = 0; row < rows; row++)
            for (int64_t column = 0; column < columns; column++)
                all[by_rows ? row * columns + column : column * rows + row] =
                    get(at(batch, row, column));
        return all;
    }
};

void multiply(const Matrix &a, const Matrix &b, const Matrix &c, int64_t batch, float alpha,
              float beta)
{
    const std::vector<float> rows = a.widened(batch, true), columns = b.widened(batch, false);
    for (int64_t i = 0; i < c.rows; i++)
        for (int64_t j = 0; j < c.columns; j++) {
            float sum = 0;
            for (int64_t k = 0; k < a.columns; k++)
                sum += rows[i * a.columns + k] * columns[j * a.columns + k];
            const int64_t place = c.at(batch, i, j);
            c.set(place, alpha * sum + (beta != 0 ? beta * c.get(place) : 0));
        }
}

} // namespace

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    *handle = new cublasContext{};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t mode)
{
    emulator::require(mode != CUBLAS_TF32_TENSOR_OP_MATH, "TF32 is not float32");
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId)
{
    handle->stream = streamId;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetProperty(libraryPropertyType /*type*/, int *value)
{
    *value = 0;
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    return status == CUBLAS_STATUS_NOT_SUPPORTED ? "not supported" : "an invalid value";
}

cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
    const void *alpha, const void *A, cudaDataType Atype, int lda, long long strideA, const void *B,
    cudaDataType Btype, int ldb, long long strideB, const void *beta, void *C, cudaDataType Ctype,
    int ldc, long long strideC, int batchCount, cublasComputeType_t computeType,
    cublasGemmAlgo_t /*algo*/)
{
    const Matrix a = {A, Atype, transa != CUBLAS_OP_N, m, k, lda, strideA};
    const Matrix b = {B, Btype, transb != CUBLAS_OP_N, k, n, ldb, strideB};
    const Matrix c = {C, Ctype, false, m, n, ldc, strideC};
    if (computeType != CUBLAS_COMPUTE_32F || Atype != Btype ||
        (Ctype != Atype && Ctype != CUDA_R_32F))
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (!a.is_valid(batchCount) || !b.is_valid(batchCount) || !c.is_valid(batchCount))
        return CUBLAS_STATUS_INVALID_VALUE;
    const float gain = *static_cast<const float *>(alpha), kept = *static_cast<const float *>(beta);
    emulator::queue(handle->stream, [=] {
        for (int batch = 0; batch < batchCount; batch++)
            multiply(a, b, c, batch, gain, kept);
    });
    return CUBLAS_STATUS_SUCCESS;
}
