/* The one call that the plug-in makes of cuBLAS. */
#ifndef VB_PLUGINS_CUDA_BLAS_H
#define VB_PLUGINS_CUDA_BLAS_H

#include <cublas_v2.h>

#include "gpu/runtime.h"

namespace gpu
{

/* A matrix in cuBLAS's terms: column by column, or else transposed. */
struct BlasMatrix {
    const void *values;
    cudaDataType type;
    bool transposed;
    int64_t leading, batch_stride;
};

struct BlasProduct {
    int64_t m, n, k;
    BlasMatrix a, b, c; /* c = alpha * a * b + beta * c, and is not transposed */
    int64_t batches = 1;
    float alpha = 1, beta = 0;
};

class Blas
{
  public:
    Blas();
    Blas(const Blas &) = delete;
    Blas &operator=(const Blas &) = delete;
    ~Blas();

    /* Sums in float32, and never rounds float32 inputs to TF32. Sizes must fit an int. */
    void multiply(const BlasProduct &product, const Stream &stream) const;

    static std::string version();

  private:
    cublasHandle_t handle = nullptr;
};

} // namespace gpu

#endif
