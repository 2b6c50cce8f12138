/* The CUDA runtime: memory, streams and launches. EMULATED_GPU_BYTES sets the size of the memory,
 * and EMULATED_GPU_LOG names a file that gets a line for each allocation and each wait. */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <sanitizer/asan_interface.h>
#include <set>
#include <sys/mman.h>
#include <unistd.h>
#include <utility>
#include <vector>

#include "emulator.h"

struct CUstream_st {
    std::vector<std::function<void()>> queued;
};

namespace emulator
{
namespace
{

constexpr size_t ALIGNMENT = 256, SHARED_BY_DEFAULT = 32 << 10, SHARED_ON_REQUEST = 227 << 10;
constexpr int GARBAGE = 0x7b; /* a huge number in every type */

using Ranges = std::map<char *, size_t, std::greater<>>;

std::recursive_mutex lock;
Ranges on_device, pinned;
std::set<cudaStream_t> streams;
std::map<const void *, size_t> shared_allowed;
size_t used;
thread_local cudaError_t last_error;

size_t capacity()
{
    const char *bytes = getenv("EMULATED_GPU_BYTES");
    return bytes ? strtoull(bytes, nullptr, 10) : size_t{4} << 30;
}

void log(const char *event, const void *subject)
{
    const char *path = getenv("EMULATED_GPU_LOG");
    if (FILE *file = path ? fopen(path, "a") : nullptr) {
        fprintf(file, "%s %p\n", event, subject);
        fclose(file);
    }
}

bool holds(const Ranges &ranges, const void *start, size_t bytes)
{
    auto range = ranges.lower_bound(static_cast<char *>(const_cast<void *>(start)));
    return range != ranges.end() &&
           static_cast<const char *>(start) + bytes <= range->first + range->second;
}

/* An allocation ends as near as its alignment allows to a page that is never opened. */
struct Pages {
    size_t page = getpagesize(), padded, bytes;

    explicit Pages(size_t size)
        : padded((size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT),
          bytes((padded + page - 1) / page * page)
    {
    }
    char *first(char *memory) const
    {
        return memory + padded - bytes;
    }
};

void protect_all(int access)
{
    for (auto [memory, size] : on_device)
        mprotect(Pages(size).first(memory), Pages(size).bytes, access);
}

void drain(cudaStream_t stream)
{
    if (stream->queued.empty())
        return;
    protect_all(PROT_READ | PROT_WRITE);
    for (const auto &work : std::exchange(stream->queued, {}))
        work();
    protect_all(PROT_NONE);
}

/* Freeing memory waits for the whole device. */
void drain_all()
{
    for (cudaStream_t stream : streams)
        drain(stream);
}

} // namespace

void queue(cudaStream_t stream, std::function<void()> work)
{
    std::lock_guard hold(lock);
    require(streams.contains(stream), "work must go on a live stream of the caller's own");
    stream->queued.push_back(std::move(work));
}

bool is_device_memory(const void *start, size_t bytes)
{
    std::lock_guard hold(lock);
    return holds(on_device, start, bytes);
}

void check_argument(const void *argument, size_t bytes)
{
    for (size_t at = 0; at + sizeof(char *) <= bytes; at += sizeof(char *)) {
        uintptr_t word = 0;
        unsigned char resident = 0;
        memcpy(&word, static_cast<const char *>(argument) + at, sizeof word);
        /* Other words may be pairs of numbers, or a small one and padding that GCC left uncleared.
         */
        bool is_mapped =
            word >> 46 == 1 && static_cast<uint32_t>(word) > UINT16_MAX &&
            mincore(reinterpret_cast<void *>(word - word % getpagesize()), 1, &resident) == 0;
        require(!is_mapped || is_device_memory(reinterpret_cast<void *>(word), 0),
                "a kernel was given a pointer to the host's memory");
    }
}

void launch(const void *kernel, dim3 grid, uint32_t threads, size_t shared, cudaStream_t stream,
            std::function<void()> body)
{
    std::lock_guard hold(lock);
    require(grid.x >= 1 && grid.x <= INT32_MAX && grid.y >= 1 && grid.y <= 65535 && grid.z == 1,
            "the grid is empty or too large");
    require(threads >= 32 && threads <= 1024 && threads % 32 == 0, "a block is 1 to 32 warps");
    require(shared <= std::max(SHARED_BY_DEFAULT, shared_allowed[kernel]),
            "that much shared memory must be asked for");
    queue(stream, [=, body = std::move(body)] { run_grid(grid, threads, shared, body); });
}

} // namespace emulator

using namespace emulator;

cudaError_t cudaGetLastError()
{
    return std::exchange(last_error, cudaSuccess);
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error == cudaErrorMemoryAllocation ? "out of memory" : "an emulated error";
}

cudaError_t cudaDriverGetVersion(int *version)
{
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = 1;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    return device ? cudaErrorInvalidDevice : cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *prop, int device)
{
    *prop = {.name = "an emulator on the host, not a GPU"};
    prop->major = 9;
    prop->multiProcessorCount = 2;
    prop->sharedMemPerBlockOptin = SHARED_ON_REQUEST;
    return cudaSetDevice(device);
}

cudaError_t cudaFuncSetAttribute(const void *func, cudaFuncAttribute attr, int value)
{
    std::lock_guard hold(lock);
    if (attr != cudaFuncAttributeMaxDynamicSharedMemorySize || size_t(value) > SHARED_ON_REQUEST)
        return cudaErrorInvalidValue;
    shared_allowed[func] = value;
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    std::lock_guard hold(lock);
    *total = capacity();
    *free = *total - used;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    std::lock_guard hold(lock);
    if (used + size > capacity())
        return last_error = cudaErrorMemoryAllocation;
    const Pages pages(size);
    void *mapped = mmap(nullptr, pages.bytes + pages.page, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(mapped != MAP_FAILED, "the host is out of memory");
    char *memory = static_cast<char *>(mapped) + pages.bytes - pages.padded;
    memset(mapped, GARBAGE, pages.bytes);
    ASAN_POISON_MEMORY_REGION(mapped, pages.bytes);
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    mprotect(mapped, pages.bytes + pages.page, PROT_NONE);
    used += on_device[memory] = size;
    log("allocate", *devPtr = memory);
    return cudaSuccess;
}

cudaError_t cudaFree(void *devPtr)
{
    std::lock_guard hold(lock);
    drain_all();
    auto freed = on_device.extract(static_cast<char *>(devPtr));
    require(!freed.empty(), "only device memory can be freed");
    const Pages pages(freed.mapped());
    ASAN_UNPOISON_MEMORY_REGION(pages.first(freed.key()), pages.bytes);
    munmap(pages.first(freed.key()), pages.bytes + pages.page);
    used -= freed.mapped();
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    std::lock_guard hold(lock);
    *ptr = memset(new char[size], GARBAGE, size);
    pinned[static_cast<char *>(*ptr)] = size;
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *ptr)
{
    std::lock_guard hold(lock);
    drain_all();
    require(pinned.erase(static_cast<char *>(ptr)), "only pinned memory can be unpinned");
    delete[] static_cast<char *>(ptr);
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int /*flags*/)
{
    std::lock_guard hold(lock);
    streams.insert(*pStream = new CUstream_st);
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    std::lock_guard hold(lock);
    require(streams.contains(stream), "only a live stream can be waited for");
    log("wait", stream);
    drain(stream);
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    std::lock_guard hold(lock);
    require(streams.erase(stream), "only a live stream can be destroyed");
    drain(stream);
    delete stream;
    return cudaSuccess;
}

/* An upload from pageable memory has read it by the time that it returns. */
cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    std::lock_guard hold(lock);
    const bool uploads = kind == cudaMemcpyHostToDevice;
    require(is_device_memory(uploads ? dst : src, count) &&
                !is_device_memory(uploads ? src : dst, count),
            "a copy must be between host memory and one device allocation, as its kind says");
    const auto *bytes = static_cast<const char *>(src);
    if (uploads && !holds(pinned, src, count))
        queue(stream,
              [=, kept = std::vector(bytes, bytes + count)] { memcpy(dst, kept.data(), count); });
    else
        queue(stream, [=] { memcpy(dst, src, count); });
    return cudaSuccess;
}
