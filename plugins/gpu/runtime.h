/* The CUDA runtime as the GPU plug-ins use it. Every failure is a shim::Refusal. */
#ifndef VB_PLUGINS_GPU_RUNTIME_H
#define VB_PLUGINS_GPU_RUNTIME_H

#include <cuda_runtime.h>
#include <string>
#include <utility>

#include "shim.h"

namespace gpu
{

constexpr uint32_t WARP = 32;
constexpr size_t STATIC_SHARED = 16 << 10; /* the most that any kernel declares */

__host__ __device__ constexpr uint64_t divide_up(uint64_t value, uint64_t step)
{
    return (value + step - 1) / step;
}

__host__ __device__ constexpr uint64_t round_up(uint64_t value, uint64_t step)
{
    return divide_up(value, step) * step;
}

void check(cudaError_t status, const char *doing);

struct Device {
    std::string name, driver, runtime;
    uint32_t multiprocessors;
    size_t dynamic_shared; /* the most that a block can ask for */
};

/* Opens the GPU of this number, which every later call then gets. Unsupported if there is none. */
const Device &device(int number = 0);

uint64_t free_bytes();

/* The most that this process has held: of its own arrays at any time, and of the whole device
 * whenever this was called, which takes in what libraries keep. */
uint64_t peak_bytes();
void restart_peak();

enum class Place {
    DEVICE,
    PINNED
};

void *allocate(Place place, size_t bytes);
void release(Place place, void *memory, size_t bytes) noexcept;

template <typename T, Place PLACE = Place::DEVICE> class Array
{
  public:
    Array() = default;
    Array(Array &&other) noexcept
    {
        *this = std::move(other);
    }
    Array &operator=(Array &&other) noexcept
    {
        std::swap(items, other.items);
        std::swap(room, other.room);
        return *this;
    }
    ~Array()
    {
        release(PLACE, items, bytes());
    }

    /* Makes room for `count` items. The old ones are lost if it has to grow. */
    T *reserve(size_t count)
    {
        if (count > room) {
            *this = Array();
            items = static_cast<T *>(allocate(PLACE, count * sizeof(T)));
            room = count;
        }
        return items;
    }
    T *data() const
    {
        return items;
    }
    size_t bytes() const
    {
        return room * sizeof(T);
    }

  private:
    T *items = nullptr;
    size_t room = 0;
};

template <typename T> using Pinned = Array<T, Place::PINNED>;

/* Work is only queued on a stream: pinned memory that it uses must be left alone until `wait`. */
class Stream
{
  public:
    Stream();
    Stream(const Stream &) = delete;
    Stream &operator=(const Stream &) = delete;
    ~Stream();

    cudaStream_t handle() const
    {
        return stream;
    }
    template <typename T> T *upload(T *to, const T *from, size_t count) const
    {
        copy(to, from, count * sizeof(T), cudaMemcpyHostToDevice);
        return to;
    }
    template <typename T> T *upload(Array<T> &to, const T *from, size_t count) const
    {
        return upload(to.reserve(count), from, count);
    }
    template <typename T> T *download(T *to, const T *from, size_t count) const
    {
        copy(to, from, count * sizeof(T), cudaMemcpyDeviceToHost);
        return to;
    }
    void copy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) const;
    void wait() const;

  private:
    cudaStream_t stream = nullptr;
};

} // namespace gpu

#endif
