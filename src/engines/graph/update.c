/* Writes, and the upkeep that they call for. Each kind of upkeep reads the whole graph, and so
 * waits for a set share of the rows to change: its cost per write stays constant. */
#include "engines/graph/build.h"

#include <glib.h>
#include <inttypes.h>

#include "base/ascending.h"
#include "base/memory.h"
#include "engines/graph/link.h"
#include "engines/graph/precision.h"
#include "engines/graph/reach.h"

/* Upkeep is due when one row in so many has changed. */
enum {
    MEND_EVERY = 16,
    CONNECT_EVERY = 64,
    REFIT_EVERY = 3,
    CLIPPED_EVERY = 200,
    ROWS_PER_COUNTED = 16 /* upkeep reads removed rows too, so at least one row in so many counts */
};

static bool is_due(const struct vb_graph *graph, uint64_t changes, uint64_t every)
{
    uint64_t rows = graph->rows.rows;
    return changes * every > MAX(rows - graph->removed, rows / ROWS_PER_COUNTED);
}

static bool is_gone(const struct vb_graph *graph, uint32_t row)
{
    return !(graph->state[row] & VB_ROW_NODE);
}

/* A node that has lost neighbours chooses again, among the others and the lost ones' neighbours.
 * `rows` has room for degree * degree. Returns false if too few were left to choose well. */
static bool bridge(struct vb_walker *walker, uint32_t node, uint32_t *rows)
{
    const struct vb_graph *graph = walker->graph;
    const uint32_t *edges = vb_graph_edges(graph, 0, node);
    size_t count = 0, distinct = 0, lost = 0, kept = 0;
    for (size_t i = 0; i < graph->settings.degree && edges[i] != node; i++) {
        bool gone = is_gone(graph, edges[i]);
        const uint32_t *offered = gone ? vb_graph_edges(graph, 0, edges[i]) : &edges[i];
        for (size_t j = 0; j < (gone ? graph->settings.degree : 1); j++)
            if (offered[j] != node && !is_gone(graph, offered[j]))
                rows[count++] = offered[j];
        lost += gone;
        kept += !gone;
    }
    if (!lost)
        return true;
    qsort(rows, count, sizeof *rows, vb_ascending_uint32);
    for (size_t i = 0; i < count; i++)
        if (!i || rows[i] != rows[i - 1])
            rows[distinct++] = rows[i];
    vb_choose_edges_among(walker, 0, node, rows, distinct);
    return lost <= 2 * kept;
}

/* Searches must not wade through removed rows to reach the others. */
static void trim_chain(struct vb_graph *graph, uint32_t *link)
{
    while (*link != VB_NO_ROW) {
        uint32_t row = *link;
        if (graph->state[row] & VB_ROW_REMOVED) {
            *link = graph->next_copy[row];
            graph->next_copy[row] = VB_NO_ROW;
        } else {
            link = &graph->next_copy[row];
        }
    }
}

/* Takes the nodes that are no longer needed out of layer 0. The layers above may still lead to one,
 * so those keep edges outwards. */
static bool mend(struct vb_graph *graph, struct vb_error *error)
{
    uint32_t rows = (uint32_t)graph->rows.rows;
    size_t degree = graph->settings.degree;
    g_autofree bool *starved = vb_alloc(rows, sizeof *starved, error);
    if (!starved)
        return false;
    bool emptied = true;
    trim_chain(graph, &graph->first_zero);
    for (uint32_t row = 0; row < rows; row++)
        if (!is_gone(graph, row)) {
            trim_chain(graph, &graph->next_copy[row]);
            if (vb_node_is_needed(graph, row))
                emptied = false;
            else
                graph->state[row] &= ~VB_ROW_NODE;
        }
#pragma omp parallel num_threads(graph->settings.threads)
    {
        g_autofree uint32_t *candidates = g_new(uint32_t, degree * degree);
        struct vb_walker walker;
        vb_walker_init(&walker, graph);
#pragma omp for schedule(dynamic, vb_graph_chunk(rows, graph->settings.threads))
        for (uint32_t row = 0; row < rows; row++)
            starved[row] = !is_gone(graph, row) && !bridge(&walker, row, candidates);
#pragma omp single
        {
            for (uint32_t slot = 0; slot < graph->layers[1].slots; slot++)
                if (is_gone(graph, graph->upper[slot]))
                    bridge(&walker, graph->upper[slot], candidates);
            for (uint32_t row = 0; row < rows; row++)
                if (is_gone(graph, row) && graph->slot_of[row] == VB_NO_ROW)
                    vb_choose_edges(&walker, 0, row, NULL, 0);
            for (uint32_t row = 0; row < rows; row++)
                if (starved[row])
                    vb_link_again(&walker, row);
        }
        vb_walker_free(&walker);
    }
    if (emptied && !vb_graph_relayer(graph, error)) /* so that the next insert starts afresh */
        return false;
    graph->unmended = 0;
    return true;
}

/* The write has happened by now, and so must not fail. Upkeep that finds no memory stays due. */
static void keep_up(struct vb_graph *graph)
{
    struct vb_error postponed;
    bool refit = is_due(graph, graph->unfitted, REFIT_EVERY);
    if (refit && vb_graph_fit_codes(graph, &postponed) && vb_graph_relayer(graph, &postponed))
        graph->unfitted = 0;
    bool mended = graph->removed && (refit || is_due(graph, graph->unmended, MEND_EVERY)) &&
                  mend(graph, &postponed);
    if (refit || mended)
        graph->unconnected = graph->rows.rows; /* either may have cut any node off */
    if (is_due(graph, graph->unconnected, CONNECT_EVERY))
        vb_graph_connect(graph, &postponed);
}

/* Codes and links the rows from `first` on. A failure links none. */
static bool link_new_rows(struct vb_graph *graph, uint64_t first, struct vb_error *error)
{
    graph->clipped += vb_codes_write_from(graph, first);
    bool outgrown = (graph->clipped && graph->settings.metric == VB_IP) ||
                    is_due(graph, graph->clipped, CLIPPED_EVERY) ||
                    is_due(graph, graph->rows.rows - first, REFIT_EVERY);
    if (outgrown && !vb_graph_fit_codes(graph, error))
        return false;
    size_t count = 0;
    g_autofree uint32_t *order = vb_graph_list_new_rows(graph, first, &count, error);
    if (!order)
        return false;
    if (!vb_graph_top_count(graph))
        return vb_graph_link_first(graph, order, count, error);
    vb_link_rows(graph, 0, order, &count, first - graph->removed);
    return true;
}

bool vb_graph_insert(struct vb_graph *graph, const struct vb_matrix *rows, struct vb_error *error)
{
    uint64_t first = graph->rows.rows;
    if (!vb_check_comparable(&graph->rows, rows, graph->settings.metric, error))
        return false;
    if (rows->dtype != graph->rows.dtype)
        return VB_FAIL(error, "the new rows are %s, but the graph holds %s",
                       vb_dtype_name(rows->dtype), vb_dtype_name(graph->rows.dtype));
    if (!vb_graph_check_rows(rows, error) || !vb_graph_append(graph, rows, error))
        return false;
    uint32_t first_zero = graph->first_zero;
    if (!link_new_rows(graph, first, error)) {
        graph->rows.rows = first;
        graph->first_zero = first_zero;
        return false;
    }
    graph->unfitted += rows->rows;
    graph->unconnected += rows->rows;
    keep_up(graph);
    return true;
}

bool vb_graph_remove(struct vb_graph *graph, const int64_t *ids, size_t count,
                     struct vb_error *error)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] < 0 || (uint64_t)ids[i] >= graph->rows.rows)
            return VB_FAIL(error,
                           "cannot remove id %" PRId64 ": the graph has had only %" PRIu64 " rows",
                           ids[i], graph->rows.rows);
    for (size_t i = 0; i < count; i++)
        if (!(graph->state[ids[i]] & VB_ROW_REMOVED)) {
            graph->state[ids[i]] |= VB_ROW_REMOVED;
            graph->removed++;
            graph->unmended++;
            graph->unfitted++;
        }
    keep_up(graph);
    return true;
}
