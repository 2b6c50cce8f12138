#include "formats/source.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

enum {
    PACKED_SIZE = 512 << 10,
    /* ISA-L misreads a member's header that is split over two calls, and one can exceed 64 KiB. */
    PACKED_LOW_WATER = 72 << 10,
    LARGEST_STEP = 1 << 30,
    DISCARD_SIZE = 256 << 10,
};

static bool read_file(struct vb_source *source, uint8_t *bytes, size_t size, size_t *got,
                      struct vb_error *error)
{
    for (*got = 0; *got < size;) {
        ssize_t count = read(source->fd, bytes + *got, size - *got);
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return VB_FAIL_ERRNO(error, source->path, "read");
        *got += (size_t)MAX(count, 0);
    }
    return true;
}

bool vb_source_read_at(const struct vb_source *source, uint64_t offset, void *bytes, size_t size,
                       struct vb_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pread(source->fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (count == 0)
            return VB_FAIL(error, "%s: is truncated before byte %" PRIu64, source->path,
                           offset + size);
        if (count < 0 && errno != EINTR)
            return VB_FAIL_ERRNO(error, source->path, "read");
        done += (size_t)MAX(count, 0);
    }
    return true;
}

/* Between gzip's header and trailer, deflated bytes are a gzip stream, checksum and all. */
static bool read_inner(struct vb_source *source, uint8_t *bytes, size_t size, size_t *got,
                       struct vb_error *error)
{
    static const uint8_t header[10] = {0x1f, 0x8b, 8};
    const struct vb_deflated *inner = &source->inner;
    const uint32_t trailer[] = {inner->crc, inner->unpacked_size};
    *got = source->inner_read ? 0 : sizeof header;
    memcpy(bytes, header, *got);
    size_t part = MIN(size - *got - sizeof trailer, inner->size - source->inner_read);
    if (!vb_source_read_at(source, inner->offset + source->inner_read, bytes + *got, part, error))
        return false;
    *got += part;
    source->inner_read += part;
    source->packed_ended = source->inner_read == inner->size;
    if (source->packed_ended) {
        memcpy(bytes + *got, trailer, sizeof trailer);
        *got += sizeof trailer;
    }
    return true;
}

static bool top_up_packed(struct vb_source *source, struct vb_error *error)
{
    struct vb_gzip *gzip = &source->gzip;
    if (source->packed_ended || gzip->in_left >= PACKED_LOW_WATER)
        return true;
    g_assert(source->packed);
    if (gzip->in_left)
        memmove(source->packed, gzip->in, gzip->in_left);
    size_t got = 0, room = PACKED_SIZE - gzip->in_left;
    if (!(source->inner.size ? read_inner : read_file)(source, source->packed + gzip->in_left, room,
                                                       &got, error))
        return false;
    gzip->in = source->packed;
    gzip->in_left += got;
    source->packed_ended |= !source->inner.size && got < room;
    return true;
}

static bool read_gzip(struct vb_source *source, uint8_t *bytes, size_t size, size_t *got,
                      struct vb_error *error)
{
    struct vb_gzip *gzip = &source->gzip;
    for (*got = 0; *got < size;) {
        if (!top_up_packed(source, error))
            return false;
        if (!source->in_member) {
            if (!gzip->in_left)
                break;
            if (*gzip->in == 0) { /* gzip itself allows zeros after a member */
                gzip->in++, gzip->in_left--;
                continue;
            }
        }
        uint32_t in_before = gzip->in_left, room = MIN(size - *got, LARGEST_STEP);
        gzip->out = bytes + *got;
        gzip->out_left = room;
        enum vb_gzip_status status = gzip->codec->unpack(gzip);
        if (status == VB_GZIP_DAMAGED)
            return VB_FAIL(error, "%s: the %s data is damaged", source->path,
                           source->inner.size ? "compressed" : "gzip");
        *got += room - gzip->out_left;
        source->in_member = status == VB_GZIP_MORE;
        if (source->in_member && gzip->in_left == in_before && gzip->out_left == room)
            return VB_FAIL(error, "%s: the gzip data is truncated", source->path);
    }
    return true;
}

static bool read_stream(struct vb_source *source, uint8_t *bytes, size_t size, size_t *got,
                        struct vb_error *error)
{
    return (source->gzip.codec ? read_gzip : read_file)(source, bytes, size, got, error);
}

static bool start_reading(struct vb_source *source, struct vb_error *error)
{
    source->position = source->inner_read = 0;
    if (source->packed) {
        vb_gzip_stop(&source->gzip);
        vb_gzip_start(&source->gzip, false);
        source->in_member = source->packed_ended = false;
        if (!top_up_packed(source, error))
            return false;
        if (source->gzip.in_left < 2 || memcmp(source->packed, "\x1f\x8b", 2) != 0)
            return VB_FAIL(error, "%s: is not gzip data, although its name ends with .gz",
                           source->path);
    }
    return read_stream(source, source->head, VB_HEAD_SIZE, &source->head_size, error);
}

bool vb_source_open(struct vb_source *source, const char *path, bool gzip, struct vb_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return VB_FAIL_ERRNO(error, path, "read");
    struct stat status;
    bool regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    *source = (struct vb_source){.path = path,
                                 .size = regular && !gzip ? (uint64_t)status.st_size : VB_UNKNOWN,
                                 .head = g_malloc0(VB_HEAD_SIZE),
                                 .fd = fd,
                                 .regular = regular,
                                 .packed = gzip ? g_malloc(PACKED_SIZE) : NULL};
    return start_reading(source, error);
}

bool vb_source_enter(struct vb_source *source, const struct vb_deflated *inner,
                     struct vb_error *error)
{
    source->inner = *inner;
    source->size = VB_UNKNOWN;
    source->packed = g_realloc(source->packed, PACKED_SIZE);
    return start_reading(source, error);
}

bool vb_source_read(struct vb_source *source, void *bytes, size_t size, size_t *got,
                    struct vb_error *error)
{
    size_t ahead = 0;
    if (source->position < source->head_size) {
        ahead = MIN(size, source->head_size - source->position);
        memcpy(bytes, source->head + source->position, ahead);
    }
    bool ok = read_stream(source, (uint8_t *)bytes + ahead, size - ahead, got, error);
    *got += ahead;
    source->position += *got;
    return ok;
}

bool vb_source_seek(struct vb_source *source, uint64_t position, struct vb_error *error)
{
    if (vb_source_is_plain(source)) {
        source->position = position;
        return lseek(source->fd, (off_t)MAX(position, source->head_size), SEEK_SET) >= 0 ||
               VB_FAIL_ERRNO(error, source->path, "seek");
    }
    if (position < source->position) {
        if (lseek(source->fd, 0, SEEK_SET) < 0)
            return VB_FAIL(error, "%s: this job reads it twice, so it cannot be a pipe",
                           source->path);
        if (!start_reading(source, error))
            return false;
    }
    g_autofree uint8_t *discard = g_malloc(DISCARD_SIZE);
    for (size_t got = 1; got && source->position < position;)
        if (!vb_source_read(source, discard, MIN(position - source->position, DISCARD_SIZE), &got,
                            error))
            return false;
    return true;
}

uint32_t vb_source_guess_size(const struct vb_source *source)
{
    struct stat status;
    uint32_t size = 0;
    bool found = source->gzip.codec && fstat(source->fd, &status) == 0 &&
                 pread(source->fd, &size, sizeof size, status.st_size - (off_t)sizeof size) > 0;
    return found ? size : 0;
}

void vb_source_close(struct vb_source *source)
{
    if (source->path)
        close(source->fd);
    vb_gzip_stop(&source->gzip);
    g_free(source->head);
    g_free(source->packed);
    *source = (struct vb_source){0};
}
