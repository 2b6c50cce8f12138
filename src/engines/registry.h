/* Finds engines: the built-in ones, and those of plug-ins. A plug-in is <name>.so in a folder of
 * VECBENCH_PLUGIN_PATH, or in lib/vecbench beside the program; once loaded, it stays loaded. */
#ifndef VB_ENGINES_REGISTRY_H
#define VB_ENGINES_REGISTRY_H

#include <jansson.h>

#include "base/plugins.h"
#include "vecbench/engine.h"

extern const struct vb_engine vb_engine_null, vb_engine_flat, vb_engine_flat_int8, vb_engine_graph,
    vb_engine_python;
extern const struct vb_engine vb_engine_openviking,
    vb_engine_openviking_retrieval; /* in service/ */

/* `name` is an engine's, or a plug-in's path: "./mine.so", or "./mine.so:second" to pick one of
 * several. An unknown name is a usage error; a plug-in that was not built is unsupported, and the
 * message says how to get it. */
const struct vb_engine *vb_engine_find(const char *name, struct vb_error *error);

/* The program or plug-in that holds the engine's code. Release with g_free. */
char *vb_engine_file(const struct vb_engine *engine);

/* [{"name", "available", "summary", "plugin", "reason"}], missing and broken plug-ins included. */
json_t *vb_engines_describe(void);

#endif
