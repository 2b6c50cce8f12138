/* Takes named files out of a tar archive, plain or gzipped. */
#ifndef VB_DATA_UNPACK_H
#define VB_DATA_UNPACK_H

#include <stdint.h>

#include "base/progress.h"
#include "vecbench/error.h"
#include "vecbench/option.h"

/* Fails if this build cannot unpack, which is worth knowing before a long download. */
bool vb_unpack_check(struct vb_error *error);

/* Writes `folder`/NAME for each of `members`, from the regular file whose path ends with it. Paths,
 * links and modes from the archive are never used, so nothing can be written elsewhere.
 * The error is VB_ERROR_REJECTED if the archive is at fault, and not the disk. */
bool vb_unpack(const char *path, const struct vb_text_list *members, uint64_t max_member_bytes,
               const char *folder, const struct vb_progress *progress, struct vb_error *error);

#endif
