/* Searches again, and scores the ids on which the truth and the search disagree. */
#include "exact/audit.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/ascending.h"
#include "base/memory.h"
#include "data/sample.h"
#include "exact/filtered.h"

static void audited_free(struct vb_audited *audited)
{
    vb_matrix_free(&audited->queries);
    vb_neighbors_free(&audited->exact);
    free(audited->filter.group_of_query);
    free(audited->origins);
    free(audited->verdicts);
}

void vb_sort_ids(const int64_t *ids, size_t count, int64_t *sorted)
{
    qsort(memcpy(sorted, ids, count * sizeof *ids), count, sizeof *ids, vb_ascending_int64);
}

bool vb_has_id(const int64_t *sorted, size_t count, int64_t id)
{
    return bsearch(&id, sorted, count, sizeof id, vb_ascending_int64) != NULL;
}

double vb_audit_overlap(const struct vb_audited *audited, int64_t first_id)
{
    size_t k = audited->k;
    g_autofree int64_t *sorted = g_new(int64_t, k);
    uint64_t wanted = 0, named = 0;
    for (uint64_t query = 0; query < audited->queries.rows; query++) {
        const int64_t *claimed = vb_claimed_ids(audited, query);
        bool is_same = !first_id && audited->verdicts[query] == VB_IDENTICAL;
        if (!is_same)
            vb_sort_ids(claimed, k, sorted);
        for (size_t rank = 0; rank < k; rank++) {
            int64_t id = vb_exact_id(audited, query, rank);
            wanted += id >= 0;
            named += id >= 0 && (is_same || vb_has_id(sorted, k, id + first_id));
        }
    }
    return wanted ? (double)named / (double)wanted : 1;
}

/* The first rank whose id is neither a row nor padding, or else repeats an id; k if none. */
static size_t find_malformed(const struct vb_audited *audited, const int64_t *ids, int64_t *sorted)
{
    size_t k = audited->k;
    for (size_t rank = 0; rank < k; rank++)
        if (ids[rank] != -1 && !vb_is_row(&audited->base, ids[rank]))
            return rank;
    vb_sort_ids(ids, k, sorted);
    for (size_t i = 1; i < k; i++)
        for (size_t rank = k; sorted[i] == sorted[i - 1] && sorted[i] >= 0 && rank-- > 0;)
            if (ids[rank] == sorted[i])
                return rank;
    return k;
}

/* With no filter, padding is wrong until the base runs out. */
static bool is_suspect(const struct vb_audited *audited, const int64_t *ids, int64_t *sorted)
{
    bool is_filtered = audited->filter.bits || audited->filter.group_of_query;
    for (size_t rank = 0; !is_filtered && rank < MIN(audited->k, audited->base.rows); rank++)
        if (ids[rank] == -1)
            return true;
    return find_malformed(audited, ids, sorted) < audited->k;
}

/* A suspect row costs no search to find, so as many of those join the sample. */
static uint64_t choose_rows(const struct vb_audited *audited, uint64_t sample, uint64_t seed,
                            int64_t *sorted)
{
    const struct vb_neighbors *truth = audited->truth;
    uint64_t count = 0;
    for (uint64_t row = 0, picks = 0; row < truth->rows; row++) {
        bool is_picked = picks < sample && row == vb_sample_row(truth->rows, sample, picks, seed);
        picks += is_picked;
        if (is_picked ||
            (count - picks < sample && is_suspect(audited, truth->ids + row * truth->k, sorted)))
            audited->origins[count++] = row;
    }
    return count;
}

static bool pick_queries(struct vb_audited *audited, const struct vb_matrix *queries,
                         const struct vb_audit_spec *spec, const struct vb_filter *filter,
                         int64_t *sorted, struct vb_error *error)
{
    uint64_t rows = audited->truth->rows;
    if (!(audited->origins = vb_alloc(rows, sizeof(uint64_t), error)))
        return false;
    audited->filter = *filter;
    uint64_t count =
        choose_rows(audited, spec->sample ? MIN(spec->sample, rows) : rows, spec->seed, sorted);
    if ((filter->group_of_query &&
         !(audited->filter.group_of_query = vb_alloc(count, sizeof(uint32_t), error))) ||
        !(audited->verdicts = vb_alloc(count, sizeof(enum vb_verdict), error)) ||
        !vb_matrix_alloc(&audited->queries, count, queries->dim, queries->dtype, error))
        return false;
    audited->queries.name = queries->name;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t row = audited->origins[i];
        if (!vb_check_row(queries, row, 0, error))
            return false;
        memcpy(vb_matrix_row(&audited->queries, i), vb_matrix_row(queries, row),
               audited->queries.stride);
        if (filter->group_of_query)
            audited->filter.group_of_query[i] = filter->group_of_query[row];
    }
    return true;
}

static bool search(struct vb_audited *audited, unsigned threads, struct vb_error *error)
{
    const struct vb_any_base *base = &audited->base;
    const struct vb_truth_spec spec = {.metric = audited->metric,
                                       .k = MIN(audited->k, base->rows),
                                       .threads = threads,
                                       .filter = audited->filter.bits};
    return base->matrix
               ? vb_filtered_truth(base->matrix, &audited->queries, &spec, &audited->filter,
                                   &audited->exact, error)
               : vb_truth_of_file(base->file, &audited->queries, &spec, &audited->exact, error);
}

/* Two pairs, the claimed and the exact, for each rank where they differ, up to each query's limit.
 * Returns their number. */
static size_t list_disputes(const struct vb_audited *audited, const size_t *limits,
                            struct vb_pairing *pairs)
{
    size_t count = 0;
    for (uint64_t query = 0; query < audited->queries.rows; query++)
        for (size_t rank = 0, left = limits[query]; left && rank < audited->k; rank++) {
            int64_t ids[] = {vb_claimed_ids(audited, query)[rank],
                             vb_exact_id(audited, query, rank)};
            left -= ids[0] != ids[1];
            for (size_t i = 0; i < 2 && ids[0] != ids[1]; i++, count++)
                if (pairs)
                    pairs[count] = (struct vb_pairing){query, audited->metric, {.id = ids[i]}, 0};
        }
    return count;
}

/* Release with free(). */
static struct vb_pairing *score_disputes(const struct vb_audited *audited, const size_t *limits,
                                         size_t *count, struct vb_error *error)
{
    *count = list_disputes(audited, limits, NULL);
    g_autofree struct vb_pairing *pairs = vb_alloc(*count + 1, sizeof *pairs, error);
    if (!pairs)
        return NULL;
    list_disputes(audited, limits, pairs);
    return vb_score_pairs(&audited->base, &audited->queries, pairs, *count, error)
               ? g_steal_pointer(&pairs)
               : NULL;
}

static bool is_near_tie(const struct vb_pairing *a, const struct vb_pairing *b)
{
    return fabs(a->row.distance - b->row.distance) <= a->slack + b->slack;
}

/* Where disputes abound, the first of a query mostly condemns it, and the rest need no score. */
static bool limit_disputes(const struct vb_audited *audited, size_t *limits, struct vb_error *error)
{
    const size_t many_pairs = 16;
    uint64_t queries = audited->queries.rows;
    for (uint64_t query = 0; query < queries; query++)
        limits[query] = audited->k;
    if (list_disputes(audited, limits, NULL) < many_pairs * queries)
        return true;
    for (uint64_t query = 0; query < queries; query++)
        limits[query] = 1;
    size_t count = 0;
    g_autofree struct vb_pairing *firsts = score_disputes(audited, limits, &count, error);
    for (size_t i = 0; firsts && i < count; i += 2)
        if (is_near_tie(&firsts[i], &firsts[i + 1]))
            limits[firsts[i].query] = audited->k;
    return firsts != NULL;
}

struct judge {
    struct vb_audited *audited;
    struct vb_audit *audit;
    bool strict;
    const struct vb_pairing *next; /* of the disputes */
    int64_t *sorted;
    uint8_t *bits; /* room for one query's filter */
};

G_GNUC_PRINTF(4, 5)
static enum vb_verdict condemn(const struct judge *judge, uint64_t query, size_t rank,
                               const char *format, ...)
{
    if (*judge->audit->first_error)
        return VB_WRONG;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *fault = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    VB_AUDIT_SAY(judge->audit->first_error, "row %" PRIu64 ", column %zu: id %" PRId64 " %s",
                 judge->audited->origins[query], rank, vb_claimed_ids(judge->audited, query)[rank],
                 fault);
    return VB_WRONG;
}

static enum vb_verdict judge_rank(const struct judge *judge, size_t rank,
                                  const struct vb_pairing *claimed, const struct vb_pairing *exact)
{
    uint64_t query = claimed->query;
    if (claimed->row.id < 0)
        return condemn(judge, query, rank, "is padding, but id %" PRId64 " belongs there",
                       exact->row.id);
    if (exact->row.id < 0)
        return condemn(judge, query, rank, "stands where no row is left, and padding belongs");
    if (!vb_nearer(&claimed->row, &exact->row) && !vb_nearer(&exact->row, &claimed->row))
        return VB_TIED;
    if (!judge->strict && is_near_tie(claimed, exact))
        return VB_NEAR_TIED;
    double sign = claimed->metric == VB_IP ? -1 : 1;
    return condemn(judge, query, rank, "is at %.10g, but id %" PRId64 " belongs there, at %.10g",
                   sign * claimed->row.distance, exact->row.id, sign * exact->row.distance);
}

static enum vb_verdict judge_ids(const struct judge *judge, uint64_t query)
{
    struct vb_audited *audited = judge->audited;
    const int64_t *ids = vb_claimed_ids(audited, query);
    size_t rank = find_malformed(audited, ids, judge->sorted);
    if (rank < audited->k)
        return vb_is_row(&audited->base, ids[rank])
                   ? condemn(judge, query, rank, "is named twice")
                   : condemn(judge, query, rank, "is not among the base's %" PRIu64 " rows",
                             audited->base.rows);
    const uint8_t *bits = audited->filter.bits ? vb_filter_of_query(&audited->filter, query) : NULL;
    if (judge->bits) {
        vb_filter_write_group(&audited->filter, audited->filter.group_of_query[query], judge->bits);
        bits = judge->bits;
    }
    for (rank = 0; bits && rank < audited->k; rank++)
        if (ids[rank] >= 0 && !vb_filter_passes(bits, (uint64_t)ids[rank])) {
            audited->against_filter++;
            return condemn(judge, query, rank, "does not pass the filter");
        }
    return VB_IDENTICAL;
}

static enum vb_verdict judge_query(struct judge *judge, uint64_t query, size_t limit)
{
    const struct vb_audited *audited = judge->audited;
    enum vb_verdict verdict = VB_IDENTICAL;
    for (size_t rank = 0; limit && rank < audited->k; rank++) {
        if (vb_claimed_ids(audited, query)[rank] == vb_exact_id(audited, query, rank))
            continue;
        if (verdict == VB_IDENTICAL)
            verdict = judge_ids(judge, query);
        enum vb_verdict here =
            verdict == VB_WRONG ? VB_WRONG : judge_rank(judge, rank, judge->next, judge->next + 1);
        verdict = MAX(verdict, here);
        judge->next += 2;
        limit--;
    }
    return verdict;
}

static bool judge_all(struct vb_audited *audited, bool strict, int64_t *sorted,
                      struct vb_audit *audit, struct vb_error *error)
{
    size_t count = 0;
    g_autofree size_t *limits = vb_alloc(audited->queries.rows, sizeof *limits, error);
    if (!limits || !limit_disputes(audited, limits, error))
        return false;
    g_autofree struct vb_pairing *disputes = score_disputes(audited, limits, &count, error);
    g_autofree uint8_t *bits = NULL;
    if (!disputes || (audited->filter.group_of_query && !audited->filter.bits &&
                      !(bits = vb_alloc(audited->filter.stride, 1, error))))
        return false;
    struct judge judge = {audited, audit, strict, disputes, sorted, bits};
    uint64_t *tallies[] = {&audit->identical, &audit->tied, &audit->near_tied, &audit->wrong};
    for (uint64_t query = 0; query < audited->queries.rows; query++)
        ++*tallies[audited->verdicts[query] = judge_query(&judge, query, limits[query])];
    return true;
}

static bool check_inputs(const struct vb_neighbors *truth, const struct vb_any_base *base,
                         const struct vb_matrix *queries, const struct vb_audit_spec *spec,
                         struct vb_error *error)
{
    if (!truth->rows || !truth->k || !base->rows)
        return VB_FAIL(error, "the %s is empty", base->rows ? "truth" : "base");
    if (truth->k < spec->k)
        return VB_FAIL(error, "the truth has %zu neighbours per query, fewer than k = %zu",
                       truth->k, spec->k);
    if (queries->rows < truth->rows)
        return VB_FAIL(error, "%s: has %" PRIu64 " queries, but the truth is for %" PRIu64,
                       vb_matrix_label(queries, "queries"), queries->rows, truth->rows);
    return vb_check_searchable(queries, spec->metric, error);
}

static bool audit_any(const struct vb_neighbors *truth, struct vb_any_base base,
                      const struct vb_matrix *queries, const struct vb_audit_spec *spec,
                      const struct vb_filter *filter, struct vb_audit *audit,
                      struct vb_error *error)
{
    size_t k = spec->k ? spec->k : truth->k;
    *audit = (struct vb_audit){.k = k};
    if (!check_inputs(truth, &base, queries, spec, error))
        return false;
    __attribute__((cleanup(audited_free))) struct vb_audited audited = {
        .base = base, .truth = truth, .metric = spec->metric, .k = k};
    g_autofree int64_t *sorted = g_new(int64_t, k);
    if (!pick_queries(&audited, queries, spec, filter, sorted, error) ||
        !search(&audited, spec->threads, error) ||
        !judge_all(&audited, spec->strict, sorted, audit, error))
        return false;
    audit->checked = audited.queries.rows;
    audit->recall = vb_audit_overlap(&audited, 0);
    if (audit->wrong && !vb_audit_diagnose(&audited, audit, error))
        return false;
    if (truth->distances)
        vb_audit_distances(&audited, audit);
    audit->passed = !audit->wrong && !audit->wrong_distances;
    return true;
}

bool vb_filtered_audit(const struct vb_neighbors *truth, const struct vb_matrix *base,
                       const struct vb_matrix *queries, const struct vb_audit_spec *spec,
                       const struct vb_filter *filter, struct vb_audit *audit,
                       struct vb_error *error)
{
    const struct vb_any_base any = {.matrix = base, .rows = base->rows, .dtype = base->dtype};
    return audit_any(truth, any, queries, spec, filter, audit, error);
}

bool vb_audit(const struct vb_neighbors *truth, const struct vb_matrix *base,
              const struct vb_matrix *queries, const struct vb_audit_spec *spec,
              struct vb_audit *audit, struct vb_error *error)
{
    const struct vb_filter filter = {.bits = (uint8_t *)spec->filter};
    return vb_filtered_audit(truth, base, queries, spec, &filter, audit, error);
}

static bool find_shape(struct vb_any_base *base, struct vb_error *error)
{
    const struct vb_base_file *file = base->file;
    VB_AUTO_READER reader = {0};
    g_autofree char *path = vb_file_path(file->name);
    if (vb_file_is_stream(path))
        return VB_BAD_USAGE(error, "%s: an audit reads the base twice, so it cannot be a pipe",
                            file->name);
    if (!vb_reader_open(&reader, file->name, VB_CONTENT_BASE, file->rows, error) ||
        !vb_reader_count(&reader, error))
        return false;
    base->rows = reader.rows, base->dtype = reader.dtype;
    return true;
}

bool vb_audit_of_file(const struct vb_neighbors *truth, const struct vb_base_file *base,
                      const struct vb_matrix *queries, const struct vb_audit_spec *spec,
                      struct vb_audit *audit, struct vb_error *error)
{
    const struct vb_filter filter = {.bits = (uint8_t *)spec->filter};
    struct vb_any_base any = {.file = base};
    return find_shape(&any, error) && audit_any(truth, any, queries, spec, &filter, audit, error);
}
