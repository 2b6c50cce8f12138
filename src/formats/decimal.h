/* Decimal numbers in text, read several times faster than strtod does, to the same values. */
#ifndef VB_FORMATS_DECIMAL_H
#define VB_FORMATS_DECIMAL_H

#include "formats/cells.h"
#include "vecbench/matrix.h"

enum {
    /* A float32 is read by words. Either of these makes that safe: */
    VB_DECIMAL_OVERREAD = 16, /* readable bytes after the byte that ends the number */
    VB_DECIMAL_REACH = 48,    /* readable bytes from its start */
};

struct vb_decimal_syntax {
    enum vb_dtype dtype; /* float32, float64 or int64 */
    char point;
};

/* Stores the number at `at` and returns its end. NULL if there is none, or if it does not fit: a
 * fraction may be rounded to a float type, but a whole number must be exact in float32. */
const char *vb_decimal_read(const char *at, struct vb_decimal_syntax syntax, void *value);

/* Reads up to `room` numbers that each have `separator` after them, and perhaps a space. Moves
 * `*at` past those, and returns how many there were. */
size_t vb_decimal_read_run(const char **at, char separator, struct vb_decimal_syntax syntax,
                           void *values, size_t room);

/* Reads numbers that commas or blanks separate, in [], {}, () or no brackets, and stores the first
 * `room`. Moves `text->at` past the list or, on failure, to what spoils it. */
bool vb_decimal_read_list(struct vb_span *text, enum vb_dtype dtype, void *values, size_t room,
                          size_t *count);

/* The same, for a list that must have `dim` values. A message gives the cause only. */
bool vb_decimal_read_vector(struct vb_span *text, enum vb_dtype dtype, void *values, size_t dim,
                            struct vb_error *error);

/* Why vb_decimal_read refuses `text`, as in "is empty". Release it with g_free. */
char *vb_decimal_complaint(struct vb_span text, struct vb_decimal_syntax syntax);

#endif
