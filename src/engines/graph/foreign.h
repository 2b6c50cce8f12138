/* A graph whose edges a plug-in chooses. It includes this, so this needs no library. */
#ifndef VB_ENGINES_GRAPH_FOREIGN_H
#define VB_ENGINES_GRAPH_FOREIGN_H

#include "engines/graph/graph.h"

/* A plug-in that defines vb_plugin_use_graphs is handed these as it is loaded. */
struct vb_graph_services {
    size_t graph_size;

    /* Starts a graph on finite rows: sorts them into nodes, copies and zero rows. */
    bool (*choose_nodes)(struct vb_graph *graph, const struct vb_graph_settings *settings,
                         const struct vb_matrix *base, struct vb_error *error);

    /* Finishes it. `chosen` has `degree` other nodes for each row, best first, or fewer and then
     * VB_NO_ROW. As in CAGRA, the worse half gives way to edges that lead back. */
    bool (*adopt_edges)(struct vb_graph *graph, const uint32_t *chosen, struct vb_error *error);

    __typeof__(vb_graph_save) *save;
    __typeof__(vb_graph_load) *load;
    __typeof__(vb_graph_bytes) *bytes;
    __typeof__(vb_graph_free) *free;
};

extern const struct vb_graph_services vb_foreign_graphs;

#endif
