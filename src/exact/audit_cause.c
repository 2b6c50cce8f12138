/* Why a truth is wrong. Each theory is tried on a few queries, using only the rows that the truth
 * or the search named for them, so that none costs another search of the base. */
#include <inttypes.h>
#include <math.h>

#include "base/memory.h"
#include "exact/audit.h"

enum {
    MAX_WITNESSES = 32, /* among the wrong queries, and as many among the others */
    MAX_WITNESS_IDS = 100000,
    METRICS = VB_HAMMING + 1
};

struct evidence {
    const struct vb_audited *audited;
    uint64_t queries[2 * MAX_WITNESSES]; /* the wrong ones first */
    size_t wrong, count;
    size_t metrics;           /* those that the rows' type allows */
    struct vb_pairing *pairs; /* by witness and metric: k claimed, then k exact */
    int64_t *sorted;          /* by witness: its claimed ids */
};

/* How the truth may have been made. */
struct theory {
    enum vb_metric metric;
    uint64_t rows;    /* of the base that it searched */
    size_t left_out;  /* nearest rows that it skipped */
    double precision; /* the share of a distance that it may have got wrong */
    bool any_order, any_rows;
};

static void add_witnesses(struct evidence *evidence, bool wrong, uint64_t available)
{
    const struct vb_audited *audited = evidence->audited;
    uint64_t wanted = MIN(available, CLAMP(MAX_WITNESS_IDS / audited->k, 1, MAX_WITNESSES));
    for (uint64_t query = 0, seen = 0, taken = 0; taken < wanted; query++)
        if ((audited->verdicts[query] == VB_WRONG) == wrong &&
            seen++ == taken * available / wanted) {
            evidence->queries[evidence->count++] = query;
            taken++;
        }
}

static struct vb_pairing *pairs_of(const struct evidence *evidence, size_t witness, size_t metric)
{
    return evidence->pairs + (witness * evidence->metrics + metric) * 2 * evidence->audited->k;
}

static bool score_witnesses(const struct evidence *evidence, struct vb_error *error)
{
    const struct vb_audited *audited = evidence->audited;
    size_t k = audited->k;
    for (size_t witness = 0; witness < evidence->count; witness++) {
        uint64_t query = evidence->queries[witness];
        const int64_t *claimed = vb_claimed_ids(audited, query);
        vb_sort_ids(claimed, k, evidence->sorted + witness * k);
        for (enum vb_metric metric = 0; metric < evidence->metrics; metric++)
            for (size_t i = 0; i < 2 * k; i++) {
                int64_t id = i < k ? claimed[i] : vb_exact_id(audited, query, i - k);
                pairs_of(evidence, witness, metric)[i] =
                    (struct vb_pairing){query, metric, {.id = id}, 0};
            }
    }
    return vb_score_pairs(&audited->base, &audited->queries, evidence->pairs,
                          evidence->count * evidence->metrics * 2 * k, error);
}

static bool is_nearer(const struct vb_pairing *a, const struct vb_pairing *b, struct theory theory)
{
    double error = a->slack + b->slack + theory.precision * fabs(a->row.distance);
    return a->row.distance + error < b->row.distance;
}

/* The claimed rows are in order, and no row that the search found should be among them. */
static bool fits(const struct evidence *evidence, size_t witness, struct theory theory)
{
    const struct vb_audited *audited = evidence->audited;
    size_t k = audited->k;
    const struct vb_pairing *claimed = pairs_of(evidence, witness, theory.metric), *last = NULL;
    for (const struct vb_pairing *pair = claimed; pair < claimed + k; pair++) {
        if (pair->row.id < -1 || pair->row.id >= (int64_t)theory.rows)
            return false;
        if (pair->row.id == -1 && pair[k].row.id >= 0 && !theory.any_rows)
            return false;
        if (pair->row.id >= (int64_t)audited->base.rows)
            continue;
        if (last && !theory.any_order && is_nearer(pair, last, theory))
            return false;
        if (!last || vb_nearer(&last->row, &pair->row))
            last = pair;
    }
    for (const struct vb_pairing *exact = claimed + k + theory.left_out;
         last && !theory.any_rows && exact < claimed + 2 * k; exact++)
        if ((uint64_t)exact->row.id < theory.rows && is_nearer(exact, last, theory) &&
            !vb_has_id(evidence->sorted + witness * k, k, exact->row.id))
            return false;
    return true;
}

/* It must explain nearly all the wrong queries, and hold for nearly all the right ones. */
static bool explains(const struct evidence *evidence, struct theory theory)
{
    size_t misfits[2] = {0};
    for (size_t witness = 0; witness < evidence->count; witness++)
        misfits[witness >= evidence->wrong] += !fits(evidence, witness, theory);
    return misfits[0] * 10 <= evidence->wrong &&
           misfits[1] * 10 <= evidence->count - evidence->wrong;
}

#define BLAME(audit, word, ...) \
    (VB_AUDIT_SAY((audit)->cause, word), VB_AUDIT_SAY((audit)->explanation, __VA_ARGS__), true)

static bool blame_metric(enum vb_metric stated, enum vb_metric likely, struct vb_audit *audit)
{
    const char *name = vb_metric_name(likely);
    if (likely == VB_COSINE && (stated == VB_L2 || stated == VB_IP))
        return BLAME(audit, "unnormalized",
                     "the ids fit cosine: they are for another metric, or for normalised vectors, "
                     "and these are not normalised; try --metric cosine");
    if (stated == VB_COSINE && (likely == VB_L2 || likely == VB_IP))
        return BLAME(audit, "unnormalized",
                     "the ids fit %s: they are for another metric, or the vectors were not "
                     "normalised before the search; try --metric %s",
                     name, name);
    return BLAME(audit, "metric", "the ids fit another metric; try --metric %s", name);
}

static bool blame_prefix(const struct evidence *evidence, struct theory theory,
                         struct vb_audit *audit)
{
    const struct vb_neighbors *truth = evidence->audited->truth;
    uint64_t rows = theory.rows;
    int64_t largest = 0;
    for (uint64_t i = 0; i < truth->rows * truth->k; i++)
        largest = MAX(largest, truth->ids[i]);
    theory.rows = (uint64_t)MIN(largest, INT64_MAX - 1) + 1;
    if (theory.rows == rows || !explains(evidence, theory))
        return false;
    if (theory.rows < rows)
        return BLAME(audit, "smaller-base",
                     "the ids fit a prefix of the base, of about %" PRIu64 " of its %" PRIu64
                     " rows; try --rows %" PRIu64,
                     theory.rows, rows, theory.rows);
    return BLAME(audit, "larger-base",
                 "the ids fit a larger base, of %" PRIu64 " rows or more, of which these %" PRIu64
                 " are a prefix; each prefix needs its own truth",
                 theory.rows, rows);
}

static bool queries_are_rows(const struct evidence *evidence)
{
    for (size_t witness = 0; witness < evidence->wrong; witness++)
        if (pairs_of(evidence, witness, VB_L2)[evidence->audited->k].row.distance > 0)
            return false;
    return true;
}

static bool blame_method(const struct evidence *evidence, struct vb_audit *audit)
{
    const struct vb_audited *audited = evidence->audited;
    enum vb_metric stated = audited->metric;
    uint64_t rows = audited->base.rows;
    if (blame_prefix(evidence, (struct theory){.metric = stated, .rows = rows}, audit))
        return true;
    if (explains(evidence, (struct theory){.metric = stated, .rows = rows})) /* as under --strict */
        return audit->recall > 0.9 && BLAME(audit, "approximate",
                                            "the ids are nearly right; they differ by rounding, "
                                            "or some are repeated");
    if (queries_are_rows(evidence) &&
        explains(evidence, (struct theory){.metric = stated, .rows = rows, .left_out = 1}))
        return BLAME(audit, "self-excluded",
                     "the queries are rows of the base, and the truth leaves each query's own "
                     "row out; take them out of the base");
    for (enum vb_metric metric = 0; metric < evidence->metrics; metric++)
        if (explains(evidence, (struct theory){.metric = metric, .rows = rows}))
            return blame_metric(stated, metric, audit);
    if (explains(evidence, (struct theory){.metric = stated, .rows = rows, .precision = 2e-3}))
        return BLAME(audit, "approximate",
                     "the errors are tiny: the search had less precision than float32, or the "
                     "vectors have since been rounded");
    if (explains(evidence, (struct theory){.metric = stated, .rows = rows, .any_order = true}))
        return BLAME(audit, "order", "the ids are the right ones, but not in order, nearest first");
    if (explains(evidence, (struct theory){.metric = stated, .rows = rows, .any_rows = true}) &&
        audited->k > 2)
        return BLAME(audit, "incomplete",
                     "the ids are in order, but nearer rows are missing: the search was "
                     "approximate, or had a filter, or saw only a part of the base");
    return false;
}

static bool blame_by_counts(const struct vb_audited *audited, struct vb_audit *audit)
{
    if (audit->wrong <= 2 && audit->checked >= 20)
        return BLAME(audit, "isolated",
                     "the rest is right, so the file was edited or damaged, or its search was "
                     "not quite exact");
    if (vb_audit_overlap(audited, 1) > fmax(audit->recall, 0.6))
        return BLAME(audit, "ids-from-1", "the ids count from 1, not from 0; subtract 1 from each");
    return 2 * audited->against_filter > audit->wrong &&
           BLAME(audit, "filter", "the truth is for another filter, or for none");
}

bool vb_audit_diagnose(const struct vb_audited *audited, struct vb_audit *audit,
                       struct vb_error *error)
{
    if (blame_by_counts(audited, audit))
        return true;
    bool are_bytes =
        vb_dtype_size(audited->base.dtype) == 1 && vb_dtype_size(audited->queries.dtype) == 1;
    struct evidence evidence = {.audited = audited, .metrics = are_bytes ? METRICS : VB_HAMMING};
    add_witnesses(&evidence, true, audit->wrong);
    evidence.wrong = evidence.count;
    add_witnesses(&evidence, false, audit->checked - audit->wrong);
    size_t ids = evidence.count * audited->k;
    g_autofree struct vb_pairing *pairs =
        vb_alloc(ids * evidence.metrics * 2, sizeof *pairs, error);
    g_autofree int64_t *sorted = vb_alloc(ids, sizeof *sorted, error);
    evidence.pairs = pairs, evidence.sorted = sorted;
    if (!pairs || !sorted || !score_witnesses(&evidence, error))
        return false;
    if (blame_method(&evidence, audit))
        return true;
    if (audit->recall > 0.5)
        return BLAME(audit, "approximate",
                     "most ids are right: the search was approximate or of low precision, or the "
                     "vectors have since been rounded or changed");
    return BLAME(audit, "unrelated",
                 "the truth is for another base or other queries, or for these in another order, "
                 "or its ids are not row numbers");
}
