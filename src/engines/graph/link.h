/* Giving nodes their edges. */
#ifndef VB_ENGINES_GRAPH_LINK_H
#define VB_ENGINES_GRAPH_LINK_H

#include "engines/graph/walk.h"

/* Whether a node or one of its copies has not been removed. */
bool vb_node_is_needed(const struct vb_graph *graph, uint32_t node);

/* Sets a node's edges from `count` candidates, which are in order. */
void vb_choose_edges(struct vb_walker *walker, unsigned layer, uint32_t node,
                     const vb_entry *candidates, size_t count);

/* The same from rows in any order, none of them twice. */
void vb_choose_edges_among(struct vb_walker *walker, unsigned layer, uint32_t node,
                           const uint32_t *rows, size_t count);

/* Links `rows` into a layer that has `linked` nodes, and leaves in `rows` those that became nodes:
 * a row that is no node yet, and equals one, becomes its copy. The rows come in random order. */
void vb_link_rows(struct vb_graph *graph, unsigned layer, uint32_t *rows, size_t *count,
                  uint64_t linked);

/* Links a node of layer 0 as if it were new. No other thread may be using the graph. */
void vb_link_again(struct vb_walker *walker, uint32_t node);

#endif
