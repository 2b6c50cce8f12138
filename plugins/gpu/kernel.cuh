/* What kernels share. Only the first section is beyond a host compiler: the tests replace it with
 * tests/gpu/emulator/device.h, and run everything else as it stands. */
#ifndef VB_PLUGINS_GPU_KERNEL_CUH
#define VB_PLUGINS_GPU_KERNEL_CUH

#include "gpu/runtime.h"

namespace gpu
{

#ifdef __CUDACC__
#define UNROLL _Pragma("unroll")
#define UNROLL_8 _Pragma("unroll 8")

template <typename... Parameters>
void enqueue(void (*kernel)(Parameters...), dim3 grid, uint32_t threads, size_t shared,
             cudaStream_t stream, Parameters... arguments)
{
    kernel<<<grid, threads, shared, stream>>>(arguments...);
}

__device__ inline void *dynamic_shared()
{
    extern __shared__ int4 block_memory[];
    return block_memory;
}

/* On tensor cores, a warp adds the product of 16 x 32 and 32 x 8 signed bytes to 16 x 8 sums. With
 * g = lane / 4 and t = lane % 4, a lane holds bytes 4t.. and 16 + 4t.. of rows g (a0, a2) and g + 8
 * (a1, a3) and of column g (b0, b1), and the sums of those two rows with columns 2t and 2t + 1. */
__device__ inline void multiply_bytes(int (&sums)[4], int a0, int a1, int a2, int a3, int b0,
                                      int b1)
{
    asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
                 : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}
#endif

constexpr uint32_t ALL_LANES = 0xffffffff, MAX_THREADS = 1024;

struct Shape {
    dim3 grid;
    uint32_t threads;
    size_t shared = 0;
};

template <typename... Parameters>
void launch(void (*kernel)(Parameters...), const Shape &shape, const Stream &stream,
            std::type_identity_t<Parameters>... arguments)
{
    /* Always the same amount, since threads that launch one kernel share the setting. */
    if (shape.shared + STATIC_SHARED > 48 << 10)
        check(cudaFuncSetAttribute(reinterpret_cast<const void *>(kernel),
                                   cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   static_cast<int>(device().dynamic_shared)),
              "asking for shared memory");
    enqueue(kernel, shape.grid, shape.threads, shape.shared, stream.handle(), arguments...);
    check(cudaGetLastError(), "launching a kernel");
}

/* A grid for a kernel that strides over its items, `each` of them to a block at a time. */
inline uint32_t blocks_for(uint64_t items, uint64_t each)
{
    return static_cast<uint32_t>(
        std::clamp<uint64_t>(divide_up(items, each), 1, 128 * device().multiprocessors));
}

/* A few blocks finish soonest if each is large; many fill the GPU best if each is small. */
inline uint32_t threads_for(uint64_t blocks)
{
    return blocks <= device().multiprocessors ? MAX_THREADS : 256;
}

template <typename T> __host__ __device__ constexpr T lesser(T a, T b)
{
    return b < a ? b : a;
}

template <typename T> __host__ __device__ constexpr T greater(T a, T b)
{
    return a < b ? b : a;
}

__device__ inline uint32_t lane()
{
    return threadIdx.x % WARP;
}

__device__ inline uint64_t grid_thread()
{
    return static_cast<uint64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ inline uint64_t grid_threads()
{
    return static_cast<uint64_t>(gridDim.x) * blockDim.x;
}

/* Folds each team of adjacent lanes in halves, as the CPU folds the partial sums of truth. */
template <uint32_t TEAM = WARP, typename T> __device__ T warp_sum(T value)
{
    UNROLL
    for (uint32_t half = TEAM / 2; half; half /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, half);
    return value;
}

template <typename T> __device__ T warp_max(T value)
{
    UNROLL
    for (uint32_t half = WARP / 2; half; half /= 2)
        value = greater(value, __shfl_xor_sync(ALL_LANES, value, half));
    return value;
}

} // namespace gpu

#endif
