#include "vecbench/truth.h"

#include <glib.h>
#include <inttypes.h>

#include "base/matrix.h"
#include "base/memory.h"
#include "base/threads.h"
#include "exact/rank.h"
#include "exact/search.h"
#include "vecbench/files.h"

enum {
    CHUNK_BYTES = 1 << 30, /* of codes: a larger base is searched a chunk at a time */
    MIN_QUERIES_FOR_CODES = 12
};

struct collector {
    struct vb_neighbors *truth;
    enum vb_metric metric;
    struct vb_scored *so_far; /* with several chunks: k rows for each query */
    bool first_chunk, last_chunk;
};

static void collect(void *context, uint64_t query, struct vb_scored *nearest)
{
    const struct collector *collector = context;
    size_t k = collector->truth->k;
    if (!collector->first_chunk) {
        g_autofree struct vb_scored *spare = g_new(struct vb_scored, k);
        vb_rank_merge(nearest, collector->so_far + query * k, k, spare);
    }
    if (!collector->last_chunk) {
        memcpy(collector->so_far + query * k, nearest, k * sizeof *nearest);
        return;
    }
    for (size_t i = 0; i < k; i++) {
        double distance = nearest[i].distance;
        collector->truth->ids[query * k + i] = nearest[i].id;
        collector->truth->distances[query * k + i] =
            collector->metric == VB_IP ? 0 - distance : distance;
    }
}

/* Codes pay once enough rows are compared with enough queries. */
static enum vb_exact_mode mode_for(const struct vb_matrix *base, const struct vb_matrix *queries,
                                   const uint8_t *filter)
{
    uint64_t passing = filter ? 0 : base->rows;
    for (uint64_t byte = 0; filter && byte < base->rows / 8; byte++)
        passing += (uint64_t)__builtin_popcount(filter[byte]);
    return (double)queries->rows * (double)passing >= MIN_QUERIES_FOR_CODES * (double)base->rows
               ? VB_EXACT_CODES
               : VB_EXACT_FLOATS;
}

static bool search_chunks(const struct vb_matrix *base, const struct vb_matrix *queries,
                          const struct vb_truth_spec *spec, struct vb_neighbors *truth,
                          struct vb_error *error)
{
    unsigned threads = vb_thread_count(spec->threads);
    enum vb_exact_mode mode = mode_for(base, queries, spec->filter);
    uint64_t chunk_rows = vb_round_up(CHUNK_BYTES / (base->dim + 24), VB_PANEL);
    g_autofree struct vb_scored *so_far = NULL;
    if (base->rows > chunk_rows &&
        !(so_far = vb_alloc(queries->rows * spec->k, sizeof *so_far, error)))
        return false;
    bool ok = true;
    for (uint64_t first = 0; ok && first < base->rows; first += chunk_rows) {
        struct vb_matrix chunk = vb_matrix_slice(base, first, MIN(chunk_rows, base->rows - first));
        struct vb_exact_index index;
        if (!vb_exact_build(&index, &chunk, first, spec->metric, mode, threads, error))
            return false;
        struct collector collector = {truth, spec->metric, so_far, first == 0,
                                      first + chunk.rows == base->rows};
        const struct vb_exact_request request = {queries, spec->k,
                                                 spec->filter ? spec->filter + first / 8 : NULL,
                                                 collect, .context = &collector};
        struct vb_searcher *searcher = vb_searcher_new(&index, threads);
        ok = vb_searcher_run(searcher, &request, error);
        vb_searcher_free(searcher);
        vb_exact_free(&index);
    }
    return ok;
}

bool vb_truth(const struct vb_matrix *base, const struct vb_matrix *queries,
              const struct vb_truth_spec *spec, struct vb_neighbors *truth, struct vb_error *error)
{
    if (spec->k == 0 || spec->threads > VB_MAX_THREADS)
        return VB_BAD_USAGE(error, "k must be at least 1, and threads at most %d", VB_MAX_THREADS);
    if (spec->k > base->rows)
        return VB_FAIL(error, "%s: k is %zu, but there are only %" PRIu64 " rows",
                       vb_matrix_label(base, "base"), spec->k, base->rows);
    if (!vb_isa_check(error) || !vb_check_comparable(base, queries, spec->metric, error) ||
        !vb_neighbors_alloc(truth, queries->rows, spec->k, true, error))
        return false;
    if (search_chunks(base, queries, spec, truth, error))
        return true;
    vb_neighbors_free(truth);
    return false;
}

bool vb_truth_of_file(const struct vb_base_file *base, const struct vb_matrix *queries,
                      const struct vb_truth_spec *spec, struct vb_neighbors *truth,
                      struct vb_error *error)
{
    VB_AUTO_MATRIX rows = {0};
    if (!vb_matrix_map(&rows, base->name, VB_ROLE_BASE, base->rows, error) ||
        !vb_truth(&rows, queries, spec, truth, error))
        return false;
    if (!base->visit || base->visit(base->context, &rows, 0, error))
        return true;
    vb_neighbors_free(truth);
    return false;
}
