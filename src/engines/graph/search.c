#include "engines/graph/search.h"

#include <glib.h>

#include "exact/rank.h"

enum {
    ROWS_AHEAD_BYTES = 8192
};

void vb_graph_searcher_init(struct vb_graph_searcher *searcher, const struct vb_graph *graph)
{
    *searcher = (struct vb_graph_searcher){0};
    vb_walker_init(&searcher->walker, graph);
}

void vb_graph_searcher_free(struct vb_graph_searcher *searcher)
{
    vb_walker_free(&searcher->walker);
    vb_graph_scanner_free(&searcher->scanner);
    g_free(searcher->scored);
    g_free(searcher->tally);
}

struct vb_graph_request vb_graph_request(const struct vb_graph *graph, size_t k, size_t width,
                                         const uint8_t *filter)
{
    struct vb_graph_request request = {k, MAX(width, k), filter,
                                       vb_filter_share(filter, graph->rows.rows), 0};
    request.caution = 1.6 * sqrt((double)request.width / (double)k);
    return request;
}

static bool passes(const struct vb_graph *graph, const uint8_t *filter, uint32_t row)
{
    return (!filter || vb_filter_passes(filter, row)) &&
           !(graph->removed && (graph->state[row] & VB_ROW_REMOVED));
}

/* Lists up to `most` rows of a chain that pass, if `ids` is given, and counts them. */
static size_t members(const struct vb_graph *graph, const uint8_t *filter, uint32_t row,
                      bool whole_chain, size_t most, int64_t *ids)
{
    size_t count = 0;
    for (; row != VB_NO_ROW && count < most; row = whole_chain ? graph->next_copy[row] : VB_NO_ROW)
        if (passes(graph, filter, row)) {
            if (ids)
                ids[count] = row;
            count++;
        }
    return count;
}

/* Drops from the beam the nodes that do not pass.
 * Returns how far down the k-th passing row was, or 0 if there were fewer. */
static size_t keep_passing(struct vb_walker *walker, const struct vb_graph_request *request)
{
    const struct vb_graph *graph = walker->graph;
    if (!request->filter && !graph->removed && walker->count >= request->k)
        return request->k;
    size_t kept = 0, found = 0, depth = 0;
    for (size_t i = 0; i < walker->count; i++) {
        size_t count = members(graph, request->filter, vb_entry_row(walker->beam[i]), graph->copies,
                               request->k, NULL);
        if (count)
            walker->beam[kept++] = walker->beam[i];
        if (!depth && (found += count) >= request->k)
            depth = i + 1;
    }
    walker->count = kept;
    return depth;
}

/* Widens the beam until it holds k passing rows with a margin. Returns false once a scan would cost
 * less. */
static bool walk(struct vb_walker *walker, const struct vb_graph_request *request)
{
    const struct vb_graph *graph = walker->graph;
    double k = (double)request->k, margin = (double)request->width - k;
    double scan_cost = request->passing * (double)graph->rows.rows, spent = 0;
    double depth = vb_filtered_depth(k, request->passing);
    for (;;) {
        double width = vb_beam_width(k, depth, margin);
        spent += width * graph->settings.degree;
        if (spent > scan_cost)
            return false;
        vb_walk(walker, 0, (size_t)width);
        double reached = (double)keep_passing(walker, request);
        if (reached && reached <= depth + (width - depth) / 2)
            return true;
        depth = reached ? 1.25 * reached : 4 * width;
    }
}

static void make_room(struct vb_graph_searcher *searcher, size_t rows)
{
    if (rows <= searcher->room)
        return;
    searcher->room = rows;
    searcher->scored = g_renew(struct vb_scored, searcher->scored, 3 * rows);
    searcher->ranked = searcher->scored + rows;
    searcher->tally = g_renew(uint32_t, searcher->tally, rows + 1);
}

static void score_beam(struct vb_graph_searcher *searcher, size_t first, size_t end)
{
    const struct vb_walker *walker = &searcher->walker;
    const struct vb_matrix *rows = &walker->graph->rows;
    size_t lead = ROWS_AHEAD_BYTES / rows->stride + 2;
    for (size_t i = first, ahead = first; i < end; i++) {
        for (; ahead < MIN(end, i + lead); ahead++)
            vb_prefetch_row(rows, vb_entry_row(walker->beam[ahead]));
        searcher->scored[i] = searcher->ranked[searcher->count++] =
            vb_probe_score(&walker->point.probe, vb_entry_row(walker->beam[i]));
    }
}

/* How far down the first `end` of the beam its k best-scored rows reach. */
static size_t reach_of_best(const struct vb_graph_searcher *searcher, size_t k, size_t end)
{
    while (end > k && vb_ranks_before(&searcher->ranked[k - 1], &searcher->scored[end - 1]))
        end--;
    return end;
}

/* Codes misplace rows, some queries' more than others'. A wider search wants surer answers. */
static size_t depth_to_score(const struct vb_graph_request *request, size_t reach)
{
    return reach + (size_t)(request->caution * (double)(reach - request->k + 2));
}

/* Keys from the stored rows are in the true order, but float32 may round distances to one key.
 * To a zero query most rows really are alike. */
static size_t depth_past_ties(const struct vb_walker *walker, size_t k)
{
    if (walker->point.probe.length == 0)
        return k;
    size_t depth = k;
    while (depth < walker->count && vb_entries_tie(walker->beam[depth], walker->beam[k - 1]))
        depth++;
    return depth + (depth == walker->count); /* the tie may go on beyond the beam */
}

/* Whether the beam's first k need no scoring: keys from the stored rows, none of which tie. */
static bool is_ranked(const struct vb_walker *walker, size_t k)
{
    if (walker->point.coded || walker->graph->first_zero != VB_NO_ROW || walker->count < k)
        return false;
    bool tied = false;
    for (size_t i = 1; i < MIN(walker->count, k + 1); i++)
        tied |= vb_entries_tie(walker->beam[i - 1], walker->beam[i]);
    return !tied;
}

/* Ranks the head of the beam, and the zero rows' chain, by exact distance, and goes on down while
 * good rows turn up near the end. Returns false if the beam ran out first. */
static bool rescore(struct vb_graph_searcher *searcher, const struct vb_graph_request *request)
{
    const struct vb_walker *walker = &searcher->walker;
    const struct vb_graph *graph = walker->graph;
    make_room(searcher, walker->count + 1);
    searcher->count = 0;
    if (is_ranked(walker, request->k)) {
        for (; searcher->count < request->k; searcher->count++)
            searcher->ranked[searcher->count].id = vb_entry_row(walker->beam[searcher->count]);
        return walker->count > request->k;
    }
    if (graph->first_zero != VB_NO_ROW)
        searcher->ranked[searcher->count++] =
            vb_probe_score(&walker->point.probe, graph->first_zero);
    size_t k = request->k, end = 0,
           wanted = walker->point.coded ? depth_to_score(request, k) : depth_past_ties(walker, k);
    do {
        score_beam(searcher, end, MIN(wanted, walker->count));
        end = MIN(wanted, walker->count);
        vb_rank(searcher->ranked, searcher->count, searcher->ranked + searcher->room,
                searcher->tally);
        if (walker->point.coded && end >= k)
            wanted = depth_to_score(request, reach_of_best(searcher, k, end));
    } while (end < MIN(wanted, walker->count));
    return wanted <= end;
}

bool vb_graph_search(struct vb_graph_searcher *searcher, const struct vb_graph_request *request,
                     const struct vb_matrix *queries, uint64_t query, int64_t *ids,
                     struct vb_error *error)
{
    struct vb_walker *walker = &searcher->walker;
    const struct vb_graph *graph = walker->graph;
    if (!vb_point_at_query(&walker->point, queries, query, error))
        return false;
    bool walked = walk(walker, request);
    if (walked)
        rescore(searcher, request);
    for (size_t width = depth_to_score(request, 2 * request->k); !walked; width *= 4) {
        vb_graph_scan(&searcher->scanner, walker, request->filter, width);
        if (rescore(searcher, request) || walker->count < width)
            break;
    }
    size_t found = 0;
    for (size_t i = 0; i < searcher->count && found < request->k; i++) {
        uint32_t row = (uint32_t)searcher->ranked[i].id;
        bool whole_chain = row == graph->first_zero || graph->copies;
        found += members(graph, request->filter, row, whole_chain, request->k - found, ids + found);
    }
    while (found < request->k)
        ids[found++] = -1;
    return true;
}
