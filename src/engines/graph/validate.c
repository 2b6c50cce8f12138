#include "engines/graph/graph.h"

#include <glib.h>
#include <inttypes.h>

#include "base/memory.h"
#include "engines/graph/reach.h"

static bool check_slots(const struct vb_graph *graph, struct vb_error *error)
{
    for (unsigned layer = 2; layer < graph->layer_count; layer++)
        if (graph->layers[layer].slots > graph->layers[layer - 1].slots)
            return VB_FAIL(error, "layer %u is larger than the one below", layer);
    if (graph->layer_count < 2 || vb_graph_top_count(graph) > VB_GRAPH_MAX_TOP)
        return VB_FAIL(error, "the top layer is missing or too large");
    for (uint32_t slot = 0; slot < graph->layers[1].slots; slot++)
        if (graph->upper[slot] >= graph->rows.rows || graph->slot_of[graph->upper[slot]] != slot)
            return VB_FAIL(error, "slot %" PRIu32 " of layer 1 names a wrong row", slot);
    return true;
}

/* `marks` holds, for each row, the last node whose edges named it. */
static bool check_edges(const struct vb_graph *graph, unsigned layer, uint32_t node,
                        uint32_t *marks, struct vb_error *error)
{
    const uint32_t *edges = vb_graph_edges(graph, layer, node);
    size_t count = vb_graph_edge_count(graph, edges, node);
    for (size_t i = 0; i < count; i++) {
        uint32_t to = edges[i];
        const char *fault = NULL;
        if (to >= graph->rows.rows)
            fault = "is not a row";
        else if (to == node)
            fault = "is padding before the last edge";
        else if (layer ? graph->slot_of[to] >= graph->layers[layer].slots
                       : !(graph->state[to] & VB_ROW_NODE))
            fault = "is not a node of that layer";
        else if (marks[to] == node)
            fault = "is named twice";
        if (fault)
            return VB_FAIL(error, "layer %u, node %" PRIu32 ": neighbour %" PRIu32 " %s", layer,
                           node, to, fault);
        marks[to] = node;
    }
    return true;
}

static bool mark_chain(const struct vb_graph *graph, uint32_t first, uint32_t *marks,
                       struct vb_error *error)
{
    for (uint32_t row = first; row != VB_NO_ROW; row = graph->next_copy[row]) {
        if (row >= graph->rows.rows || marks[row] != VB_NO_ROW)
            return VB_FAIL(error, "the chain of row %" PRIu32 " is broken at %" PRIu32, first, row);
        marks[row] = first;
    }
    return true;
}

static bool check_chains(const struct vb_graph *graph, uint32_t *marks, struct vb_error *error)
{
    if (!mark_chain(graph, graph->first_zero, marks, error))
        return false;
    for (uint32_t row = 0; row < graph->rows.rows; row++)
        if ((graph->state[row] & VB_ROW_NODE) && !mark_chain(graph, row, marks, error))
            return false;
    for (uint32_t row = 0; row < graph->rows.rows; row++)
        if (marks[row] == VB_NO_ROW &&
            (!(graph->state[row] & VB_ROW_REMOVED) || graph->next_copy[row] != VB_NO_ROW))
            return VB_FAIL(error, "row %" PRIu32 " is neither a node nor a copy of one", row);
    return true;
}

bool vb_graph_validate(const struct vb_graph *graph, uint64_t *unreachable, struct vb_error *error)
{
    uint64_t rows = graph->rows.rows;
    g_autofree uint32_t *marks = vb_alloc(rows, sizeof *marks, error);
    if (!marks || !check_slots(graph, error))
        return false;
    for (unsigned layer = 0; layer < graph->layer_count; layer++) {
        memset(marks, 0xff, rows * sizeof *marks);
        for (uint32_t slot = 0; slot < (layer ? graph->layers[layer].slots : rows); slot++)
            if (!check_edges(graph, layer, layer ? graph->upper[slot] : slot, marks, error))
                return false;
    }
    memset(marks, 0xff, rows * sizeof *marks);
    return check_chains(graph, marks, error) &&
           (!unreachable || vb_graph_count_unreachable(graph, unreachable, error));
}
