#include "formats/gzip.h"

#include <glib.h>
#include <zlib.h>

#if VB_HAVE_ISAL
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#endif

/* Both libraries name their cursors alike. */
#define LEND_BUFFERS(stream, gzip)                                         \
    ((stream)->next_in = (gzip)->in, (stream)->avail_in = (gzip)->in_left, \
     (stream)->next_out = (gzip)->out, (stream)->avail_out = (gzip)->out_left)
#define TAKE_BUFFERS(stream, gzip)                                         \
    ((gzip)->in = (stream)->next_in, (gzip)->in_left = (stream)->avail_in, \
     (gzip)->out = (stream)->next_out, (gzip)->out_left = (stream)->avail_out)

/* GLib's memory never fails, so Z_MEM_ERROR cannot pass for damage. */
static void *zlib_alloc(void *unused, unsigned count, unsigned size)
{
    (void)unused;
    return g_malloc_n(count, size);
}

static void zlib_free(void *unused, void *memory)
{
    (void)unused;
    g_free(memory);
}

static void zlib_start(struct vb_gzip *gzip)
{
    const int gzip_window = MAX_WBITS + 16;
    z_stream *stream = gzip->state = g_new0(z_stream, 1);
    stream->zalloc = zlib_alloc;
    stream->zfree = zlib_free;
    int status = gzip->packs ? deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, gzip_window,
                                            MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY)
                             : inflateInit2(stream, gzip_window);
    g_assert(status == Z_OK);
}

static enum vb_gzip_status zlib_status(int status)
{
    if (status == Z_STREAM_END)
        return VB_GZIP_MEMBER_END;
    return status == Z_OK || status == Z_BUF_ERROR ? VB_GZIP_MORE : VB_GZIP_DAMAGED;
}

static enum vb_gzip_status zlib_unpack(struct vb_gzip *gzip)
{
    z_stream *stream = gzip->state;
    LEND_BUFFERS(stream, gzip);
    int status = inflate(stream, Z_NO_FLUSH);
    TAKE_BUFFERS(stream, gzip);
    if (status == Z_STREAM_END)
        inflateReset(stream);
    return zlib_status(status);
}

static enum vb_gzip_status zlib_pack(struct vb_gzip *gzip, bool last)
{
    z_stream *stream = gzip->state;
    LEND_BUFFERS(stream, gzip);
    int status = deflate(stream, last ? Z_FINISH : Z_NO_FLUSH);
    TAKE_BUFFERS(stream, gzip);
    return zlib_status(status);
}

static void zlib_stop(struct vb_gzip *gzip)
{
    (gzip->packs ? deflateEnd : inflateEnd)(gzip->state);
}

static const struct vb_gzip_codec zlib = {zlib_start, zlib_unpack, zlib_pack, zlib_stop};

#if VB_HAVE_ISAL
struct isal_packer {
    struct isal_zstream stream;
    _Alignas(16) uint8_t workspace[ISAL_DEF_LVL1_DEFAULT];
};

static void isal_start(struct vb_gzip *gzip)
{
    if (gzip->packs) {
        struct isal_packer *packer = gzip->state = g_new0(struct isal_packer, 1);
        isal_deflate_init(&packer->stream);
        packer->stream.gzip_flag = IGZIP_GZIP;
        packer->stream.level = 1;
        packer->stream.level_buf = packer->workspace;
        packer->stream.level_buf_size = sizeof packer->workspace;
    } else {
        struct inflate_state *stream = gzip->state = g_new0(struct inflate_state, 1);
        isal_inflate_init(stream);
        stream->crc_flag = ISAL_GZIP;
    }
}

static enum vb_gzip_status isal_unpack(struct vb_gzip *gzip)
{
    struct inflate_state *stream = gzip->state;
    LEND_BUFFERS(stream, gzip);
    int status = isal_inflate(stream);
    TAKE_BUFFERS(stream, gzip);
    if (status != ISAL_DECOMP_OK)
        return VB_GZIP_DAMAGED;
    if (stream->block_state != ISAL_BLOCK_FINISH)
        return VB_GZIP_MORE;
    isal_inflate_reset(stream);
    stream->crc_flag = ISAL_GZIP;
    return VB_GZIP_MEMBER_END;
}

static enum vb_gzip_status isal_pack(struct vb_gzip *gzip, bool last)
{
    struct isal_zstream *stream = gzip->state;
    LEND_BUFFERS(stream, gzip);
    stream->end_of_stream = last;
    int status = isal_deflate(stream);
    TAKE_BUFFERS(stream, gzip);
    if (status != COMP_OK)
        return VB_GZIP_DAMAGED;
    return stream->internal_state.state == ZSTATE_END ? VB_GZIP_MEMBER_END : VB_GZIP_MORE;
}

static const struct vb_gzip_codec isal = {isal_start, isal_unpack, isal_pack, NULL};
#endif

void vb_gzip_start(struct vb_gzip *gzip, bool packs)
{
    *gzip = (struct vb_gzip){.codec = &zlib, .packs = packs};
#if VB_HAVE_ISAL
    if (g_strcmp0(g_getenv("VECBENCH_GZIP"), "zlib") != 0)
        gzip->codec = &isal;
#endif
    gzip->codec->start(gzip);
}

uint32_t vb_gzip_crc(uint32_t crc, const uint8_t *bytes, size_t size)
{
#if VB_HAVE_ISAL
    return crc32_gzip_refl(crc, bytes, size);
#else
    return crc32_z(crc, bytes, size);
#endif
}

void vb_gzip_stop(struct vb_gzip *gzip)
{
    if (gzip->codec && gzip->codec->stop)
        gzip->codec->stop(gzip);
    g_free(gzip->state);
    *gzip = (struct vb_gzip){0};
}
