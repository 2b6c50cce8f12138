/* What a pass over a base has found in its first rows, kept in a file so that it can resume. The
 * file does not depend on the threads, the memory or the ranks that made it. */
#ifndef VB_EXACT_CHECKPOINT_H
#define VB_EXACT_CHECKPOINT_H

#include "exact/found.h"

/* `job` is a text that names all that the result depends on. */
bool vb_checkpoint_save(const char *path, const char *job, uint64_t rows_done,
                        const struct vb_found *found, struct vb_error *error);

/* Fills an empty `found`, and returns the rows done. If that is 0 and the file exists, `why_not`
 * says why it is of no use. */
uint64_t vb_checkpoint_load(const char *path, const char *job, struct vb_found *found,
                            struct vb_error *why_not);

#endif
