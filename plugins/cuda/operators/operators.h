/* The operators' kernels. A call's tensors and attributes are in the order of src/ops/operators.c,
 * and have been checked against its rules. Each function only queues its work. */
#ifndef VB_PLUGINS_CUDA_OPERATORS_OPERATORS_H
#define VB_PLUGINS_CUDA_OPERATORS_OPERATORS_H

#include "gpu/runtime.h"
#include "vecbench/operator.h"

namespace gpu
{

struct Job {
    const vb_tensor *tensors;
    const vb_attribute *attributes;
    const Stream &stream;
    Array<char> &scratch; /* kept from call to call */

    template <typename T> T *workspace(size_t count) const
    {
        return reinterpret_cast<T *>(scratch.reserve(count * sizeof(T)));
    }
};

enum class Formula {
    ADD,
    SUB,
    MUL,
    SWIGLU,
    SIGMOID,
    SILU,
    ATANH,
    RECIPROCAL,
    ADDCMUL,
    CLIP,
    ONES,
    ZEROS,
    COPY,
    CROSS_ENTROPY
};

void map(Formula formula, const Job &job);

void rms_norm(const Job &job);
void causal_softmax(const Job &job);
void rope(const Job &job);

void gemm(const Job &job);
void cdist(const Job &job);

void random_sample(const Job &job);
void topksoftmax(const Job &job);
void topkrouter(const Job &job);

/* The size and stride of an axis, where 1 is the last. A missing axis has size 1. */
inline int64_t size_from_end(const vb_tensor &tensor, int axis)
{
    return tensor.rank < axis ? 1 : tensor.shape[tensor.rank - axis];
}

inline int64_t stride_from_end(const vb_tensor &tensor, int axis)
{
    return size_from_end(tensor, axis) == 1 ? 0 : tensor.strides[tensor.rank - axis];
}

inline int64_t element_count(const vb_tensor &tensor)
{
    int64_t count = 1;
    for (int axis = 0; axis < tensor.rank; axis++)
        count *= tensor.shape[axis];
    return count;
}

} // namespace gpu

#endif
