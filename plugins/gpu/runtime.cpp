#include "gpu/runtime.h"

#include <fstream>
#include <mutex>

namespace gpu
{
namespace
{

constexpr int OLDEST_MAJOR = 8; /* the first with 16 x 8 x 32 products of int8 */

struct {
    std::mutex lock;
    uint64_t free_at_start = 0, held = 0, peak = 0;
} meter;

std::string version_text(int version)
{
    return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

std::string driver_text()
{
    int version = 0;
    check(cudaDriverGetVersion(&version), "reading the driver's version");
    std::string release;
    std::ifstream("/sys/module/nvidia/version") >> release;
    return release + (release.empty() ? "" : ", ") + "CUDA " + version_text(version);
}

Device open_device(int number)
{
    int count = 0, driver = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status != cudaSuccess) {
        bool has_driver = cudaDriverGetVersion(&driver) == cudaSuccess && driver;
        throw shim::Refusal(
            VB_ERROR_UNSUPPORTED,
            std::string("no GPU can be used: ") +
                (has_driver ? cudaGetErrorString(status) : "NVIDIA's driver is not installed"));
    }
    if (number >= count)
        throw shim::Refusal(VB_ERROR_UNSUPPORTED, "there is no GPU " + std::to_string(number) +
                                                      ": this machine shows " +
                                                      std::to_string(count));
    cudaDeviceProp facts;
    check(cudaGetDeviceProperties(&facts, number), "describing the GPU");
    if (facts.major < OLDEST_MAJOR)
        throw shim::Refusal(VB_ERROR_UNSUPPORTED, std::string(facts.name) +
                                                      " is too old: compute capability 8.0 "
                                                      "(Ampere) is the least");
    check(cudaSetDevice(number), "opening the GPU");
    meter.free_at_start = free_bytes();
    return {facts.name, driver_text(), "CUDA " + version_text(CUDART_VERSION),
            static_cast<uint32_t>(facts.multiProcessorCount),
            facts.sharedMemPerBlockOptin - STATIC_SHARED};
}

} // namespace

void check(cudaError_t status, const char *doing)
{
    if (status == cudaSuccess)
        return;
    cudaGetLastError(); /* or the next launch would report it again */
    bool unserved =
        status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion;
    throw shim::Refusal(unserved ? VB_ERROR_UNSUPPORTED : VB_ERROR_FAILED,
                        std::string(doing) + ": " + cudaGetErrorString(status));
}

const Device &device(int number)
{
    static const Device opened = open_device(number);
    return opened;
}

uint64_t free_bytes()
{
    size_t available = 0, total = 0;
    check(cudaMemGetInfo(&available, &total), "measuring GPU memory");
    return available;
}

uint64_t peak_bytes()
{
    size_t available = 0, total = 0;
    bool measured = cudaMemGetInfo(&available, &total) == cudaSuccess;
    std::lock_guard hold(meter.lock);
    if (measured && available < meter.free_at_start)
        meter.peak = std::max(meter.peak, meter.free_at_start - available);
    return meter.peak;
}

void restart_peak()
{
    std::lock_guard hold(meter.lock);
    meter.peak = meter.held;
}

void *allocate(Place place, size_t bytes)
{
    void *memory = nullptr;
    if (place == Place::PINNED) {
        check(cudaMallocHost(&memory, bytes), "pinning host memory");
        return memory;
    }
    cudaError_t status = cudaMalloc(&memory, bytes);
    if (status == cudaErrorMemoryAllocation) {
        cudaGetLastError();
        throw shim::Refusal(VB_ERROR_FAILED, "out of GPU memory: " + std::to_string(bytes) +
                                                 " more bytes are needed, and " +
                                                 std::to_string(free_bytes()) + " are free");
    }
    check(status, "allocating GPU memory");
    std::lock_guard hold(meter.lock);
    meter.peak = std::max(meter.peak, meter.held += bytes);
    return memory;
}

void release(Place place, void *memory, size_t bytes) noexcept
{
    if (!memory)
        return;
    if (place == Place::PINNED) {
        cudaFreeHost(memory);
        return;
    }
    cudaFree(memory);
    std::lock_guard hold(meter.lock);
    meter.held -= bytes;
}

Stream::Stream()
{
    device();
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
}

Stream::~Stream()
{
    cudaStreamDestroy(stream);
}

void Stream::copy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) const
{
    if (bytes)
        check(cudaMemcpyAsync(to, from, bytes, kind, stream), "copying between host and GPU");
}

void Stream::wait() const
{
    check(cudaStreamSynchronize(stream), "waiting for the GPU");
}

} // namespace gpu
