/* The values of an option table as JSON, for records and for the jobs of child processes. */
#ifndef VB_ENGINES_OPTION_JSON_H
#define VB_ENGINES_OPTION_JSON_H

#include <jansson.h>

#include "vecbench/option.h"

/* A number, boolean, text or list of texts. Null for text that was not given. */
json_t *vb_option_to_json(const struct vb_option *option, const void *values);

#endif
