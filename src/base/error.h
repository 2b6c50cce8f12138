#ifndef VB_BASE_ERROR_H
#define VB_BASE_ERROR_H

#include <errno.h>
#include <glib.h>

#include "vecbench/error.h"

/* "path: cannot <action>: <errno's text>", and false. */
#define VB_FAIL_ERRNO(error, path, action) \
    VB_FAIL(error, "%s: cannot %s: %s", path, action, g_strerror(errno))

/* Puts "<context>: " before an error's message. */
void vb_error_prefix(struct vb_error *error, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
