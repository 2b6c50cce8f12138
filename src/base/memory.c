#include "base/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    CACHE_LINE = 64,
    HUGE_PAGE = 2 << 20
};

void *vb_alloc(uint64_t count, size_t size, struct vb_error *error)
{
    size_t bytes = 0;
    void *memory = NULL;
    if (__builtin_mul_overflow(count, size, &bytes) ||
        posix_memalign(&memory, bytes >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE, bytes ? bytes : 1)) {
        vb_error_set(error, VB_ERROR_FAILED, "out of memory for %" PRIu64 " items of %zu bytes",
                     count, size);
        return NULL;
    }
    if (bytes >= HUGE_PAGE)
        madvise(memory, bytes, MADV_HUGEPAGE); /* only advice: small pages work too */
    return memory;
}

void *vb_alloc_sparse(size_t bytes, struct vb_error *error)
{
    void *memory = NULL;
    if (posix_memalign(&memory, CACHE_LINE, bytes ? bytes : 1) == 0)
        return memory;
    vb_error_set(error, VB_ERROR_FAILED, "out of memory for %zu bytes", bytes);
    return NULL;
}
