/* Whether an engine that is installed has what it needs on this machine. */
#ifndef VB_ENGINES_READINESS_H
#define VB_ENGINES_READINESS_H

#include "vecbench/error.h"

/* A plug-in may define this, to fail if its engines lack a device or a server. */
VB_API bool vb_plugin_check(struct vb_error *error);

/* Asks the plug-in at `path`, or with NULL the built-in engine, as it is with no settings. */
bool vb_engine_is_ready(const char *name, const char *path, struct vb_error *error);

#endif
