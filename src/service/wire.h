/* Vectors in JSON. Jansson and printf take longer over one vector than a search does, so its
 * numbers are written and read here, and Jansson gets the rest. */
#ifndef VB_SERVICE_WIRE_H
#define VB_SERVICE_WIRE_H

#include <glib.h>
#include <jansson.h>

#include "vecbench/engine.h"

enum {
    VB_MAX_JSON_DEPTH = 32,
    VB_MAX_JSON_VALUES = 1 << 20 /* beside the numbers of vectors */
};

/* For replies: the fewest digits that give back the same float32. What is not finite is null. */
void vb_wire_put_float(GString *text, float value);
void vb_wire_put_floats(GString *text, const float *values, size_t count);

/* For requests, whose making is timed: always nine digits or ten, which is faster. */
void vb_wire_put_vector(GString *text, const float *values, size_t count);

/* `value` must be UTF-8. */
void vb_wire_put_text(GString *text, const char *value);

/* Parses `text`, which ends with a NUL at `size`. The numbers of each list of numbers that opens
 * `depth` brackets deep (0: none) are added to `floats`, for vb_wire_vector. */
json_t *vb_wire_parse(const char *text, size_t size, int depth, GArray *floats,
                      struct vb_error *error);

/* The numbers in such a list, or 0 if `value` is none. */
size_t vb_wire_vector_dim(const json_t *value);

/* `value` must lie at the depth given to vb_wire_parse. NULL unless it had `dim` numbers. */
const float *vb_wire_vector(const json_t *value, const GArray *floats, size_t dim,
                            struct vb_error *error);

/* Reads the reply to a search in one pass: the first k hits' ids less one, padded with -1, and the
 * server's times, which it adds to `parts` unless that is NULL. False for any other reply. */
bool vb_wire_read_hits(const GString *reply, size_t k, int64_t *ids, struct vb_time_parts *parts);

#endif
