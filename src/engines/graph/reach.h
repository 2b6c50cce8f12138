/* Whether layer 0 leads from the top nodes to every other node. */
#ifndef VB_ENGINES_GRAPH_REACH_H
#define VB_ENGINES_GRAPH_REACH_H

#include "engines/graph/graph.h"

bool vb_graph_count_unreachable(const struct vb_graph *graph, uint64_t *count,
                                struct vb_error *error);

/* Gives each node that cannot be reached an edge from a near one that can. */
bool vb_graph_connect(struct vb_graph *graph, struct vb_error *error);

#endif
