#include "engines/graph/build.h"

#include <glib.h>

#include "base/memory.h"
#include "base/random.h"
#include "engines/graph/link.h"
#include "engines/graph/precision.h"
#include "engines/graph/reach.h"

enum {
    LAYER_RATIO = 32,
    TOP_NODES = 16
};

static void shuffle(const struct vb_graph *graph, uint32_t *rows, size_t count)
{
    struct vb_random random = vb_random_stream(graph->settings.seed, graph->rows.rows);
    for (size_t i = 1; i < count; i++) {
        size_t j = vb_random_below(&random, i + 1);
        uint32_t row = rows[i];
        rows[i] = rows[j];
        rows[j] = row;
    }
}

bool vb_graph_check_rows(const struct vb_matrix *rows, struct vb_error *error)
{
    g_autofree float *buffer = g_new(float, rows->dim);
    struct vb_floats floats;
    for (uint64_t row = 0; row < rows->rows; row++)
        if (!vb_floats_read(&floats, rows, row, 0, buffer, error))
            return false;
    return true;
}

uint32_t *vb_graph_list_new_rows(struct vb_graph *graph, uint64_t first, size_t *count,
                                 struct vb_error *error)
{
    uint32_t *rows = vb_alloc(graph->rows.rows - first, sizeof *rows, error);
    *count = 0;
    for (uint32_t row = (uint32_t)first; rows && row < graph->rows.rows; row++) {
        struct vb_matrix one = vb_matrix_slice(&graph->rows, row, 1);
        if (vb_count_zero_rows(&one)) {
            graph->state[row] = VB_ROW_ZERO;
            graph->next_copy[row] = graph->first_zero;
            graph->first_zero = row;
        } else {
            rows[(*count)++] = row;
        }
    }
    shuffle(graph, rows, *count);
    return rows;
}

/* A layer starts as a copy of the one above. */
static void copy_down(struct vb_graph *graph, unsigned layer)
{
    for (uint32_t slot = 0; slot < graph->layers[layer + 1].slots; slot++) {
        uint32_t node = graph->upper[slot];
        memcpy(vb_graph_edges(graph, layer, node), vb_graph_edges(graph, layer + 1, node),
               graph->settings.degree * sizeof node);
    }
}

static void link_top(struct vb_graph *graph, unsigned top)
{
    uint32_t count = graph->layers[top].slots, others[VB_GRAPH_MAX_TOP];
    struct vb_walker walker;
    vb_walker_init(&walker, graph);
    for (uint32_t slot = 0; slot < count; slot++) {
        memcpy(others, graph->upper, count * sizeof *others);
        others[slot] = others[count - 1];
        graph->state[graph->upper[slot]] |= VB_ROW_NODE;
        vb_choose_edges_among(&walker, top, graph->upper[slot], others, count - 1);
    }
    vb_walker_free(&walker);
}

static void give_slots(struct vb_graph *graph, uint32_t first, const uint32_t *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        graph->upper[first + i] = rows[i];
        graph->slot_of[rows[i]] = first + (uint32_t)i;
    }
}

/* Some of a layer's rows turned out to be copies: the nodes close ranks. */
static void keep_nodes(struct vb_graph *graph, unsigned layer, uint32_t first, size_t offered,
                       const uint32_t *nodes, size_t count)
{
    size_t degree = graph->settings.degree;
    for (size_t i = 0; i < count; i++)
        memmove(graph->layers[layer].edges + (first + i) * degree,
                vb_graph_edges(graph, layer, nodes[i]), degree * sizeof *nodes);
    for (size_t i = 0; i < offered; i++)
        graph->slot_of[graph->upper[first + i]] = VB_NO_ROW;
    give_slots(graph, first, nodes, count);
    graph->layers[layer].slots = first + (uint32_t)count;
}

/* Builds the layers above 0 from the first of `rows`, and says how many it used. */
static bool link_upper(struct vb_graph *graph, uint32_t *rows, size_t count, size_t *used,
                       struct vb_error *error)
{
    size_t sizes[VB_GRAPH_MAX_LAYERS] = {count};
    unsigned top = 0;
    do {
        top++;
        sizes[top] = MAX(sizes[top - 1] / LAYER_RATIO, MIN(count, TOP_NODES));
    } while (sizes[top] > VB_GRAPH_MAX_TOP);
    *used = sizes[1];

    uint32_t *upper = vb_alloc(sizes[1], sizeof *rows, error), *edges[VB_GRAPH_MAX_LAYERS] = {0};
    bool ok = upper;
    for (unsigned layer = 1; ok && layer <= top; layer++)
        ok = (edges[layer] = vb_alloc(sizes[layer] * graph->settings.degree, sizeof *rows, error));
    if (!ok) {
        for (unsigned layer = 1; layer <= top; layer++)
            free(edges[layer]);
        free(upper);
        return false;
    }
    vb_graph_clear_upper(graph);
    graph->upper = upper;
    for (unsigned layer = 1; layer <= top; layer++)
        graph->layers[layer].edges = edges[layer];
    graph->layer_count = top + 1;
    graph->layers[top].slots = (uint32_t)sizes[top];
    give_slots(graph, 0, rows, sizes[top]);
    link_top(graph, top);
    for (unsigned layer = top - 1; layer; layer--) {
        uint32_t first = graph->layers[layer + 1].slots, *added = rows + sizes[layer + 1];
        size_t offered = sizes[layer] - sizes[layer + 1], nodes = offered;
        copy_down(graph, layer);
        give_slots(graph, first, added, offered);
        vb_link_rows(graph, layer, added, &nodes, first);
        keep_nodes(graph, layer, first, offered, added, nodes);
    }
    return true;
}

bool vb_graph_relayer(struct vb_graph *graph, struct vb_error *error)
{
    g_autofree uint32_t *nodes = vb_alloc(graph->rows.rows, sizeof *nodes, error);
    size_t count = 0, used = 0;
    for (uint32_t row = 0; nodes && row < graph->rows.rows; row++)
        if ((graph->state[row] & VB_ROW_NODE) && vb_node_is_needed(graph, row))
            nodes[count++] = row;
    shuffle(graph, nodes, count);
    return nodes && link_upper(graph, nodes, count, &used, error);
}

bool vb_graph_link_first(struct vb_graph *graph, uint32_t *rows, size_t count,
                         struct vb_error *error)
{
    size_t used = 0;
    if (!link_upper(graph, rows, count, &used, error))
        return false;
    copy_down(graph, 0);
    count -= used;
    vb_link_rows(graph, 0, rows + used, &count, graph->layers[1].slots);
    return true;
}

bool vb_graph_build(struct vb_graph *graph, const struct vb_graph_settings *settings,
                    const struct vb_matrix *base, struct vb_error *error)
{
    size_t count = 0;
    g_autofree uint32_t *rows = NULL;
    if (vb_graph_init(graph, settings, base, error) && vb_graph_check_rows(base, error) &&
        vb_graph_fit_codes(graph, error) &&
        (rows = vb_graph_list_new_rows(graph, 0, &count, error)) &&
        vb_graph_link_first(graph, rows, count, error) && vb_graph_connect(graph, error))
        return true;
    vb_graph_free(graph);
    return false;
}
