/* Which engine serves a layer: a system's own, or the reference stack around an index. */
#ifndef VB_SERVICE_STACK_H
#define VB_SERVICE_STACK_H

#include "collection/policy.h"

extern const char *const vb_layer_names[];

/* The engine lives as long as the process. Unsupported if there is no such layer. */
const struct vb_engine *vb_engine_at_layer(const struct vb_engine *engine, enum vb_layer layer,
                                           struct vb_error *error);

bool vb_engine_has_own_layers(const struct vb_engine *engine);

#endif
