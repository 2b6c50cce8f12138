#include "engines/graph/foreign.h"

#include <glib.h>
#include <xxhash.h>

#include "base/memory.h"
#include "engines/graph/build.h"
#include "engines/graph/precision.h"
#include "engines/graph/reach.h"

/* Returns the first row with the same values, which may be this one. */
static uint32_t find_original(const struct vb_matrix *rows, const uint64_t *hashes, uint32_t *table,
                              uint64_t slots, uint32_t row)
{
    for (uint64_t slot = hashes[row] % slots;; slot = (slot + 1) % slots) {
        if (table[slot] == VB_NO_ROW)
            return table[slot] = row;
        if (hashes[table[slot]] == hashes[row] && vb_same_row(rows, row, table[slot]))
            return table[slot];
    }
}

static bool choose_nodes(struct vb_graph *graph, const struct vb_graph_settings *settings,
                         const struct vb_matrix *base, struct vb_error *error)
{
    size_t count = 0, slots = 2 * base->rows;
    g_autofree uint32_t *rows = NULL, *table = vb_alloc(slots, sizeof *table, error);
    g_autofree uint64_t *hashes = vb_alloc(base->rows, sizeof *hashes, error);
    if (!table || !hashes || !vb_graph_init(graph, settings, base, error) ||
        !(rows = vb_graph_list_new_rows(graph, 0, &count, error)))
        return false;
    memset(table, 0xff, slots * sizeof *table);
#pragma omp parallel for num_threads(settings->threads)
    for (uint64_t row = 0; row < base->rows; row++)
        hashes[row] = XXH3_64bits(vb_matrix_row(base, row), base->dim * vb_dtype_size(base->dtype));
    for (size_t i = 0; i < count; i++) {
        uint32_t row = rows[i], original = find_original(base, hashes, table, slots, row);
        if (original == row)
            graph->state[row] = VB_ROW_NODE;
        else
            vb_graph_add_copy(graph, original, row);
    }
    return true;
}

/* Its padding ends a node's edges, and counts as a repeat. */
static void add_edge(const struct vb_graph *graph, uint32_t from, uint32_t to)
{
    uint32_t *edges = vb_graph_edges(graph, 0, from);
    size_t place = 0, degree = graph->settings.degree;
    if (to == VB_NO_ROW || edges[degree - 1] != from)
        return;
    while (edges[place] != from && edges[place] != to)
        place++;
    edges[place] = to;
}

static void add_own_edges(const struct vb_graph *graph, const uint32_t *chosen, size_t first,
                          size_t end)
{
#pragma omp parallel for num_threads(graph->settings.threads)
    for (uint64_t node = 0; node < graph->rows.rows; node++)
        for (size_t rank = first; rank < end && (graph->state[node] & VB_ROW_NODE); rank++)
            add_edge(graph, (uint32_t)node, chosen[node * graph->settings.degree + rank]);
}

/* Rank by rank. A thread adds only to its own nodes, so the result does not depend on threads. */
static bool add_edges_back(const struct vb_graph *graph, const uint32_t *chosen,
                           struct vb_error *error)
{
    uint64_t rows = graph->rows.rows, degree = graph->settings.degree;
    uint64_t parts = graph->settings.threads, part_rows = vb_divide_up(rows, parts);
    g_autofree uint32_t *targets = vb_alloc(rows, sizeof *targets, error);
    for (size_t rank = 0; targets && rank < degree; rank++) {
#pragma omp parallel num_threads(graph->settings.threads)
        {
#pragma omp for
            for (uint64_t node = 0; node < rows; node++)
                targets[node] =
                    graph->state[node] & VB_ROW_NODE ? chosen[node * degree + rank] : VB_NO_ROW;
#pragma omp for
            for (uint64_t part = 0; part < parts; part++)
                for (uint32_t node = 0; node < rows; node++)
                    if (targets[node] - part * part_rows < part_rows && targets[node] != VB_NO_ROW)
                        add_edge(graph, targets[node], node);
        }
    }
    return targets != NULL;
}

static bool adopt_edges(struct vb_graph *graph, const uint32_t *chosen, struct vb_error *error)
{
    size_t degree = graph->settings.degree;
    add_own_edges(graph, chosen, 0, degree / 2);
    if (!add_edges_back(graph, chosen, error))
        return false;
    add_own_edges(graph, chosen, degree / 2, degree);
    return vb_graph_fit_codes(graph, error) && vb_graph_relayer(graph, error) &&
           vb_graph_connect(graph, error);
}

const struct vb_graph_services vb_foreign_graphs = {
    sizeof(struct vb_graph), choose_nodes,   adopt_edges,  vb_graph_save,
    vb_graph_load,           vb_graph_bytes, vb_graph_free};
