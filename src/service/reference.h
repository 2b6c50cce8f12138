/* The reference stack's service layer: the HTTP engine, on a `vecbench serve`. */
#ifndef VB_SERVICE_REFERENCE_H
#define VB_SERVICE_REFERENCE_H

#include "vecbench/engine.h"

/* Callbacks, and the parameters that it adds: a vb_stacked_engine supplies the rest. */
extern const struct vb_engine vb_reference_callbacks;

#endif
