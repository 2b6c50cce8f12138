/* Standard normal numbers by the ziggurat method: one table look-up and one multiplication for
 * about 99 in 100. */
#ifndef VB_DATA_NORMAL_H
#define VB_DATA_NORMAL_H

#include <stddef.h>

#include "base/random.h"

void vb_fill_normal(struct vb_random *random, float *values, size_t count);

#endif
