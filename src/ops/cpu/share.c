#include <omp.h>
#include <unistd.h>

#include "ops/cpu/cpu.h"

/* Less work than this is finished sooner than another thread can be woken for it. */
static const double bytes_per_thread = 96 << 10;

unsigned vb_cpu_threads(const struct vb_cpu_call *call, double bytes)
{
    return (unsigned)MAX(1, MIN(call->threads, bytes / bytes_per_thread));
}

double vb_cpu_share(unsigned threads, size_t units,
                    double (*work)(const void *context, size_t first, size_t end),
                    const void *context)
{
    threads = (unsigned)MIN(threads, units);
    if (threads <= 1)
        return work(context, 0, units);
    double sum = 0;
#pragma omp parallel num_threads(threads) reduction(+ : sum)
    {
        size_t team = (size_t)omp_get_num_threads(), member = (size_t)omp_get_thread_num();
        sum += work(context, units * member / team, units * (member + 1) / team);
    }
    return sum;
}

/* Some CPUs report the sum of several caches, of which a core reaches one. */
bool vb_cpu_should_stream(double bytes)
{
    static const long usual_cache = 32L << 20;
    static _Atomic long cache;
    if (!cache) {
        long reported = sysconf(_SC_LEVEL3_CACHE_SIZE);
        cache = reported > 0 ? MIN(reported, usual_cache) : usual_cache;
    }
    return bytes >= (double)cache;
}

const void *vb_cpu_dense_row(const struct vb_cpu_call *call, const struct vb_tensor *tensor,
                             const void *at, void *spare)
{
    ptrdiff_t size = (ptrdiff_t)vb_elements[tensor->type].size,
              stride = vb_stride_from_end(tensor, 1);
    if (stride == 1)
        return at;
    call->kernels->move((struct vb_plane){spare, 0, size},
                        (struct vb_plane){(char *)at, 0, stride * size}, 1,
                        (size_t)vb_size_from_end(tensor, 1), (size_t)size, false);
    return spare;
}
