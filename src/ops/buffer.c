#include "ops/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    BAND = 4096,
    FENCE = 2 << 20, /* wide enough to stop a write that is whole rows out */
    CACHE_LINE = 64
};

bool vb_buffer_create(struct vb_buffer *buffer, const struct vb_tensor *layout,
                      enum vb_filler filler, const struct vb_device_memory *memory,
                      struct vb_error *error)
{
    int64_t origin = 0, span = vb_tensor_span(layout, &origin);
    size_t item = vb_elements[layout->type].size;
    size_t size = vb_round_up((size_t)span * item + 2 * (size_t)BAND, (uint64_t)getpagesize());
    unsigned char *map =
        mmap(NULL, size + 2 * (size_t)FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (map != MAP_FAILED)
        *buffer = (struct vb_buffer){*layout, map + FENCE, size, filler, memory, NULL};
    if (map == MAP_FAILED || mprotect(buffer->bytes, size, PROT_READ | PROT_WRITE) != 0)
        return VB_FAIL(error, "out of memory for the %zu bytes of %s", size, layout->name);
    if (size > FENCE)
        madvise(buffer->bytes, size, MADV_HUGEPAGE); /* only advice: small pages work too */
    memset(buffer->bytes, (int)filler, size);
    buffer->host.data = buffer->bytes + BAND + (size_t)origin * item;
    return !memory || memory->allocate(&buffer->on_device, size, error);
}

void vb_buffer_free(struct vb_buffer *buffer)
{
    if (buffer->on_device)
        buffer->memory->release(buffer->on_device);
    if (buffer->bytes)
        munmap(buffer->bytes - FENCE, buffer->size + 2 * (size_t)FENCE);
    *buffer = (struct vb_buffer){0};
}

void *vb_buffer_address(const struct vb_buffer *buffer)
{
    ptrdiff_t offset = (unsigned char *)buffer->host.data - buffer->bytes;
    return buffer->memory ? (char *)buffer->on_device + offset : buffer->host.data;
}

bool vb_buffer_upload(const struct vb_buffer *buffer, struct vb_error *error)
{
    return !buffer->memory ||
           buffer->memory->upload(buffer->on_device, buffer->bytes, buffer->size, error);
}

bool vb_buffer_download(const struct vb_buffer *buffer, struct vb_error *error)
{
    return !buffer->memory ||
           buffer->memory->download(buffer->bytes, buffer->on_device, buffer->size, error);
}

bool vb_buffer_find_stray_write(const struct vb_buffer *buffer, int64_t *offset)
{
    uint64_t word = UINT64_MAX / 0xff * buffer->filler;
    struct vb_tensor filler = buffer->host;
    filler.data = &word;
    memset(filler.strides, 0, sizeof filler.strides);
    vb_tensor_copy(&buffer->host, &filler);

    const unsigned char *at = buffer->bytes;
    if (*at == buffer->filler && memcmp(at, at + 1, buffer->size - 1) == 0)
        return false;
    while (*at == buffer->filler)
        at++;
    int64_t item = (int64_t)vb_elements[filler.type].size;
    *offset =
        (at - buffer->bytes) / item - ((unsigned char *)buffer->host.data - buffer->bytes) / item;
    return true;
}

static void flush_page(unsigned char *page, size_t size)
{
    for (size_t i = 0; i < size; i += CACHE_LINE) {
#if defined(__x86_64__)
        /* CLFLUSHOPT, which is many times faster; a CPU without it takes this for CLFLUSH. */
        __asm__ volatile(".byte 0x66; clflush (%0)" : : "r"(page + i) : "memory");
#elif defined(__aarch64__)
        __asm__ volatile("dc civac, %0" : : "r"(page + i) : "memory");
#else
#error "this CPU needs a way to flush a cache line"
#endif
    }
}

void vb_buffer_evict(const struct vb_buffer *buffer, unsigned threads)
{
    size_t page = (size_t)getpagesize();
#pragma omp parallel num_threads(threads)
    {
#pragma omp for nowait
        for (size_t i = 0; i < buffer->size; i += page)
            flush_page(buffer->bytes + i, page);
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
    }
}
