/* The bytes of an output file, through gzip if asked. */
#ifndef VB_FORMATS_SINK_H
#define VB_FORMATS_SINK_H

#include "base/output.h"
#include "formats/gzip.h"

struct vb_sink {
    struct vb_output output;
    struct vb_gzip gzip;
    uint8_t *packed;
};

bool vb_sink_open(struct vb_sink *sink, const char *path, bool gzip, struct vb_error *error);
bool vb_sink_write(struct vb_sink *sink, const void *bytes, size_t size, struct vb_error *error);

/* Sets aside room for `size` more bytes, if they will be written as they are. A job too large for
 * the disk then fails at once, and the writing is faster. */
bool vb_sink_reserve(struct vb_sink *sink, uint64_t size, struct vb_error *error);

/* Ends the gzip stream, if there is one. The caller then commits `output`. */
bool vb_sink_finish(struct vb_sink *sink, struct vb_error *error);
void vb_sink_close(struct vb_sink *sink);

#endif
