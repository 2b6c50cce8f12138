#include "engines/graph/search.h"

#include <glib.h>

#include "base/memory.h"
#include "exact/rank.h"

enum {
    SAMPLED_WORDS = 512,
    SCAN_WORDS = 256,
    SCAN_ROWS = 1024,
    MAX_ORDERED_SCAN = 4096,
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
    g_free(searcher->scored);
    g_free(searcher->tally);
}

/* The bits of 64 rows, from row 64 * word on. */
static uint64_t filter_word(const uint8_t *filter, uint64_t rows, uint64_t word)
{
    uint64_t bits = UINT64_MAX, left = rows - 64 * word;
    if (filter && left >= 64)
        memcpy(&bits, filter + 8 * word, sizeof bits);
    else if (filter)
        memcpy(&bits, filter + 8 * word, vb_divide_up(left, 8));
    return left >= 64 ? bits : bits & ((UINT64_C(1) << left) - 1);
}

struct vb_graph_request vb_graph_request(const struct vb_graph *graph, size_t k, size_t width,
                                         const uint8_t *filter)
{
    struct vb_graph_request request = {k, MAX(width, k), filter, 1, 0};
    request.caution = 1.6 * sqrt((double)request.width / (double)k);
    uint64_t rows = graph->rows.rows, words = vb_divide_up(rows, 64), sample[SAMPLED_WORDS];
    size_t count = MIN(words, SAMPLED_WORDS);
    if (filter && count) {
        for (size_t i = 0, step = words * 1024 / count; i < count; i++)
            sample[i] = filter_word(filter, rows, i * step / 1024);
        request.passing =
            (double)vb_kernels()->count_bits(sample, count) / (double)MIN(rows, 64 * count);
    }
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

static int nearer_first(const void *a, const void *b)
{
    return (*(const vb_entry *)a > *(const vb_entry *)b) -
           (*(const vb_entry *)a < *(const vb_entry *)b);
}

/* The nearest `width` nodes so far. A wide beam would cost too much to keep in order, so it has
 * twice the room, and is sorted and cut whenever it fills. */
struct nearest {
    struct vb_walker *walker;
    size_t width;
    vb_entry limit; /* only what is below it gets in */
};

static void sort_and_cut(struct nearest *nearest)
{
    struct vb_walker *walker = nearest->walker;
    qsort(walker->beam, walker->count, sizeof *walker->beam, nearer_first);
    walker->count = MIN(walker->count, nearest->width);
    if (walker->count == nearest->width)
        nearest->limit = walker->beam[walker->count - 1];
}

/* A copy stands for its node, as in a walk, or one row's copies could fill the beam. */
static void admit(struct nearest *nearest, float key, uint32_t row)
{
    struct vb_walker *walker = nearest->walker;
    const struct vb_graph *graph = walker->graph;
    if (graph->copies && !vb_walker_meets(walker, row = graph->node_of[row]))
        return;
    if (nearest->width > MAX_ORDERED_SCAN) {
        walker->beam[walker->count++] = vb_entry_make(key, row);
        if (walker->count == walker->width)
            sort_and_cut(nearest);
    } else {
        vb_beam_add(walker, vb_entry_make(key, row));
        if (walker->count == walker->width)
            nearest->limit = walker->beam[walker->count - 1];
    }
}

static void scan_rows(struct nearest *nearest, const uint32_t *rows, size_t count)
{
    const struct vb_graph *graph = nearest->walker->graph;
    float keys[SCAN_ROWS + SCAN_WORDS];
    vb_point_keys(&nearest->walker->point, rows, count, keys);
    /* Where every row counts, a limit from the first keys spares most of the insertions. */
    bool all_count = !graph->copies && !graph->removed && graph->first_zero == VB_NO_ROW;
    if (all_count && nearest->limit == UINT64_MAX && count > 4 * nearest->width)
        nearest->limit = vb_entry_make(vb_cut_for(keys, count, nearest->width), VB_GRAPH_MAX_ROWS);
    for (size_t i = 0; i < count; i++)
        if (vb_entry_make(keys[i], rows[i]) < nearest->limit &&
            !(graph->state[rows[i]] & (VB_ROW_ZERO | VB_ROW_REMOVED)))
            admit(nearest, keys[i], rows[i]);
}

/* Measures every row that passes. Taking one bit from each word in turn lists them with no branch
 * to mispredict. */
static void scan(struct vb_walker *walker, const struct vb_graph_request *request, size_t width)
{
    uint64_t total = walker->graph->rows.rows, word_count = vb_divide_up(total, 64);
    uint64_t words[SCAN_WORDS];
    uint32_t starts[SCAN_WORDS], rows[SCAN_ROWS + SCAN_WORDS];
    size_t listed = 0;
    struct nearest nearest = {walker, width, UINT64_MAX};
    vb_beam_start(walker, width > MAX_ORDERED_SCAN ? 2 * width : width);
    if (walker->graph->copies)
        vb_walker_forget(walker);
    for (uint64_t first = 0; first < word_count; first += SCAN_WORDS) {
        size_t left = 0;
        for (uint64_t word = first; word < MIN(first + SCAN_WORDS, word_count); word++) {
            uint64_t bits = words[left] = filter_word(request->filter, total, word);
            starts[left] = (uint32_t)(64 * word);
            left += bits != 0;
        }
        while (left) {
            size_t kept = 0;
            for (size_t i = 0; i < left; i++) {
                uint64_t bits = words[i];
                rows[listed++] = starts[i] + (uint32_t)__builtin_ctzll(bits);
                words[kept] = bits &= bits - 1;
                starts[kept] = starts[i];
                kept += bits != 0;
            }
            left = kept;
            if (listed >= SCAN_ROWS) {
                scan_rows(&nearest, rows, listed);
                listed = 0;
            }
        }
    }
    scan_rows(&nearest, rows, listed);
    if (width > MAX_ORDERED_SCAN)
        sort_and_cut(&nearest);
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

/* Ranks the head of the beam, and the zero rows' chain, by exact distance, and goes on down while
 * good rows turn up near the end. Returns false if the beam ran out first. */
static bool rescore(struct vb_graph_searcher *searcher, const struct vb_graph_request *request)
{
    const struct vb_walker *walker = &searcher->walker;
    const struct vb_graph *graph = walker->graph;
    if (walker->count + 1 > searcher->room) {
        searcher->room = walker->count + 1;
        searcher->scored = g_renew(struct vb_scored, searcher->scored, 3 * searcher->room);
        searcher->ranked = searcher->scored + searcher->room;
        searcher->tally = g_renew(uint32_t, searcher->tally, searcher->room + 1);
    }
    searcher->count = 0;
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
        scan(walker, request, width);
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
