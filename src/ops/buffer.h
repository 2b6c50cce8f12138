/* A tensor's memory as a kernel under test gets it. Its gaps and a band at each end hold a known
 * byte, and beyond the bands lie pages that fault. */
#ifndef VB_OPS_BUFFER_H
#define VB_OPS_BUFFER_H

#include "ops/backend.h"

/* Reading an input's filler gives NaN. An output's differs, so that copying one onto the other
 * shows, and is a number, so that adding to it shows. */
enum vb_filler {
    VB_FILLER_INPUT = 0xff,
    VB_FILLER_OUTPUT = 0xa5
};

struct vb_buffer {
    struct vb_tensor host; /* the tensor, within `bytes` */
    unsigned char *bytes;  /* the bands and what lies between them */
    size_t size;
    enum vb_filler filler;
    const struct vb_device_memory *memory;
    void *on_device; /* a copy of `bytes`, if `memory` is set */
};

bool vb_buffer_create(struct vb_buffer *buffer, const struct vb_tensor *layout,
                      enum vb_filler filler, const struct vb_device_memory *memory,
                      struct vb_error *error);
void vb_buffer_free(struct vb_buffer *buffer);

/* Element (0, ..., 0), for the kernel. */
void *vb_buffer_address(const struct vb_buffer *buffer);

/* These do nothing without a device. */
bool vb_buffer_upload(const struct vb_buffer *buffer, struct vb_error *error);
bool vb_buffer_download(const struct vb_buffer *buffer, struct vb_error *error);

/* Overwrites the elements with the filler, then looks for any other byte. `offset` gets its place,
 * in elements from (0, ..., 0). */
bool vb_buffer_find_stray_write(const struct vb_buffer *buffer, int64_t *offset);

/* Sends the host's bytes out of every CPU cache. */
void vb_buffer_evict(const struct vb_buffer *buffer, unsigned threads);

#endif
