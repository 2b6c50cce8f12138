#include "vecbench/truth.h"

#include <math.h>

#include "base/memory.h"
#include "base/threads.h"
#include "exact/filtered.h"
#include "exact/stream.h"

enum {
    BLOCK_BYTES = 1 << 30 /* of codes: a larger base is searched a block at a time */
};

static bool check_k(const struct vb_truth_spec *spec, struct vb_error *error)
{
    return spec->k || VB_BAD_USAGE(error, "k must be at least 1");
}

static bool check_radius(double radius, struct vb_error *error)
{
    return isfinite(radius) || VB_BAD_USAGE(error, "the radius must be a finite number");
}

static bool search_matrix(const struct vb_matrix *base, const struct vb_matrix *queries,
                          const struct vb_truth_spec *spec, double radius,
                          const struct vb_filter *filter, struct vb_found *found,
                          struct vb_error *error)
{
    if (!vb_truth_check_k(vb_matrix_label(base, "base"), base->rows, spec->k, error) ||
        !vb_truth_check(base, queries, spec, error) ||
        !vb_found_init(found, base->dtype, queries, spec, radius, error))
        return false;
    struct vb_block_search search = {queries, filter, found, vb_thread_count(spec->threads),
                                     .rows = base->rows};
    uint64_t block_rows = vb_round_up(BLOCK_BYTES / vb_exact_row_bytes(base->dim), VB_PANEL);
    bool ok = true;
    for (uint64_t first = 0; ok && first < base->rows; first += block_rows) {
        struct vb_matrix block = vb_matrix_slice(base, first, MIN(block_rows, base->rows - first));
        ok = vb_block_search(&search, &block, first, error);
    }
    vb_block_search_clear(&search);
    return ok;
}

bool vb_filtered_truth(const struct vb_matrix *base, const struct vb_matrix *queries,
                       const struct vb_truth_spec *spec, const struct vb_filter *filter,
                       struct vb_neighbors *truth, struct vb_error *error)
{
    VB_AUTO_FOUND found = {0};
    return check_k(spec, error) && search_matrix(base, queries, spec, 0, filter, &found, error) &&
           vb_found_nearest(&found, false, truth, error);
}

bool vb_truth(const struct vb_matrix *base, const struct vb_matrix *queries,
              const struct vb_truth_spec *spec, struct vb_neighbors *truth, struct vb_error *error)
{
    const struct vb_filter filter = vb_filter_view(spec->filter);
    return vb_filtered_truth(base, queries, spec, &filter, truth, error);
}

bool vb_range_truth(const struct vb_matrix *base, const struct vb_matrix *queries,
                    const struct vb_truth_spec *spec, double radius, struct vb_ranges *truth,
                    struct vb_error *error)
{
    const struct vb_truth_spec by_radius = {spec->metric, 0, spec->threads, spec->filter};
    const struct vb_filter filter = vb_filter_view(spec->filter);
    VB_AUTO_FOUND found = {0};
    return check_radius(radius, error) &&
           search_matrix(base, queries, &by_radius, radius, &filter, &found, error) &&
           vb_found_ranges(&found, truth, error);
}

static bool take_answers(void *truth, size_t prefix, struct vb_found *found, struct vb_error *error)
{
    (void)prefix;
    return found->k ? vb_found_nearest(found, false, truth, error)
                    : vb_found_ranges(found, truth, error);
}

static bool search_file(const struct vb_base_file *base, const struct vb_matrix *queries,
                        struct vb_truth_spec spec, double radius, void *truth,
                        struct vb_error *error)
{
    const struct vb_stream stream = {.base = *base,
                                     .prefixes = &(struct vb_prefix){.rows = base->rows},
                                     .prefix_count = 1,
                                     .queries = queries,
                                     .spec = spec,
                                     .radius = radius,
                                     .ranks = &vb_one_rank,
                                     .finished = take_answers,
                                     .context = truth};
    return vb_stream_run(&stream, error);
}

bool vb_truth_of_file(const struct vb_base_file *base, const struct vb_matrix *queries,
                      const struct vb_truth_spec *spec, struct vb_neighbors *truth,
                      struct vb_error *error)
{
    return check_k(spec, error) && search_file(base, queries, *spec, 0, truth, error);
}

bool vb_range_truth_of_file(const struct vb_base_file *base, const struct vb_matrix *queries,
                            const struct vb_truth_spec *spec, double radius,
                            struct vb_ranges *truth, struct vb_error *error)
{
    const struct vb_truth_spec by_radius = {spec->metric, 0, spec->threads, spec->filter};
    return check_radius(radius, error) &&
           search_file(base, queries, by_radius, radius, truth, error);
}
