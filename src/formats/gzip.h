/* One interface to two gzip libraries: ISA-L, which is several times faster, and zlib. */
#ifndef VB_FORMATS_GZIP_H
#define VB_FORMATS_GZIP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum vb_gzip_status {
    VB_GZIP_MORE,
    VB_GZIP_MEMBER_END, /* when unpacking, the next step starts a new member */
    VB_GZIP_DAMAGED,
};

struct vb_gzip {
    const struct vb_gzip_codec *codec; /* NULL: the stream is not compressed */
    void *state;
    bool packs;

    /* Each step advances these. */
    uint8_t *in, *out;
    uint32_t in_left, out_left;
};

struct vb_gzip_codec {
    void (*start)(struct vb_gzip *gzip);
    enum vb_gzip_status (*unpack)(struct vb_gzip *gzip);
    enum vb_gzip_status (*pack)(struct vb_gzip *gzip, bool last);
    void (*stop)(struct vb_gzip *gzip);
};

/* VECBENCH_GZIP=zlib passes over ISA-L. */
void vb_gzip_start(struct vb_gzip *gzip, bool packs);
void vb_gzip_stop(struct vb_gzip *gzip);

/* The checksum of gzip and ZIP. Start with a `crc` of 0. */
uint32_t vb_gzip_crc(uint32_t crc, const uint8_t *bytes, size_t size);

#endif
