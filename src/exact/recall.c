#include "vecbench/truth.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "base/memory.h"
#include "exact/distance.h"

/* A set of ids that is emptied in no time, by moving on to the next stamp. */
struct slot {
    int64_t id;
    uint64_t stamp;
    bool is_true, answered;
};

struct scorer {
    const struct vb_neighbors *answers, *truth;
    const struct vb_recall_spec *spec;
    size_t answer_k;
    struct slot *slots;
    int slot_bits;
    int64_t *strangers; /* valid answers that are not in the truth */
    double *values;     /* room for a query and a row */
    struct vb_scored *missed, *offered;
};

static struct slot *find_slot(const struct scorer *scorer, uint64_t query, int64_t id)
{
    size_t mask = ((size_t)1 << scorer->slot_bits) - 1;
    for (size_t at = (uint64_t)id * 0x9e3779b97f4a7c15 >> (64 - scorer->slot_bits);; at++) {
        struct slot *slot = &scorer->slots[at & mask];
        if (slot->stamp != query + 1)
            *slot = (struct slot){.id = id, .stamp = query + 1};
        if (slot->id == id)
            return slot;
    }
}

/* How far an engine that works in `arithmetic` may misjudge a row's distance. For l2 it may expand
 * |q - b|^2 into norms and a product, so the error follows their size and not the distance's. */
static double rounding_bound(const struct vb_probe *probe, const struct vb_scored *row,
                             enum vb_dtype arithmetic)
{
    double terms = (double)probe->base->dim + 2;
    double share = arithmetic == VB_FLOAT64   ? terms * 0x1p-53
                   : arithmetic == VB_FLOAT32 ? terms * 0x1p-24
                   : arithmetic == VB_FLOAT16 ? terms * 0x1p-24 + 0x1p-10 /* sums in float32 */
                                              : 0;
    double length = vb_probe_row_length(probe, (uint64_t)row->id), both = probe->length + length;
    switch (probe->metric) {
    case VB_L2:
        return share * both * both;
    case VB_IP:
        return share * probe->length * length;
    case VB_COSINE:
        return 2 * share;
    case VB_L1:
        return share * (arithmetic == VB_FLOAT16 ? both * sqrt(terms) : row->distance);
    default:
        return 0;
    }
}

static int nearest_first(const void *a, const void *b)
{
    return vb_ranks_before(b, a) - vb_ranks_before(a, b);
}

/* Pairs answers from outside the truth with the true neighbours that they stand in for. Returns how
 * many tie with the k-th, and adds those that only rounding tells apart to `rounding_misses`. */
static size_t match_by_distance(const struct scorer *scorer, uint64_t query, size_t strangers,
                                uint64_t *rounding_misses)
{
    const struct vb_recall_spec *spec = scorer->spec;
    struct vb_probe probe = vb_probe_make(spec->base, spec->metric, spec->queries, query,
                                          scorer->values, scorer->values + spec->base->dim);
    const int64_t *truth = scorer->truth->ids + query * scorer->truth->k;
    struct vb_scored *missed = scorer->missed, *offered = scorer->offered;
    size_t missed_count = 0;
    for (size_t i = 0; i < spec->k; i++)
        if (truth[i] >= 0 && !find_slot(scorer, query, truth[i])->answered)
            missed[missed_count++] = vb_probe_score(&probe, (uint64_t)truth[i]);
    for (size_t i = 0; i < strangers; i++)
        offered[i] = vb_probe_score(&probe, (uint64_t)scorer->strangers[i]);
    qsort(missed, missed_count, sizeof *missed, nearest_first);
    qsort(offered, strangers, sizeof *offered, nearest_first);

    /* A tie can only replace a neighbour as far away as itself, never a nearer one. */
    size_t ties = 0;
    while (ties < strangers && missed_count &&
           !vb_nearer(&missed[missed_count - 1], &offered[ties]))
        ties++, missed_count--;
    size_t next = ties;
    for (size_t i = 0; i < missed_count && next < strangers; i++)
        if (offered[next].distance - missed[i].distance <=
            rounding_bound(&probe, &missed[i], spec->arithmetic) +
                rounding_bound(&probe, &offered[next], spec->arithmetic))
            next++;
    *rounding_misses += next - ties;
    return ties;
}

static bool mark_truth(const struct scorer *scorer, uint64_t query, size_t *count,
                       struct vb_error *error)
{
    const struct vb_matrix *base = scorer->spec->base;
    for (size_t i = 0; i < scorer->spec->k; i++) {
        int64_t id = scorer->truth->ids[query * scorer->truth->k + i];
        if (id == -1)
            continue;
        if (id < 0 || (base && (uint64_t)id >= base->rows))
            return VB_FAIL(error,
                           "row %" PRIu64 " of the truth names id %" PRId64
                           ", which is not a row of %s; is the truth for another base?",
                           query, id, base ? vb_matrix_label(base, "the base") : "any base");
        struct slot *slot = find_slot(scorer, query, id);
        if (slot->is_true)
            return VB_FAIL(error, "row %" PRIu64 " of the truth names id %" PRId64 " twice", query,
                           id);
        slot->is_true = true;
        ++*count;
    }
    return true;
}

/* Returns the hits by id. */
static size_t mark_answers(const struct scorer *scorer, uint64_t query, size_t *strangers,
                           struct vb_recall *recall)
{
    const struct vb_recall_spec *spec = scorer->spec;
    size_t hits = 0;
    for (size_t i = 0; i < scorer->answer_k; i++) {
        int64_t id = scorer->answers->ids[query * scorer->answers->k + i];
        if (id < 0 || (spec->base && (uint64_t)id >= spec->base->rows)) {
            recall->invalid_ids += id != -1;
            continue;
        }
        struct slot *slot = find_slot(scorer, query, id);
        if (slot->answered)
            recall->repeated_ids++;
        else if (spec->filter && !vb_filter_passes(spec->filter, (uint64_t)id))
            recall->filtered_ids++;
        else if (slot->is_true)
            hits++;
        else
            scorer->strangers[(*strangers)++] = id;
        slot->answered = true;
    }
    return hits;
}

static bool score_queries(const struct scorer *scorer, struct vb_recall *recall,
                          struct vb_error *error)
{
    const struct vb_recall_spec *spec = scorer->spec;
    long double total = 0, total_by_id = 0;
    *recall = (struct vb_recall){.queries = scorer->answers->rows};
    for (uint64_t query = 0; query < recall->queries; query++) {
        size_t wanted = 0, strangers = 0;
        if (!mark_truth(scorer, query, &wanted, error))
            return false;
        size_t by_id = mark_answers(scorer, query, &strangers, recall), hits = by_id;
        if (spec->base && strangers && hits < wanted)
            hits += match_by_distance(scorer, query, strangers, &recall->rounding_misses);
        if (spec->per_query)
            spec->per_query[query] = wanted ? (double)hits / (double)wanted : NAN;
        recall->empty_queries += !wanted;
        recall->misses += wanted - hits;
        total += wanted ? (long double)hits / wanted : 0;
        total_by_id += wanted ? (long double)by_id / wanted : 0;
    }
    uint64_t scored = recall->queries - recall->empty_queries;
    recall->recall = scored ? (double)(total / scored) : NAN;
    recall->recall_by_id = scored ? (double)(total_by_id / scored) : NAN;
    return true;
}

static bool check_inputs(const struct vb_neighbors *answers, const struct vb_neighbors *truth,
                         const struct vb_recall_spec *spec, struct vb_error *error)
{
    if (spec->k == 0 || !spec->base != !spec->queries || (spec->filter && !spec->base))
        return VB_BAD_USAGE(error, "recall needs k of at least 1, both the base and the queries or "
                                   "neither, and the base if there is a filter");
    if (truth->k < spec->k)
        return VB_FAIL(error, "the truth has %zu neighbours per query, fewer than k = %zu",
                       truth->k, spec->k);
    if (truth->rows < answers->rows)
        return VB_FAIL(error,
                       "the truth covers %" PRIu64 " queries, but there are %" PRIu64 " answers",
                       truth->rows, answers->rows);
    if (spec->queries && spec->queries->rows < answers->rows)
        return VB_FAIL(error, "%s: %" PRIu64 " queries, but there are %" PRIu64 " answers",
                       vb_matrix_label(spec->queries, "queries"), spec->queries->rows,
                       answers->rows);
    return !spec->base || vb_check_comparable(spec->base, spec->queries, spec->metric, error);
}

bool vb_recall(const struct vb_neighbors *answers, const struct vb_neighbors *truth,
               const struct vb_recall_spec *spec, struct vb_recall *recall, struct vb_error *error)
{
    if (!check_inputs(answers, truth, spec, error))
        return false;
    size_t answer_k = MIN(spec->answer_k ? spec->answer_k : spec->k, answers->k);
    int slot_bits = (int)g_bit_storage(spec->k + answer_k) + 1;
    g_autofree struct slot *slots = g_new0(struct slot, (size_t)1 << slot_bits);
    g_autofree int64_t *strangers = g_new(int64_t, answer_k);
    g_autofree double *values = g_new(double, spec->base ? 2 * spec->base->dim : 0);
    g_autofree struct vb_scored *scored = g_new(struct vb_scored, spec->k + answer_k);
    const struct scorer scorer = {answers,   truth,     spec,   answer_k, slots,
                                  slot_bits, strangers, values, scored,   scored + spec->k};
    return score_queries(&scorer, recall, error);
}
