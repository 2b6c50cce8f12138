#include "data/tags.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/ascending.h"
#include "base/error.h"
#include "base/hash_state.h"
#include "base/input.h"
#include "base/memory.h"

/* Three int64 (rows, columns, entries), int64 starts[rows + 1], int32 columns, float32 values. */
struct spmat {
    GBytes *file;
    int64_t rows, columns, entries;
    const int64_t *starts;
    const int32_t *tags;
};

/* An inverted index of the tags that some query asks for, each of which has a slot. */
struct vb_tags {
    uint64_t rows;
    GPtrArray *groups; /* of GBytes: each group's slots, as uint32_t */
    uint32_t slots;
    uint64_t *starts; /* of each slot's rows in `postings`, and one more */
    uint32_t *postings;
};

static void spmat_close(struct spmat *matrix)
{
    g_bytes_unref(matrix->file);
}

static bool spmat_check_rows(const struct spmat *matrix, const char *path, uint64_t rows,
                             struct vb_error *error)
{
    for (uint64_t row = 0; row < rows; row++) {
        int64_t first = matrix->starts[row], end = matrix->starts[row + 1];
        if (first < 0 || end < first || end > matrix->entries)
            return VB_FAIL(
                error, "%s: row %" PRIu64 " spans entries %" PRId64 " to %" PRId64 " of %" PRId64,
                path, row, first, end, matrix->entries);
        for (int64_t i = first; i < end; i++)
            if (matrix->tags[i] < 0 || matrix->tags[i] >= matrix->columns)
                return VB_FAIL(error, "%s: row %" PRIu64 " has tag %d, but there are %" PRId64,
                               path, row, matrix->tags[i], matrix->columns);
    }
    return true;
}

static bool spmat_open(struct spmat *matrix, const char *path, uint64_t rows,
                       struct vb_error *error)
{
    matrix->file = vb_input_read(path, error);
    if (!matrix->file)
        return false;
    int64_t size = (int64_t)g_bytes_get_size(matrix->file);
    const int64_t *words = g_bytes_get_data(matrix->file, NULL);
    if (size < 32 || words[0] < 0 || words[0] > size / 8 || words[2] < 0 || words[2] > size / 8 ||
        size != 8 * (4 + words[0] + words[2]))
        return VB_FAIL(error,
                       "%s: not a whole spmat file: its %" PRId64 " bytes disagree with its header",
                       path, size);
    *matrix = (struct spmat){matrix->file, words[0],  words[1],
                             words[2],     words + 3, (const int32_t *)(words + 4 + words[0])};
    if ((uint64_t)matrix->rows < rows)
        return VB_FAIL(error,
                       "%s: has tags for %" PRId64 " rows, but there are %" PRIu64 " vectors", path,
                       matrix->rows, rows);
    return spmat_check_rows(matrix, path, rows, error);
}

/* `slot_of` holds 1 + the slot of each tag, or 0. */
static void group_queries(struct vb_filter *filter, const struct spmat *query, uint64_t queries,
                          uint32_t *slot_of)
{
    struct vb_tags *tags = filter->tags;
    g_autoptr(GHashTable) known = g_hash_table_new(g_bytes_hash, g_bytes_equal);
    g_autoptr(GArray) slots = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint64_t row = 0; row < queries; row++) {
        g_array_set_size(slots, 0);
        for (int64_t i = query->starts[row]; i < query->starts[row + 1]; i++) {
            if (!slot_of[query->tags[i]])
                slot_of[query->tags[i]] = ++tags->slots;
            uint32_t slot = slot_of[query->tags[i]] - 1;
            g_array_append_val(slots, slot);
        }
        g_array_sort(slots, vb_ascending_uint32);
        g_autoptr(GBytes) key = g_bytes_new(slots->data, slots->len * sizeof(uint32_t));
        if (!g_hash_table_contains(known, key)) {
            g_hash_table_insert(known, key, GUINT_TO_POINTER(tags->groups->len));
            g_ptr_array_add(tags->groups, g_bytes_ref(key));
        }
        filter->group_of_query[row] = GPOINTER_TO_UINT(g_hash_table_lookup(known, key));
    }
    filter->groups = tags->groups->len;
}

/* Counts each slot's rows into `next`, or with `postings` files them there. */
static void visit_postings(const struct vb_tags *tags, const struct spmat *base,
                           const uint32_t *slot_of, uint64_t *next)
{
    g_autofree uint32_t *last = g_new0(uint32_t, tags->slots + 1); /* a row may repeat a tag */
    for (uint32_t row = 0; row < tags->rows; row++)
        for (int64_t i = base->starts[row]; i < base->starts[row + 1]; i++) {
            uint32_t slot = slot_of[base->tags[i]];
            if (!slot || last[slot] == row + 1)
                continue;
            last[slot] = row + 1;
            if (tags->postings)
                tags->postings[next[slot - 1]] = row;
            next[slot - 1]++;
        }
}

static bool invert(struct vb_tags *tags, const struct spmat *base, const uint32_t *slot_of,
                   struct vb_error *error)
{
    tags->starts = g_new0(uint64_t, tags->slots + 1);
    visit_postings(tags, base, slot_of, tags->starts + 1);
    for (uint32_t slot = 0; slot < tags->slots; slot++)
        tags->starts[slot + 1] += tags->starts[slot];
    tags->postings = vb_alloc(tags->starts[tags->slots], sizeof *tags->postings, error);
    if (!tags->postings)
        return false;
    g_autofree uint64_t *next = g_memdup2(tags->starts, (tags->slots + 1) * sizeof *next);
    visit_postings(tags, base, slot_of, next);
    return true;
}

static uint64_t slot_length(const struct vb_tags *tags, uint32_t slot)
{
    return tags->starts[slot + 1] - tags->starts[slot];
}

/* The place in `postings` of a slot's first row that is not below `row`. */
static uint64_t place_of(const struct vb_tags *tags, uint32_t slot, uint64_t row)
{
    uint64_t low = tags->starts[slot], high = tags->starts[slot + 1];
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (tags->postings[middle] < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t vb_tags_select(const struct vb_tags *tags, size_t group, uint64_t first, uint64_t end,
                        uint8_t *bits)
{
    size_t size = 0, rarest = 0;
    const uint32_t *slots = g_bytes_get_data(tags->groups->pdata[group], &size);
    size_t count = size / sizeof *slots;
    for (size_t i = 1; i < count; i++)
        if (slot_length(tags, slots[i]) < slot_length(tags, slots[rarest]))
            rarest = i;
    uint64_t from = count ? place_of(tags, slots[rarest], first) : first;
    uint64_t to = count ? place_of(tags, slots[rarest], end) : end, passing = 0;
    if (count <= 1 && !bits)
        return to - from;
    for (uint64_t j = from; j < to; j++) {
        uint32_t row = count ? tags->postings[j] : (uint32_t)j;
        bool passes = true;
        for (size_t i = 0; passes && i < count; i++)
            passes = i == rarest ||
                     bsearch(&row, tags->postings + tags->starts[slots[i]],
                             slot_length(tags, slots[i]), sizeof row, vb_ascending_uint32);
        passing += passes;
        if (bits)
            bits[(row - first) / 8] |= passes << ((row - first) % 8);
    }
    return passing;
}

static void summarize(struct vb_filter *filter, uint64_t queries)
{
    const struct vb_tags *tags = filter->tags;
    g_autofree uint64_t *passing = g_new(uint64_t, filter->groups);
#pragma omp parallel for schedule(dynamic, 16)
    for (size_t group = 0; group < filter->groups; group++)
        passing[group] = vb_tags_select(tags, group, 0, tags->rows, NULL);
    XXH3_state_t *state = vb_hash_state_new();
    XXH3_128bits_reset_withSeed(state, tags->rows);
    XXH3_128bits_update(state, tags->starts, (tags->slots + 1) * sizeof *tags->starts);
    XXH3_128bits_update(state, tags->postings, tags->starts[tags->slots] * sizeof *tags->postings);
    double total = 0;
    for (uint64_t query = 0; query < queries; query++) {
        size_t size = 0, group = filter->group_of_query[query];
        const void *slots = g_bytes_get_data(tags->groups->pdata[group], &size);
        XXH3_128bits_update(state, &size, sizeof size);
        XXH3_128bits_update(state, slots, size);
        total += (double)passing[group];
    }
    XXH128_hash_t hash = XXH3_128bits_digest(state);
    XXH3_freeState(state);
    g_snprintf(filter->identity, sizeof filter->identity, "%016" PRIx64 "%016" PRIx64, hash.high64,
               hash.low64);
    filter->selectivity = total / (double)queries / (double)tags->rows;
}

bool vb_tags_load(struct vb_filter *filter, const char *base_path, const char *query_path,
                  uint64_t queries, uint64_t *tagged_rows, struct vb_error *error)
{
    __attribute__((cleanup(spmat_close))) struct spmat base = {0}, query = {0};
    if (filter->rows > UINT32_MAX || queries > UINT32_MAX)
        return VB_UNSUPPORTED(error, "%s: tags serve fewer than 2^32 rows", base_path);
    if (!spmat_open(&base, base_path, filter->rows, error) ||
        !spmat_open(&query, query_path, queries, error))
        return false;
    *tagged_rows = (uint64_t)base.rows;
    int64_t columns = CLAMP(MAX(base.columns, query.columns), 1, (int64_t)INT32_MAX + 1);
    g_autofree uint32_t *slot_of = g_try_new0(uint32_t, columns);
    if (!slot_of)
        return VB_FAIL(error, "%s: out of memory for %" PRId64 " tags", base_path, columns);
    filter->group_of_query = vb_alloc(queries, sizeof *filter->group_of_query, error);
    if (!filter->group_of_query)
        return false;
    filter->tags = g_new0(struct vb_tags, 1);
    filter->tags->rows = filter->rows;
    filter->tags->groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    group_queries(filter, &query, queries, slot_of);
    if (!invert(filter->tags, &base, slot_of, error))
        return false;
    summarize(filter, queries);
    return true;
}

void vb_tags_free(struct vb_tags *tags)
{
    if (!tags)
        return;
    g_ptr_array_unref(tags->groups);
    g_free(tags->starts);
    free(tags->postings);
    g_free(tags);
}
