/* Lets a host compiler build the kernels: included before every file of the emulated plug-ins.
 * Types and the runtime's declarations are the toolkit's own. */
#ifndef VB_TESTS_GPU_EMULATOR_DEVICE_H
#define VB_TESTS_GPU_EMULATOR_DEVICE_H

/* Blocks run one at a time, so they can share one copy. */
#define __shared__ static
#define __launch_bounds__(...)
#define UNROLL
#define UNROLL_8

#include <bit>
#include <cstring>
#include <cuda_runtime.h>
#include <math.h>
#include <utility>

#include "emulator.h"

#define threadIdx (emulator::running.thread)
#define blockIdx (emulator::running.block)
#define blockDim (emulator::running.block_size)
#define gridDim (emulator::running.grid)

inline int __syncthreads_count(int holds)
{
    return emulator::meet_block(holds);
}

inline void __syncthreads()
{
    emulator::meet_block(false);
}

inline void __syncwarp()
{
    emulator::meet_warp(0);
}

template <typename T> T __shfl_xor_sync(unsigned mask, T value, int distance)
{
    emulator::require(mask == UINT32_MAX, "only whole warps may shuffle");
    return emulator::meet_warp(value)[threadIdx.x % 32 ^ distance];
}

inline unsigned __ballot_sync(unsigned mask, int holds)
{
    emulator::require(mask == UINT32_MAX, "only whole warps may vote");
    const int *votes = emulator::meet_warp(holds);
    unsigned bits = 0;
    for (int lane = 0; lane < 32; lane++)
        bits |= (votes[lane] ? 1U : 0U) << lane;
    return bits;
}

/* A thread runs until it meets the others, so nothing can come between these steps. */
inline unsigned atomicAdd(unsigned *address, unsigned value)
{
    return std::exchange(*address, *address + value);
}

inline unsigned atomicCAS(unsigned *address, unsigned expected, unsigned value)
{
    return std::exchange(*address, *address == expected ? value : *address);
}

inline int __dp4a(int a, int b, int sum)
{
    for (int shift = 0; shift < 32; shift += 8)
        sum += static_cast<int8_t>(a >> shift) * static_cast<int8_t>(b >> shift);
    return sum;
}

inline float __double2float_ru(double value)
{
    float nearest = static_cast<float>(value);
    return nearest < value ? nextafterf(nearest, INFINITY) : nearest;
}

#define __ldg(address) (*(address))
#define __popc __builtin_popcount
#define __ffs __builtin_ffs
#define __float_as_uint std::bit_cast<unsigned>
#define __uint_as_float std::bit_cast<float>
#define __dadd_rn(a, b) ((a) + (b))
#define __dmul_rn(a, b) ((a) * (b))

/* The first section of plugins/gpu/kernel.cuh. */
namespace gpu
{

template <typename... Parameters>
void enqueue(void (*kernel)(Parameters...), dim3 grid, uint32_t threads, size_t shared,
             cudaStream_t stream, Parameters... arguments)
{
    (__builtin_clear_padding(&arguments), ...);
    (emulator::check_argument(&arguments, sizeof arguments), ...);
    emulator::launch(reinterpret_cast<const void *>(kernel), grid, threads, shared, stream,
                     [=] { kernel(arguments...); });
}

inline void *dynamic_shared()
{
    return emulator::running.shared;
}

/* mma.m16n8k32 for s8, with the fragments as PTX's manual lays them out. */
inline void multiply_bytes(int (&sums)[4], int a0, int a1, int a2, int a3, int b0, int b1)
{
    struct Fragments {
        int a[4], b[2];
    };
    const Fragments *lanes = emulator::meet_warp(Fragments{{a0, a1, a2, a3}, {b0, b1}});
    const unsigned group = threadIdx.x % 32 / 4, in_group = threadIdx.x % 4;
    for (unsigned i = 0; i < 4; i++) {
        const unsigned row = group + 8 * (i / 2), column = 2 * in_group + i % 2;
        for (unsigned k = 0; k < 32; k += 4) {
            const int a = lanes[row % 8 * 4 + k % 16 / 4].a[row / 8 + 2 * (k / 16)];
            const int b = lanes[column * 4 + k % 16 / 4].b[k / 16];
            sums[i] = a && b ? __dp4a(a, b, sums[i]) : sums[i];
        }
    }
}

} // namespace gpu

#endif
