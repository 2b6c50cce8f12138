/* The steps of a build, which upkeep after writes repeats. */
#ifndef VB_ENGINES_GRAPH_BUILD_H
#define VB_ENGINES_GRAPH_BUILD_H

#include "engines/graph/graph.h"

/* Puts the zero rows from `first` on in their chain, and lists the others in random order.
 * Release with free(). */
uint32_t *vb_graph_list_new_rows(struct vb_graph *graph, uint64_t first, size_t *count,
                                 struct vb_error *error);

/* Makes the layers above 0 anew, from a sample of the nodes. A failure keeps the old ones. */
bool vb_graph_relayer(struct vb_graph *graph, struct vb_error *error);

/* Links rows into a graph that has no node yet. A failure links none. */
bool vb_graph_link_first(struct vb_graph *graph, uint32_t *rows, size_t count,
                         struct vb_error *error);

/* Fails on NaN and infinity. */
bool vb_graph_check_rows(const struct vb_matrix *rows, struct vb_error *error);

#endif
