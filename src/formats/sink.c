#include "formats/sink.h"

#include <glib.h>

enum {
    PACKED_SIZE = 512 << 10
};

bool vb_sink_open(struct vb_sink *sink, const char *path, bool gzip, struct vb_error *error)
{
    *sink = (struct vb_sink){0};
    if (gzip) {
        vb_gzip_start(&sink->gzip, true);
        sink->packed = g_malloc(PACKED_SIZE);
    }
    return vb_output_open(&sink->output, path, error);
}

static bool write_gzip(struct vb_sink *sink, bool last, struct vb_error *error)
{
    struct vb_gzip *gzip = &sink->gzip;
    enum vb_gzip_status status = VB_GZIP_MORE;
    while (status == VB_GZIP_MORE && (last || gzip->in_left)) {
        gzip->out = sink->packed;
        gzip->out_left = PACKED_SIZE;
        status = gzip->codec->pack(gzip, last);
        if (!vb_output_write(&sink->output, sink->packed, PACKED_SIZE - gzip->out_left, error))
            return false;
    }
    return status != VB_GZIP_DAMAGED || VB_FAIL(error, "%s: cannot compress", sink->output.path);
}

bool vb_sink_write(struct vb_sink *sink, const void *bytes, size_t size, struct vb_error *error)
{
    if (!sink->gzip.codec)
        return vb_output_write(&sink->output, bytes, size, error);
    g_assert(size <= UINT32_MAX);
    sink->gzip.in = (uint8_t *)bytes;
    sink->gzip.in_left = size;
    return write_gzip(sink, false, error);
}

bool vb_sink_reserve(struct vb_sink *sink, uint64_t size, struct vb_error *error)
{
    return sink->gzip.codec || vb_output_reserve(&sink->output, size, error);
}

bool vb_sink_finish(struct vb_sink *sink, struct vb_error *error)
{
    bool ok = !sink->gzip.codec || write_gzip(sink, true, error);
    vb_gzip_stop(&sink->gzip);
    return ok;
}

void vb_sink_close(struct vb_sink *sink)
{
    vb_output_discard(&sink->output);
    vb_gzip_stop(&sink->gzip);
    g_clear_pointer(&sink->packed, g_free);
}
