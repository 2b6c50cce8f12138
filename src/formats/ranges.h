/* big-ann's range truth: int32 queries and total, an int32 count for each query, then all the ids
 * as int32 and all their distances as float32. */
#ifndef VB_FORMATS_RANGES_H
#define VB_FORMATS_RANGES_H

#include "vecbench/truth.h"

#define VB_RANGES_SUFFIX ".rangeres"

bool vb_ranges_save(const struct vb_ranges *ranges, const char *path, struct vb_error *error);

#endif
