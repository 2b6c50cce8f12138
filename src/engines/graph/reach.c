#include "engines/graph/reach.h"

#include <glib.h>

#include "base/memory.h"
#include "engines/graph/link.h"

enum {
    NODES_AHEAD = 8
};

/* A breadth-first search, which keeps the edge that first led to each node. */
struct tree {
    const struct vb_graph *graph;
    uint32_t *parent, *queue;
    size_t head, tail;
};

static void reach(struct tree *tree, uint32_t node, uint32_t parent)
{
    if (tree->parent[node] == VB_NO_ROW) {
        tree->parent[node] = parent;
        tree->queue[tree->tail++] = node;
    }
}

static void spread(struct tree *tree)
{
    for (; tree->head < tree->tail; tree->head++) {
        uint32_t node = tree->queue[tree->head];
        if (tree->head + NODES_AHEAD < tree->tail)
            __builtin_prefetch(
                vb_graph_edges(tree->graph, 0, tree->queue[tree->head + NODES_AHEAD]));
        const uint32_t *edges = vb_graph_edges(tree->graph, 0, node);
        for (size_t i = 0; i < tree->graph->settings.degree; i++)
            reach(tree, edges[i], node);
    }
}

/* Release the tree with free(tree->parent). */
static bool grow(struct tree *tree, const struct vb_graph *graph, struct vb_error *error)
{
    uint64_t rows = graph->rows.rows;
    *tree = (struct tree){graph, .parent = vb_alloc(2 * rows, sizeof(uint32_t), error)};
    if (!tree->parent)
        return false;
    tree->queue = tree->parent + rows;
    memset(tree->parent, 0xff, rows * sizeof *tree->parent);
    for (uint32_t slot = 0; slot < vb_graph_top_count(graph); slot++)
        reach(tree, graph->upper[slot], graph->upper[slot]);
    spread(tree);
    return true;
}

static bool is_stranded(const struct tree *tree, uint32_t row)
{
    return tree->parent[row] == VB_NO_ROW && (tree->graph->state[row] & VB_ROW_NODE) &&
           vb_node_is_needed(tree->graph, row);
}

bool vb_graph_count_unreachable(const struct vb_graph *graph, uint64_t *count,
                                struct vb_error *error)
{
    struct tree tree;
    if (!grow(&tree, graph, error))
        return false;
    *count = 0;
    for (uint32_t row = 0; row < graph->rows.rows; row++)
        *count += is_stranded(&tree, row);
    free(tree.parent);
    return true;
}

/* Uses a spare slot, or else the last edge that the tree does not need. */
static bool adopt(struct tree *tree, uint32_t parent, uint32_t node)
{
    if (tree->parent[parent] == VB_NO_ROW)
        return false;
    uint32_t *edges = vb_graph_edges(tree->graph, 0, parent);
    size_t slot = vb_graph_edge_count(tree->graph, edges, parent);
    if (slot == tree->graph->settings.degree) {
        while (slot && tree->parent[edges[slot - 1]] == parent)
            slot--;
        if (!slot--)
            return false;
    }
    edges[slot] = node;
    reach(tree, node, parent);
    spread(tree);
    return true;
}

bool vb_graph_connect(struct vb_graph *graph, struct vb_error *error)
{
    struct tree tree;
    if (!grow(&tree, graph, error))
        return false;
    struct vb_walker walker;
    vb_walker_init(&walker, graph);
    for (uint32_t row = 0; row < graph->rows.rows; row++) {
        if (!is_stranded(&tree, row))
            continue;
        vb_point_at_row(&walker.point, row);
        vb_walk(&walker, 0, graph->settings.degree);
        bool adopted = false;
        for (size_t i = 0; i < walker.count && !adopted; i++)
            adopted = adopt(&tree, vb_entry_row(walker.beam[i]), row);
        if (!adopted) /* the last node reached is a leaf, and needs none of its edges */
            adopt(&tree, tree.queue[tree.tail - 1], row);
    }
    vb_walker_free(&walker);
    free(tree.parent);
    graph->unconnected = 0;
    return true;
}
