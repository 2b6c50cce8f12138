#include "engines/graph/precision.h"

#include <glib.h>

#include "base/matrix.h"
#include "base/memory.h"
#include "engines/graph/codes.h"
#include "vecbench/truth.h"

/* Some rows stand in for queries. How far down the codes' order must one read to meet their true
 * nearest? */
enum {
    TRIAL_QUERIES = 192,
    WANTED = 10,
    KNOWN = 64,          /* true neighbours of each */
    MAX_DEPTH_INT4 = 26, /* deeper than this, finer codes are faster */
    MAX_DEPTH_INT8 = 48,
    MIN_DIM_INT4 = 65 /* below it both fill one cache line */
};
static const double coverage = 0.996;

struct trial {
    struct vb_matrix queries;
    struct vb_neighbors truth;
};

static bool prepare(struct trial *trial, const struct vb_graph *graph, struct vb_error *error)
{
    const struct vb_matrix *rows = &graph->rows;
    trial->queries = vb_matrix_slice(rows, 0, MIN(TRIAL_QUERIES, rows->rows));
    trial->queries.stride *= rows->rows / trial->queries.rows;
    const struct vb_truth_spec spec = {graph->settings.metric, KNOWN, graph->settings.threads,
                                       NULL};
    const struct vb_matrix queries = trial->queries;
    return vb_truth(rows, &queries, &spec, &trial->truth, error);
}

/* Counts, by their place in the codes' order, one query's wanted neighbours. A tie in the codes
 * counts against them. */
static void tally_places(const struct trial *trial, uint64_t query, struct vb_point *point,
                         uint8_t *codes, uint64_t *tally)
{
    const int64_t *ids = trial->truth.ids + query * KNOWN;
    const double *distances = trial->truth.distances + query * KNOWN;
    uint32_t order[KNOWN];
    float keys[KNOWN];
    size_t count = 0;
    for (size_t i = 1; i < KNOWN; i++) /* the first is the row itself; copies share one node */
        if (distances[i] != distances[i - 1]) {
            vb_codes_write(point, (uint32_t)ids[i], codes + count * point->graph->codes.stride);
            order[count] = (uint32_t)count;
            count++;
        }
    struct vb_error checked_before;
    if (!vb_point_at_query(point, &trial->queries, query, &checked_before) || !point->coded)
        return;
    point->query.codes = codes;
    vb_point_keys(point, order, count, keys);
    for (size_t i = 0; i < MIN(WANTED, count); i++) {
        size_t place = vb_kernels()->count_up_to(keys, count, keys[i]);
        tally[place == count && count > WANTED ? KNOWN : place]++;
    }
}

static size_t depth_needed(struct vb_graph *graph, const struct trial *trial,
                           enum vb_precision precision)
{
    vb_codes_set_precision(&graph->codes, precision, graph->rows.dim);
    g_autofree uint8_t *codes = g_malloc(KNOWN * graph->codes.stride);
    uint64_t tally[KNOWN + 1] = {0}, total = 0, met = 0;
    struct vb_point point;
    vb_point_init(&point, graph);
    for (uint64_t query = 0; query < trial->queries.rows; query++)
        tally_places(trial, query, &point, codes, tally);
    vb_point_free(&point);
    for (size_t place = 0; place <= KNOWN; place++)
        total += tally[place];
    for (size_t place = 0; total >= TRIAL_QUERIES && place <= KNOWN; place++)
        if ((double)(met += tally[place]) >= coverage * (double)total)
            return MAX(place, WANTED);
    return KNOWN; /* too little to go by */
}

static bool choose(struct vb_graph *graph, enum vb_precision *chosen, struct vb_error *error)
{
    enum vb_precision asked = graph->settings.precision;
    *chosen = VB_PRECISION_STORED;
    /* Short rows are smaller than a line of codes, and as quick to measure. */
    if (asked == VB_PRECISION_AUTO && vb_has_short_rows(&graph->rows))
        return true;
    if (asked == VB_PRECISION_STORED || graph->rows.rows < KNOWN)
        return true;
    struct trial trial = {0};
    if (!vb_codes_fit_grid(graph, error))
        return false;
    if (graph->codes.step == 0)
        return true;
    if (asked != VB_PRECISION_AUTO) {
        *chosen = asked;
        return true;
    }
    if (!prepare(&trial, graph, error))
        return false;
    for (int precision = VB_PRECISION_INT4; precision <= VB_PRECISION_INT8; precision++) {
        bool small = precision == VB_PRECISION_INT4;
        if (small && graph->rows.dim < MIN_DIM_INT4)
            continue;
        if (depth_needed(graph, &trial, precision) <= (small ? MAX_DEPTH_INT4 : MAX_DEPTH_INT8)) {
            *chosen = precision;
            break;
        }
    }
    vb_neighbors_free(&trial.truth);
    return true;
}

bool vb_graph_fit_codes(struct vb_graph *graph, struct vb_error *error)
{
    struct vb_graph_codes *codes = &graph->codes;
    enum vb_precision precision = VB_PRECISION_STORED;
    g_clear_pointer(&codes->rows, free);
    vb_codes_fit_scale(graph);
    bool ok = choose(graph, &precision, error);
    vb_codes_set_precision(codes, precision, graph->rows.dim);
    if (codes->stride && !(codes->rows = vb_alloc(graph->capacity, codes->stride, error))) {
        vb_codes_set_precision(codes, VB_PRECISION_STORED, graph->rows.dim);
        ok = false;
    }
    vb_codes_write_from(graph, 0);
    graph->clipped = 0;
    return ok;
}
