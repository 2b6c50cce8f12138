/* The reference stack's service layer: the HTTP engine, on a `vecbench serve`. */
#ifndef VB_SERVICE_REFERENCE_H
#define VB_SERVICE_REFERENCE_H

#include "vecbench/engine.h"

/* Callbacks, and the parameters that it adds: a vb_stacked_engine supplies the rest. */
extern const struct vb_engine vb_reference_callbacks;

/* What a server says of an index: each fact that is text, by its name in vb_index_facts. */
struct vb_text_fact {
    const char *name;
    size_t offset;
};

extern const struct vb_text_fact vb_text_facts[];

#endif
