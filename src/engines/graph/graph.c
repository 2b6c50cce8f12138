/* The graph's memory. */
#include "engines/graph/graph.h"

#include <glib.h>

#include "base/memory.h"
#include "exact/distance.h"

/* Moves the first `kept` of an array's items to one with room for `capacity`. */
static bool resize(void *address, size_t size, uint64_t kept, uint64_t capacity,
                   struct vb_error *error)
{
    void *old = NULL, *new = vb_alloc(capacity, size, error);
    if (!new)
        return false;
    memcpy(&old, address, sizeof old);
    if (old)
        memcpy(new, old, kept * size);
    free(old);
    memcpy(address, &new, sizeof new);
    return true;
}

static bool reserve(struct vb_graph *graph, uint64_t kept, uint64_t capacity,
                    struct vb_error *error)
{
    size_t row_of_edges = graph->settings.degree * sizeof(uint32_t);
    if (!resize(&graph->layers[0].edges, row_of_edges, kept, capacity, error) ||
        !resize(&graph->slot_of, sizeof *graph->slot_of, kept, capacity, error) ||
        !resize(&graph->vetted, sizeof *graph->vetted, kept, capacity, error) ||
        !resize(&graph->state, sizeof *graph->state, kept, capacity, error) ||
        !resize(&graph->next_copy, sizeof *graph->next_copy, kept, capacity, error) ||
        !resize(&graph->node_of, sizeof *graph->node_of, kept, capacity, error) ||
        (graph->settings.metric == VB_IP &&
         !resize(&graph->weights, sizeof *graph->weights, kept, capacity, error)) ||
        (graph->codes.rows &&
         !resize(&graph->codes.rows, graph->codes.stride, kept, capacity, error)))
        return false;
    graph->capacity = capacity;
    return true;
}

static void clear_rows(struct vb_graph *graph, uint64_t first)
{
    for (uint32_t row = (uint32_t)first; row < graph->rows.rows; row++) {
        uint32_t *edges = vb_graph_edges(graph, 0, row);
        for (size_t i = 0; i < graph->settings.degree; i++)
            edges[i] = row;
        graph->slot_of[row] = graph->next_copy[row] = VB_NO_ROW;
        graph->node_of[row] = row;
        graph->state[row] = graph->vetted[row] = 0;
    }
}

static bool check_size(uint64_t rows, struct vb_error *error)
{
    return rows <= VB_GRAPH_MAX_ROWS ||
           VB_UNSUPPORTED(error, "a graph holds at most %d rows", VB_GRAPH_MAX_ROWS);
}

bool vb_graph_init(struct vb_graph *graph, const struct vb_graph_settings *settings,
                   const struct vb_matrix *base, struct vb_error *error)
{
    *graph = (struct vb_graph){.settings = *settings,
                               .rows = vb_matrix_slice(base, 0, base->rows),
                               .base_rows = base->rows,
                               .codes.scale = 1,
                               .layer_count = 1,
                               .first_zero = VB_NO_ROW};
    if (!vb_check_searchable(base, settings->metric, error) || !check_size(base->rows, error) ||
        !reserve(graph, 0, base->rows, error))
        return false;
    clear_rows(graph, 0);
    return true;
}

static void copy_rows(const struct vb_matrix *to, uint64_t first, const struct vb_matrix *from)
{
    for (uint64_t row = 0; row < from->rows; row++)
        memcpy(vb_matrix_row(to, first + row), vb_matrix_row(from, row), to->stride);
}

bool vb_graph_append(struct vb_graph *graph, const struct vb_matrix *rows, struct vb_error *error)
{
    uint64_t first = graph->rows.rows, total = first + rows->rows;
    if (!check_size(total, error))
        return false;
    if (total > graph->capacity || !graph->rows.mapping) {
        uint64_t capacity = MAX(total, first + first / 2);
        struct vb_matrix larger;
        if (!vb_matrix_alloc(&larger, capacity, rows->dim, rows->dtype, error))
            return false;
        if (!reserve(graph, first, capacity, error)) {
            vb_matrix_free(&larger);
            return false;
        }
        copy_rows(&larger, 0, &graph->rows);
        vb_matrix_free(&graph->rows);
        graph->rows = larger;
    }
    copy_rows(&graph->rows, first, rows);
    graph->rows.rows = total;
    clear_rows(graph, first);
    return true;
}

void vb_graph_add_copy(struct vb_graph *graph, uint32_t node, uint32_t row)
{
    graph->next_copy[row] = graph->next_copy[node];
    graph->next_copy[node] = row;
    graph->node_of[row] = node;
    graph->copies++;
}

void vb_graph_clear_upper(struct vb_graph *graph)
{
    for (uint32_t slot = 0; graph->upper && slot < graph->layers[1].slots; slot++)
        if (graph->upper[slot] < graph->rows.rows)
            graph->slot_of[graph->upper[slot]] = VB_NO_ROW;
    for (unsigned layer = 1; layer < VB_GRAPH_MAX_LAYERS; layer++) {
        free(graph->layers[layer].edges);
        graph->layers[layer] = (struct vb_graph_layer){0};
    }
    g_clear_pointer(&graph->upper, free);
    graph->layer_count = 1;
}

uint64_t vb_graph_bytes(const struct vb_graph *graph)
{
    uint64_t rows = graph->rows.rows, slots = rows;
    for (unsigned layer = 1; layer < graph->layer_count; layer++)
        slots += graph->layers[layer].slots;
    return slots * graph->settings.degree * sizeof(uint32_t) +
           rows * (graph->rows.stride + graph->codes.stride + sizeof *graph->slot_of +
                   sizeof *graph->state + sizeof *graph->next_copy + sizeof *graph->node_of);
}

void vb_graph_free(struct vb_graph *graph)
{
    vb_graph_clear_upper(graph);
    vb_matrix_free(&graph->rows);
    free(graph->layers[0].edges);
    free(graph->slot_of);
    free(graph->weights);
    free(graph->vetted);
    free(graph->state);
    free(graph->next_copy);
    free(graph->node_of);
    free(graph->codes.rows);
    g_free(graph->codes.centre);
    g_free(graph->codes.origin);
    *graph = (struct vb_graph){0};
}
