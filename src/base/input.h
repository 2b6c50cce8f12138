#ifndef VB_BASE_INPUT_H
#define VB_BASE_INPUT_H

#include <glib.h>

#include "vecbench/error.h"

/* All of a file or a pipe. A regular file is mapped, so what is passed over takes no memory. */
GBytes *vb_input_read(const char *path, struct vb_error *error);

#endif
