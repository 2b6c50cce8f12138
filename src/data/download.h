/* One file over HTTP, FTP or file://, carried on from wherever an earlier attempt stopped. */
#ifndef VB_DATA_DOWNLOAD_H
#define VB_DATA_DOWNLOAD_H

#include <stdint.h>

#include "base/progress.h"
#include "vecbench/error.h"

struct vb_download {
    const char *url;
    const char *path;     /* grows as bytes arrive, and stays after a failure */
    uint64_t first_bytes; /* stop after so many; 0: at the end */
    double stall_seconds; /* of silence, after which an attempt is given up */
    uint64_t retries;     /* of attempts that get no further than the earlier ones */
    const char *label;
    const struct vb_progress *progress;
};

bool vb_download(const struct vb_download *download, struct vb_error *error);

#endif
