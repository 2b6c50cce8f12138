#ifndef VB_BASE_SUGGEST_H
#define VB_BASE_SUGGEST_H

#include "vecbench/error.h"

/* Sets a usage error: "unknown <what> 'name'; did you mean 'nearest'? (one of: a, b)".
 * `valid` ends with NULL. */
void vb_error_unknown_name(struct vb_error *error, const char *what, const char *name,
                           const char *const *valid);

#endif
