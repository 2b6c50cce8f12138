/* Producers store distances in many ways. Any one of them is fine if the whole file keeps to it. */
#include <inttypes.h>
#include <math.h>

#include "exact/audit.h"

/* vecbench's distance is offset + factor * stored ^ power. */
static const struct convention {
    enum vb_metric metric;
    bool per_value; /* the factor is also multiplied by the dimension */
    double offset, factor, power;
    const char *note;
} conventions[] = {
    {VB_L2, false, 0, 1, 2, "Euclidean, not squared"},
    {VB_L2, false, 0, 1, 0.5, "squared, though the file's attribute says euclidean"},
    {VB_IP, false, 0, -1, 1, "inner products of the opposite sign"},
    {VB_IP, false, 1, -1, 1, "1 minus the inner product"},
    {VB_COSINE, false, 1, -1, 1, "cosines, not 1 - cos"},
    {VB_COSINE, false, 1, 1, 1, "negated cosines, not 1 - cos"},
    {VB_COSINE, false, 0, 0.5, 1, "squared distances between unit vectors, not 1 - cos"},
    {VB_COSINE, false, 0, 0.5, 2, "distances between unit vectors, not 1 - cos"},
    {VB_HAMMING, true, 0, 8, 1, "the share of bits that differ, not their count"},
    {VB_HAMMING, true, 0, 1, 1, "the share of values that differ, not their count"},
};

struct misfits {
    uint64_t queries;
    uint64_t first_query;
    size_t first_rank;
};

/* The error that does not shrink with the distance: that of the sums that it is a difference of. */
static double absolute_slack(const struct vb_audited *audited, uint64_t query, double largest,
                             double *buffer)
{
    const struct vb_matrix *queries = &audited->queries;
    double length = vb_probe_make(queries, VB_L2, queries, query, buffer, NULL).length;
    const double sums[] = {[VB_L2] = 4 * length * length,
                           [VB_IP] = largest,
                           [VB_COSINE] = 2,
                           [VB_L1] = length,
                           [VB_HAMMING] = 0};
    return ((double)queries->dim + 16) * 0x1p-24 * sums[audited->metric];
}

static struct misfits count_misfits(const struct vb_audited *audited, const struct convention *way,
                                    const double *slacks)
{
    const double digits = 1e-3; /* a file may have passed through text or float16 */
    double factor = way->factor * (way->per_value ? (double)audited->queries.dim : 1);
    struct misfits misfits = {0};
    size_t k = audited->exact.k;
    for (uint64_t query = 0; query < audited->exact.rows; query++) {
        const double *stored =
            audited->truth->distances + audited->origins[query] * audited->truth->k;
        const double *exact = audited->exact.distances + query * k;
        for (size_t rank = 0; audited->verdicts[query] != VB_WRONG && rank < k; rank++) {
            double raised = way->power == 1 ? stored[rank] : pow(stored[rank], way->power);
            double meant = way->offset + factor * raised;
            if (vb_exact_id(audited, query, rank) < 0 ||
                fabs(meant - exact[rank]) <= digits * fabs(exact[rank]) + slacks[query])
                continue;
            if (!misfits.queries++)
                misfits.first_query = query, misfits.first_rank = rank;
            break;
        }
    }
    return misfits;
}

static double *make_slacks(const struct vb_audited *audited)
{
    const struct vb_neighbors *exact = &audited->exact;
    double largest = 0, *slacks = g_new(double, exact->rows);
    g_autofree double *buffer = g_new(double, audited->queries.dim);
    for (uint64_t i = 0; i < exact->rows * exact->k; i++)
        largest = exact->ids[i] < 0 ? largest : MAX(largest, fabs(exact->distances[i]));
    for (uint64_t query = 0; query < exact->rows; query++)
        slacks[query] = absolute_slack(audited, query, largest, buffer);
    return slacks;
}

void vb_audit_distances(const struct vb_audited *audited, struct vb_audit *audit)
{
    g_autofree double *slacks = make_slacks(audited);
    const char *note = NULL;
    struct misfits best =
        count_misfits(audited, &(struct convention){.factor = 1, .power = 1}, slacks);
    for (size_t i = 0; best.queries && i < G_N_ELEMENTS(conventions); i++) {
        if (conventions[i].metric != audited->metric)
            continue;
        struct misfits misfits = count_misfits(audited, &conventions[i], slacks);
        if (misfits.queries < best.queries)
            best = misfits, note = conventions[i].note;
    }
    if (note)
        VB_AUDIT_SAY(audit->note, "the stored distances are %s", note);
    audit->wrong_distances = best.queries;
    if (!best.queries || audit->wrong)
        return;
    uint64_t row = audited->origins[best.first_query];
    VB_AUDIT_SAY(audit->first_error,
                 "row %" PRIu64 ", column %zu: the stored distance is %.7g, but %s gives %.7g", row,
                 best.first_rank,
                 audited->truth->distances[row * audited->truth->k + best.first_rank],
                 vb_metric_name(audited->metric),
                 audited->exact.distances[best.first_query * audited->exact.k + best.first_rank]);
    VB_AUDIT_SAY(audit->cause, "distances");
    VB_AUDIT_SAY(audit->explanation,
                 "the ids are right, but the stored distances are damaged, or are for scaled "
                 "vectors or a metric that ranks alike");
}
