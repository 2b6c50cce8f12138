#include "cuda/blas.h"

namespace gpu
{
namespace
{

void check(cublasStatus_t status, const char *doing)
{
    if (status != CUBLAS_STATUS_SUCCESS)
        throw shim::Refusal(status == CUBLAS_STATUS_NOT_SUPPORTED ? VB_ERROR_UNSUPPORTED
                                                                  : VB_ERROR_FAILED,
                            std::string("cuBLAS: ") + doing + ": " + cublasGetStatusString(status));
}

cublasOperation_t operation(const BlasMatrix &matrix)
{
    return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

} // namespace

Blas::Blas()
{
    check(cublasCreate(&handle), "starting");
    cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
}

Blas::~Blas()
{
    cublasDestroy(handle);
}

void Blas::multiply(const BlasProduct &product, const Stream &stream) const
{
    const BlasMatrix &a = product.a, &b = product.b, &c = product.c;
    check(cublasSetStream(handle, stream.handle()), "choosing a stream");
    check(cublasGemmStridedBatchedEx(
              handle, operation(a), operation(b), static_cast<int>(product.m),
              static_cast<int>(product.n), static_cast<int>(product.k), &product.alpha, a.values,
              a.type, static_cast<int>(a.leading), a.batch_stride, b.values, b.type,
              static_cast<int>(b.leading), b.batch_stride, &product.beta,
              const_cast<void *>(c.values), c.type, static_cast<int>(c.leading), c.batch_stride,
              static_cast<int>(product.batches), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
          "multiplying");
}

std::string Blas::version()
{
    std::string text = "cuBLAS";
    for (libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
        int number = 0;
        check(cublasGetProperty(part, &number), "reading the version");
        text.append(part == MAJOR_VERSION ? " " : ".").append(std::to_string(number));
    }
    return text;
}

} // namespace gpu
