#include "exact/found.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "base/memory.h"
#include "exact/rank.h"

enum {
    PARCEL_BYTES = 2 << 20
};

/* A parcel is this header, and then for each query a uint64 count and that many vb_scored. */
struct parcel_header {
    uint64_t first_query, zero_rows;
};

static bool needs_rests(enum vb_dtype base, enum vb_dtype queries)
{
    return vb_dtype_is_integer(base) && vb_dtype_is_integer(queries) &&
           MAX(vb_dtype_size(base), vb_dtype_size(queries)) > 2;
}

size_t vb_found_neighbor_bytes(enum vb_dtype base, enum vb_dtype queries)
{
    return sizeof(int64_t) + sizeof(double) * (1 + needs_rests(base, queries));
}

/* Between a metric's own values and distances that rise; either way. */
static double flip(enum vb_metric metric, double value)
{
    return metric == VB_IP ? 0 - value : value;
}

bool vb_found_init(struct vb_found *found, enum vb_dtype base, const struct vb_matrix *queries,
                   const struct vb_truth_spec *spec, double radius, struct vb_error *error)
{
    uint64_t count = queries->rows;
    *found = (struct vb_found){spec->metric, count, spec->k, .radius = flip(spec->metric, radius),
                               .most = UINT64_MAX};
    if (!(found->ceilings = vb_alloc(count, sizeof(double), error)))
        return false;
    if (!found->k) {
        found->within = g_new0(GArray *, count);
        for (uint64_t query = 0; query < count; query++)
            found->within[query] = g_array_new(FALSE, FALSE, sizeof(struct vb_scored));
    } else if (!(found->counts = vb_alloc(count, sizeof(size_t), error)) ||
               !vb_neighbors_alloc(&found->nearest, count, found->k, true, error) ||
               (needs_rests(base, queries->dtype) &&
                !(found->rests = vb_alloc(count * found->k, sizeof(double), error)))) {
        return false;
    }
    vb_found_clear(found, true);
    return true;
}

void vb_found_free(struct vb_found *found)
{
    for (uint64_t query = 0; found->within && query < found->queries; query++)
        g_array_unref(found->within[query]);
    g_free(found->within);
    vb_neighbors_free(&found->nearest);
    free(found->rests);
    free(found->counts);
    free(found->ceilings);
    *found = (struct vb_found){0};
}

void vb_found_clear(struct vb_found *found, bool ceilings_too)
{
    found->zero_rows = 0;
    found->total = 0;
    for (uint64_t query = 0; query < found->queries; query++) {
        if (found->k)
            found->counts[query] = 0;
        else
            g_array_set_size(found->within[query], 0);
        if (ceilings_too)
            found->ceilings[query] = found->k ? INFINITY : found->radius;
    }
}

static struct vb_scored row_at(const struct vb_found *found, uint64_t place)
{
    return (struct vb_scored){found->nearest.distances[place],
                              found->rests ? found->rests[place] : 0, found->nearest.ids[place]};
}

/* Merging from the far end needs no spare room, and leaves the nearest rows where they are. */
static void merge(struct vb_found *found, uint64_t query, const struct vb_scored *rows,
                  size_t count)
{
    size_t k = found->k, kept = found->counts[query];
    uint64_t start = query * k;
    found->counts[query] = MIN(kept + count, k);
    while (count) {
        size_t place = kept + count - 1;
        struct vb_scored row = kept ? row_at(found, start + kept - 1) : rows[count - 1];
        if (kept && vb_ranks_before(&rows[count - 1], &row))
            kept--;
        else
            row = rows[--count];
        if (place >= k)
            continue;
        found->nearest.ids[start + place] = row.id;
        found->nearest.distances[start + place] = row.distance;
        if (found->rests)
            found->rests[start + place] = row.rest;
    }
    if (found->counts[query] == k)
        found->ceilings[query] =
            MIN(found->ceilings[query], found->nearest.distances[start + k - 1]);
}

static void append_within(struct vb_found *found, uint64_t query, const struct vb_scored *rows,
                          size_t count)
{
    const struct vb_scored edge = {.distance = found->radius};
    while (count && !vb_nearer(&rows[count - 1], &edge))
        count--;
    if (count && atomic_fetch_add(&found->total, count) + count <= found->most)
        g_array_append_vals(found->within[query], rows, count);
}

void vb_found_add(struct vb_found *found, uint64_t query, const struct vb_scored *rows,
                  size_t count)
{
    size_t useful = 0;
    while (useful < count && rows[useful].id >= 0 &&
           rows[useful].distance <= found->ceilings[query])
        useful++;
    (found->k ? merge : append_within)(found, query, rows, useful);
}

bool vb_found_check(const struct vb_found *found, struct vb_error *error)
{
    return found->total <= found->most ||
           VB_FAIL(error,
                   "more than %" PRIu64 " rows lie within the radius, which is all that can be "
                   "held; narrow it, use fewer queries or allow more memory",
                   found->most);
}

GBytes *vb_found_pack(const struct vb_found *found, uint64_t *query)
{
    if (*query == found->queries)
        return NULL;
    const struct parcel_header header = {*query, *query ? 0 : found->zero_rows};
    GString *parcel = g_string_new_len((const char *)&header, sizeof header);
    for (; *query < found->queries && parcel->len < PARCEL_BYTES; ++*query) {
        uint64_t count = found->k ? found->counts[*query] : found->within[*query]->len;
        g_string_append_len(parcel, (const char *)&count, sizeof count);
        size_t at = parcel->len;
        g_string_set_size(parcel, at + count * sizeof(struct vb_scored));
        struct vb_scored *rows = (struct vb_scored *)(parcel->str + at);
        for (uint64_t i = 0; i < count; i++)
            rows[i] = found->k ? row_at(found, *query * found->k + i)
                               : g_array_index(found->within[*query], struct vb_scored, i);
    }
    return g_string_free_to_bytes(parcel);
}

bool vb_found_unpack(struct vb_found *found, GBytes *parcel)
{
    size_t size = 0, at = sizeof(struct parcel_header);
    const char *bytes = g_bytes_get_data(parcel, &size);
    if (size < at)
        return false;
    const struct parcel_header *header = (const struct parcel_header *)bytes;
    found->zero_rows += header->zero_rows;
    for (uint64_t query = header->first_query; size - at >= sizeof(uint64_t); query++) {
        uint64_t count = *(const uint64_t *)(bytes + at);
        at += sizeof count;
        if (query >= found->queries || count > (size - at) / sizeof(struct vb_scored))
            return false;
        vb_found_add(found, query, (const struct vb_scored *)(bytes + at), count);
        at += count * sizeof(struct vb_scored);
    }
    return at == size;
}

bool vb_found_nearest(struct vb_found *found, bool keep, struct vb_neighbors *nearest,
                      struct vb_error *error)
{
    const struct vb_neighbors from = found->nearest;
    if (keep && !vb_neighbors_alloc(nearest, found->queries, found->k, true, error))
        return false;
    if (!keep) {
        *nearest = from;
        found->nearest = (struct vb_neighbors){0};
    }
    for (uint64_t query = 0; query < found->queries; query++) {
        size_t count = found->counts[query];
        for (size_t i = keep || found->metric == VB_IP ? 0 : count; i < found->k; i++) {
            uint64_t place = query * found->k + i;
            nearest->ids[place] = i < count ? from.ids[place] : -1;
            nearest->distances[place] =
                flip(found->metric, i < count ? from.distances[place] : INFINITY);
        }
    }
    return true;
}

static bool rank_within(GArray *rows, struct vb_error *error)
{
    g_autofree struct vb_scored *spare = vb_alloc(rows->len, sizeof *spare, error);
    g_autofree uint32_t *tally = vb_alloc(rows->len + 1, sizeof *tally, error);
    if (spare && tally)
        vb_rank((struct vb_scored *)rows->data, rows->len, spare, tally);
    return spare && tally;
}

bool vb_found_ranges(struct vb_found *found, struct vb_ranges *ranges, struct vb_error *error)
{
    *ranges = (struct vb_ranges){found->queries,
                                 vb_alloc(found->queries + 1, sizeof *ranges->starts, error),
                                 vb_alloc(found->total, sizeof *ranges->ids, error),
                                 vb_alloc(found->total, sizeof *ranges->distances, error)};
    bool ok = ranges->starts && ranges->ids && ranges->distances;
    uint64_t at = 0;
    for (uint64_t query = 0; ok && query < found->queries; query++) {
        GArray *rows = found->within[query];
        ok = rank_within(rows, error);
        ranges->starts[query] = at;
        for (size_t i = 0; i < rows->len; i++, at++) {
            const struct vb_scored *row = &g_array_index(rows, struct vb_scored, i);
            ranges->ids[at] = row->id;
            ranges->distances[at] = flip(found->metric, row->distance);
        }
    }
    if (ok)
        ranges->starts[found->queries] = at;
    else
        vb_ranges_free(ranges);
    return ok;
}

void vb_ranges_free(struct vb_ranges *ranges)
{
    free(ranges->starts);
    free(ranges->ids);
    free(ranges->distances);
    *ranges = (struct vb_ranges){0};
}
