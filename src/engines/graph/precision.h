/* Choosing the smallest codes that still tell a row's neighbours apart. */
#ifndef VB_ENGINES_GRAPH_PRECISION_H
#define VB_ENGINES_GRAPH_PRECISION_H

#include "engines/graph/graph.h"

/* Fits codes to the rows as they are now, and writes them all. If memory runs out, walks are left
 * reading the stored rows. */
bool vb_graph_fit_codes(struct vb_graph *graph, struct vb_error *error);

#endif
