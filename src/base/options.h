/* Reading and describing the option tables of vecbench/option.h. */
#ifndef VB_BASE_OPTIONS_H
#define VB_BASE_OPTIONS_H

#include "vecbench/error.h"
#include "vecbench/option.h"

/* '-' and '_' in a name are the same letter. */
bool vb_same_name(const char *a, const char *b);

/* NULL if there is no such row. */
const struct vb_option *vb_option_find(const struct vb_option *table, const char *name);

/* The same, with an error that suggests the nearest name. `what` is "key", "parameter"... */
const struct vb_option *vb_option_require(const struct vb_option *table, const char *what,
                                          const char *name, struct vb_error *error);

/* Stores each row's default in the zeroed struct `values`. */
bool vb_options_set_defaults(const struct vb_option *table, void *values, struct vb_error *error);

/* Parses, checks and stores one value. The message gives the cause; the caller adds the place. */
bool vb_option_set(const struct vb_option *option, void *values, const char *text,
                   struct vb_error *error);

/* The value as help shows it: "N", "SIZE", "l2|ip". Release with g_free. */
char *vb_option_placeholder(const struct vb_option *option);

#endif
