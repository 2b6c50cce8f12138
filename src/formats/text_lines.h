#ifndef VB_FORMATS_TEXT_LINES_H
#define VB_FORMATS_TEXT_LINES_H

#include <glib.h>

#include "vecbench/error.h"

/* A file of texts, one a line and none empty, without their outer white space. */
GPtrArray *vb_text_lines(const char *path, struct vb_error *error);

#endif
