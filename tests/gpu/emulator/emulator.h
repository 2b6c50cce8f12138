/* A GPU for tests, on the host. It runs each thread of a block as a coroutine, and is stricter than
 * a real one wherever it can be: docs/gpu.md lists what it catches. A breach aborts the process. */
#ifndef VB_TESTS_GPU_EMULATOR_EMULATOR_H
#define VB_TESTS_GPU_EMULATOR_EMULATOR_H

#include <cstdint>
#include <cuda_runtime_api.h>
#include <functional>

#pragma GCC visibility push(default)
namespace emulator
{

[[noreturn]] void breach(const char *rule);

inline void require(bool holds, const char *rule)
{
    if (!holds)
        breach(rule);
}

/* Work runs only once someone waits for it, and device memory can be touched only by such work. */
void queue(cudaStream_t stream, std::function<void()> work);

bool is_device_memory(const void *start, size_t bytes);

/* No word of a kernel's argument may point into the host's memory. */
void check_argument(const void *argument, size_t bytes);

void launch(const void *kernel, dim3 grid, uint32_t threads, size_t shared, cudaStream_t stream,
            std::function<void()> body);

void run_grid(dim3 grid, uint32_t count, size_t shared, const std::function<void()> &body);

struct Running {
    dim3 thread, block, block_size, grid;
    void *shared;
    char *exchange; /* where the lanes of the warp leave their values for its next meeting */
};

extern Running running;

constexpr size_t LARGEST_EXCHANGE = 32;

/* Returns how many of the block's threads held. */
int meet_block(bool holds);
void meet_warp();

/* Returns every lane's value, which lasts until the next meeting. */
template <typename T> const T *meet_warp(const T &value)
{
    static_assert(sizeof(T) <= LARGEST_EXCHANGE);
    T *values = reinterpret_cast<T *>(running.exchange);
    values[running.thread.x % 32] = value;
    meet_warp();
    return values;
}

} // namespace emulator
#pragma GCC visibility pop

#endif
