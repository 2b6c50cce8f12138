/* The bytes of an input file, through gzip if asked. */
#ifndef VB_FORMATS_SOURCE_H
#define VB_FORMATS_SOURCE_H

#include "formats/gzip.h"
#include "vecbench/error.h"

#define VB_UNKNOWN UINT64_MAX

enum {
    VB_HEAD_SIZE = 16384 /* every format's header must fit */
};

/* Deflated bytes inside a file, as a ZIP archive has them. */
struct vb_deflated {
    uint64_t offset, size;
    uint32_t crc, unpacked_size; /* the size is modulo 2^32 */
};

struct vb_source {
    const char *path;  /* borrowed */
    uint64_t size;     /* VB_UNKNOWN for gzip or a pipe */
    uint64_t position; /* of the next byte to be read */
    uint8_t *head;     /* the first bytes, read ahead for the format to parse */
    size_t head_size;
    int fd;
    bool regular;

    struct vb_gzip gzip;
    uint8_t *packed;
    bool in_member, packed_ended;
    struct vb_deflated inner; /* its size is 0 where the whole file is read */
    uint64_t inner_read;
};

bool vb_source_open(struct vb_source *source, const char *path, bool gzip, struct vb_error *error);

/* From here on, the source is what `inner` unpacks to, from its start. */
bool vb_source_enter(struct vb_source *source, const struct vb_deflated *inner,
                     struct vb_error *error);

/* Reads exactly `size` bytes of a regular file, and leaves the position as it is. */
bool vb_source_read_at(const struct vb_source *source, uint64_t offset, void *bytes, size_t size,
                       struct vb_error *error);

/* `*got` is less than `size` only at the end of the file. It is set even after a failure. */
bool vb_source_read(struct vb_source *source, void *bytes, size_t size, size_t *got,
                    struct vb_error *error);

/* Forwards, or in a regular file backwards too. Stops at the end of a stream of unknown size. */
bool vb_source_seek(struct vb_source *source, uint64_t position, struct vb_error *error);

/* The unpacked size of a gzip file's last member, modulo 2^32. 0 if there is none to read. */
uint32_t vb_source_guess_size(const struct vb_source *source);

/* A plain regular file, which can be mapped and can seek at no cost. */
static inline bool vb_source_is_plain(const struct vb_source *source)
{
    return source->regular && !source->gzip.codec;
}

void vb_source_close(struct vb_source *source);

#endif
