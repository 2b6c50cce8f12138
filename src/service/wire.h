/* JSON with vectors in it. Their numbers go straight to floats, and the rest to Jansson's tree. */
#ifndef VB_SERVICE_WIRE_H
#define VB_SERVICE_WIRE_H

#include <glib.h>
#include <jansson.h>

#include "vecbench/error.h"

#define VB_WIRE_MAX_DEPTH 32
#define VB_WIRE_MAX_VALUES 1048576 /* beside the numbers of vectors */

/* Parses `text`, which ends with a NUL at `size`. The numbers of each list of numbers that opens
 * `depth` brackets deep (0: none) are added to `floats`, for vb_wire_vector. */
json_t *vb_wire_parse(const char *text, size_t size, unsigned depth, GArray *floats,
                      struct vb_error *error);

/* The numbers in such a list, or 0 if `value` is none. */
size_t vb_wire_vector_dim(const json_t *value);

/* `value` must lie at the depth given to vb_wire_parse. NULL unless it had `dim` numbers. */
const float *vb_wire_vector(const json_t *value, const GArray *floats, size_t dim,
                            struct vb_error *error);

#endif
