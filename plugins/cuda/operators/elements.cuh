/* Element types, and reading and writing them 16 bytes at a time. */
#ifndef VB_PLUGINS_CUDA_OPERATORS_ELEMENTS_CUH
#define VB_PLUGINS_CUDA_OPERATORS_ELEMENTS_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cuda/operators/operators.h"
#include "gpu/kernel.cuh"

namespace gpu
{

/* The type that arithmetic on T is done in. */
template <typename T>
using Wide = std::conditional_t<std::is_integral_v<T> || std::is_same_v<T, double>, T, float>;

/* Calls `work` with a value of the float type. */
template <typename Work> void with_float_type(vb_element type, const Work &work)
{
    if (type == VB_ELEMENT_F32)
        work(float{});
    else if (type == VB_ELEMENT_F16)
        work(__half{});
    else if (type == VB_ELEMENT_BF16)
        work(__nv_bfloat16{});
    else
        work(double{});
}

/* For kernels whose time goes elsewhere, and which are therefore compiled once for all types. */
struct AnyFloats {
    void *data;
    vb_element type;

    __device__ double operator[](int64_t at) const
    {
        return type == VB_ELEMENT_F64 ? static_cast<const double *>(data)[at] : narrow_at(at);
    }
    /* These two are not for F64. */
    __device__ float narrow_at(int64_t at) const
    {
        return type == VB_ELEMENT_F32 ? static_cast<const float *>(data)[at]
               : type == VB_ELEMENT_F16
                   ? __half2float(static_cast<const __half *>(data)[at])
                   : __bfloat162float(static_cast<const __nv_bfloat16 *>(data)[at]);
    }
    __device__ void set(int64_t at, float value) const
    {
        if (type == VB_ELEMENT_F32)
            static_cast<float *>(data)[at] = value;
        else if (type == VB_ELEMENT_F16)
            static_cast<__half *>(data)[at] = __float2half_rn(value);
        else
            static_cast<__nv_bfloat16 *>(data)[at] = __float2bfloat16_rn(value);
    }
};

template <typename T> constexpr int PACK = sizeof(int4) / sizeof(T);

/* Elements as they were read. Nothing waits for the read until one is used. */
template <typename T> struct Pack {
    int4 bits = {};

    __device__ Wide<T> operator[](int i) const
    {
        T value;
        memcpy(static_cast<void *>(&value), reinterpret_cast<const char *>(&bits) + i * sizeof(T),
               sizeof(T));
        return static_cast<Wide<T>>(value);
    }
    __device__ void set_stored(int i, T value)
    {
        memcpy(reinterpret_cast<char *>(&bits) + i * sizeof(T), &value, sizeof(T));
    }
    __device__ void set(int i, Wide<T> value)
    {
        set_stored(i, static_cast<T>(value));
    }
};

/* `count` elements, `stride` apart. */
template <typename T> struct Line {
    T *first;
    int64_t stride, count;

    /* The pack that starts at element `at`, with zeros past the end. */
    __device__ Pack<T> read(int64_t at) const
    {
        Pack<T> pack;
        if (is_one_access(at)) {
            pack.bits = *reinterpret_cast<const int4 *>(first + at);
            return pack;
        }
        UNROLL
        for (int i = 0; i < PACK<T>; i++)
            if (at + i < count)
                pack.set_stored(i, first[(at + i) * stride]);
        return pack;
    }

    __device__ void write(int64_t at, const Pack<T> &pack) const
    {
        if (is_one_access(at)) {
            *reinterpret_cast<int4 *>(first + at) = pack.bits;
            return;
        }
        UNROLL
        for (int i = 0; i < PACK<T>; i++)
            if (at + i < count)
                first[(at + i) * stride] = static_cast<T>(pack[i]);
    }

  private:
    __device__ bool is_one_access(int64_t at) const
    {
        return stride == 1 && at + PACK<T> <= count &&
               reinterpret_cast<uintptr_t>(first + at) % sizeof(int4) == 0;
    }
};

/* A tensor of up to four axes, as lines along the last. */
struct Lines {
    void *data;
    int64_t sizes[4], strides[4]; /* from the last axis back */

    explicit Lines(const vb_tensor &tensor) : data(tensor.data)
    {
        for (int axis = 0; axis < 4; axis++) {
            sizes[axis] = size_from_end(tensor, axis + 1);
            strides[axis] = stride_from_end(tensor, axis + 1);
        }
    }
    __host__ __device__ int64_t count() const
    {
        return sizes[1] * sizes[2] * sizes[3];
    }
    __device__ int64_t offset(int64_t line) const
    {
        int64_t plane = line / sizes[1], volume = plane / sizes[2];
        return (line - plane * sizes[1]) * strides[1] + (plane - volume * sizes[2]) * strides[2] +
               volume * strides[3];
    }
    template <typename T> __device__ Line<T> at(int64_t line) const
    {
        return {static_cast<T *>(data) + offset(line), strides[0], sizes[0]};
    }
};

/* Every thread gets the result. */
template <bool IS_MAX, typename T> __device__ T block_fold(T value)
{
    __shared__ T of_warp[MAX_THREADS / WARP];
    value = IS_MAX ? warp_max(value) : warp_sum(value);
    __syncthreads();
    if (lane() == 0)
        of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    value = lane() < blockDim.x / WARP ? of_warp[lane()] : IS_MAX ? of_warp[0] : 0;
    return IS_MAX ? warp_max(value) : warp_sum(value);
}

template <typename T> __device__ T block_sum(T value)
{
    return block_fold<false>(value);
}

template <typename T> __device__ T block_max(T value)
{
    return block_fold<true>(value);
}

/* For a block that takes a line of so many packs: about four to a thread. */
inline uint32_t threads_for_line(int64_t packs)
{
    return static_cast<uint32_t>(
        std::clamp<uint64_t>(round_up(divide_up(packs, 4), WARP), WARP, MAX_THREADS));
}

} // namespace gpu

#endif
