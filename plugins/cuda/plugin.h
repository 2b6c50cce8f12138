/* The parts that plugin.cpp exports. */
#ifndef VB_PLUGINS_CUDA_PLUGIN_H
#define VB_PLUGINS_CUDA_PLUGIN_H

#include "gpu/engine.h"

struct vb_graph_services;

namespace gpu
{

vb_engine flat_engine();
vb_engine graph_engine();

extern const vb_graph_services *graph_services;

} // namespace gpu

#endif
