#include "engines/graph/link.h"

#include <glib.h>
#include <omp.h>

enum {
    VETTED = 1,         /* an entry's spare bit */
    BATCH_DIVISOR = 40, /* rows linked together cannot find each other, so they must be few */
    MAX_BATCH = 1 << 15,
    MIN_THREADED_BATCH = 8
};

static const float slack = 1.1F; /* on squared distances */
static const float least_share = 0.25F;

bool vb_node_is_needed(const struct vb_graph *graph, uint32_t node)
{
    if (!graph->removed)
        return true;
    for (uint32_t row = node; row != VB_NO_ROW; row = graph->next_copy[row])
        if (!(graph->state[row] & VB_ROW_REMOVED))
            return true;
    return false;
}

/* Candidates for a node's edges, nearest first. One is covered by a nearer one that is much nearer
 * to it than the node is: a walk gets there through that one. */
struct choice {
    uint32_t rows[VB_GRAPH_MAX_WIDTH];
    float reach[VB_GRAPH_MAX_WIDTH];
    bool vetted[VB_GRAPH_MAX_WIDTH]; /* those so marked are known not to cover each other */
    size_t count;
};

static void offer(struct choice *choice, vb_entry entry, bool vetted)
{
    choice->rows[choice->count] = vb_entry_row(entry);
    choice->reach[choice->count] = vb_entry_key(entry) / slack;
    choice->vetted[choice->count++] = vetted;
}

/* Leaves the candidates that no other one left covers.
 * NOLINTBEGIN(clang-analyzer-core.uninitialized.*): it cannot see that the count only falls. */
static void drop_covered(struct vb_point *point, struct choice *choice)
{
    float keys[VB_GRAPH_MAX_WIDTH];
    bool unchecked_before = false;
    for (size_t at = 0; at < choice->count;) {
        if (choice->vetted[at]) {
            unchecked_before = true;
            at++;
            continue;
        }
        size_t first = unchecked_before ? 0 : at, count = choice->count;
        vb_point_at_row(point, choice->rows[at]);
        vb_point_keys(point, choice->rows + first, count - first, keys + first);
        bool covered = false;
        for (size_t i = first; i < at; i++)
            covered |= keys[i] <= choice->reach[at];
        size_t kept = at + !covered;
        for (size_t i = at + 1; i < count; i++) {
            choice->rows[kept] = choice->rows[i];
            choice->reach[kept] = choice->reach[i];
            choice->vetted[kept] = choice->vetted[i];
            kept += covered | (keys[i] > choice->reach[i]);
        }
        choice->count = kept;
        at += !covered;
    }
}
/* NOLINTEND(clang-analyzer-core.uninitialized.*) */

void vb_choose_edges(struct vb_walker *walker, unsigned layer, uint32_t node,
                     const vb_entry *candidates, size_t count)
{
    const struct vb_graph *graph = walker->graph;
    struct choice choice;
    choice.count = 0;
    for (size_t i = 0; i < MIN(count, VB_GRAPH_MAX_WIDTH); i++)
        offer(&choice, candidates[i], candidates[i] & VETTED);
    drop_covered(&walker->point, &choice);

    /* With too many left, the farthest keep some slots: only they may lead out of a cluster. */
    size_t degree = graph->settings.degree, taken = MIN(choice.count, degree);
    size_t far = MIN(taken, degree / 4), near = taken - far;
    uint32_t *edges = vb_graph_edges(graph, layer, node);
    memcpy(edges, choice.rows, near * sizeof *edges);
    memcpy(edges + near, choice.rows + choice.count - far, far * sizeof *edges);
    if (!layer)
        graph->vetted[node] = MIN(taken, UINT8_MAX);

    /* A row that is near everything drops all the others; some of those are better than none. */
    for (size_t i = 0, diverse = taken, match = 0; i < count && taken < degree * least_share; i++) {
        uint32_t row = vb_entry_row(candidates[i]);
        if (match < diverse && edges[match] == row)
            match++;
        else
            edges[taken++] = row;
    }
    while (taken < degree)
        edges[taken++] = node;
}

/* The first `vetted` rows are known not to cover each other. */
static void choose_among(struct vb_walker *walker, unsigned layer, uint32_t node,
                         const uint32_t *rows, size_t count, size_t vetted)
{
    const struct vb_graph_settings *settings = &walker->graph->settings;
    float keys[VB_GRAPH_MAX_DEGREE];
    vb_point_at_row(&walker->point, node);
    vb_beam_start(walker, MAX(settings->build_width, settings->degree + 1));
    for (size_t first = 0; first < count; first += G_N_ELEMENTS(keys)) {
        size_t step = MIN(G_N_ELEMENTS(keys), count - first);
        vb_point_keys(&walker->point, rows + first, step, keys);
        for (size_t i = 0; i < step; i++) {
            vb_entry entry = vb_entry_make(keys[i], rows[first + i]) | (first + i < vetted);
            size_t last = walker->count;
            if (last && last < walker->width && entry > walker->beam[last - 1])
                walker->beam[walker->count++] = entry; /* edges are mostly in order already */
            else
                vb_beam_add(walker, entry);
        }
    }
    vb_choose_edges(walker, layer, node, walker->beam, walker->count);
}

void vb_choose_edges_among(struct vb_walker *walker, unsigned layer, uint32_t node,
                           const uint32_t *rows, size_t count)
{
    choose_among(walker, layer, node, rows, count, 0);
}

/* Gives a row its own edges, or else returns the node of which it is a copy. Removed nodes count
 * until they are taken out: where all were removed, only they can lead to the row. */
static uint32_t link_outwards(struct vb_walker *walker, unsigned layer, uint32_t row)
{
    const struct vb_graph *graph = walker->graph;
    vb_point_at_row(&walker->point, row);
    vb_walk(walker, layer, graph->settings.build_width);
    size_t count = 0;
    for (size_t i = 0; i < walker->count; i++) {
        uint32_t node = vb_entry_row(walker->beam[i]);
        if (node == row || !(graph->state[node] & VB_ROW_NODE))
            continue;
        if (vb_entry_key(walker->beam[i]) < 1e-12F && !(graph->state[row] & VB_ROW_NODE) &&
            vb_same_row(&graph->rows, row, node))
            return node;
        walker->beam[count++] = walker->beam[i] & ~(vb_entry)VETTED;
    }
    vb_choose_edges(walker, layer, row, walker->beam, count);
    return VB_NO_ROW;
}

static void add_edge(struct vb_walker *walker, unsigned layer, uint32_t from, uint32_t to)
{
    size_t degree = walker->graph->settings.degree;
    uint32_t *edges = vb_graph_edges(walker->graph, layer, from);
    if (edges[degree - 1] == from) {
        edges[vb_graph_edge_count(walker->graph, edges, from)] = to;
        return;
    }
    uint32_t rows[VB_GRAPH_MAX_DEGREE + 1];
    memcpy(rows, edges, degree * sizeof *rows);
    rows[degree] = to;
    choose_among(walker, layer, from, rows, degree + 1, layer ? 0 : walker->graph->vetted[from]);
}

/* Each thread owns a share of the older nodes and takes the new ones in order, so the result needs
 * no lock and does not depend on the threads. */
static void link_inwards(struct vb_walker *walker, unsigned layer, const uint32_t *nodes,
                         size_t count, unsigned thread, unsigned threads)
{
    const struct vb_graph *graph = walker->graph;
    uint32_t mine[VB_GRAPH_MAX_DEGREE] = {0};
    for (size_t i = 0; i < count; i++) {
        const uint32_t *edges = vb_graph_edges(graph, layer, nodes[i]);
        size_t owned = 0;
        for (size_t j = 0; j < graph->settings.degree; j++) {
            mine[owned] = edges[j];
            owned += (edges[j] != nodes[i]) &
                     (((uint64_t)(edges[j] * 0x9e3779b9U) * threads) >> 32 == thread);
        }
        for (size_t j = 0; j < owned; j++) {
            __builtin_prefetch(vb_graph_edges(graph, layer, mine[j]));
            __builtin_prefetch(vb_graph_edges(graph, layer, mine[j]) + graph->settings.degree - 1);
        }
        for (size_t j = 0; j < owned; j++)
            add_edge(walker, layer, mine[j], nodes[i]);
    }
}

/* Moves the batch's new nodes to `nodes`, and returns how many there are. */
static size_t sort_out(struct vb_graph *graph, const uint32_t *rows, const uint32_t *originals,
                       size_t count, uint32_t *nodes)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = rows[i];
        if (originals[i] == VB_NO_ROW) {
            graph->state[row] |= VB_ROW_NODE;
            nodes[kept++] = row;
        } else {
            vb_graph_add_copy(graph, originals[i], row);
        }
    }
    return kept;
}

/* The new rows may all lie in one new place, so batches start small in any graph. */
static size_t batch_after(uint64_t linked, size_t done)
{
    return CLAMP(MIN((linked + done) / BATCH_DIVISOR, done / 4), 1, MAX_BATCH);
}

void vb_link_rows(struct vb_graph *graph, unsigned layer, uint32_t *rows, size_t *count,
                  uint64_t linked)
{
    g_autofree uint32_t *originals = g_new(uint32_t, MIN(*count, MAX_BATCH));
    size_t total = *count, nodes = 0, added = 0;
    /* Threads beyond the rows of the largest batch would only slow each barrier. */
#pragma omp parallel num_threads( \
    MIN(graph->settings.threads, batch_after(linked, total))) if (total >= MIN_THREADED_BATCH)
    {
        struct vb_walker walker;
        vb_walker_init(&walker, graph);
        for (size_t done = 0, batch = 0; done < total; done += batch) {
            batch = MIN(batch_after(linked, done), total - done);
#pragma omp for schedule(dynamic, vb_graph_chunk(batch, graph->settings.threads))
            for (size_t i = 0; i < batch; i++)
                originals[i] = link_outwards(&walker, layer, rows[done + i]);
#pragma omp single
            {
                added = sort_out(graph, rows + done, originals, batch, rows + nodes);
                nodes += added;
            }
            link_inwards(&walker, layer, rows + nodes - added, added, omp_get_thread_num(),
                         omp_get_num_threads());
#pragma omp barrier
        }
        vb_walker_free(&walker);
    }
    *count = nodes;
}

void vb_link_again(struct vb_walker *walker, uint32_t node)
{
    const struct vb_graph *graph = walker->graph;
    link_outwards(walker, 0, node);
    const uint32_t *edges = vb_graph_edges(graph, 0, node);
    for (size_t i = 0; i < graph->settings.degree && edges[i] != node; i++) {
        const uint32_t *back = vb_graph_edges(graph, 0, edges[i]);
        bool linked = false;
        for (size_t j = 0; j < graph->settings.degree; j++)
            linked |= back[j] == node;
        if (!linked)
            add_edge(walker, 0, edges[i], node);
    }
}
