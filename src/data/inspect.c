#include "data/inspect.h"

#include <string.h>
#include <xxhash.h>

#include "base/matrix.h"
#include "formats/hdf5.h"

/* Rows are told apart by 128-bit hashes, so that even a billion give no false duplicate. The set is
 * a matrix, not a GHashTable, which would take thrice the memory and abort without it. */
struct row_set {
    struct vb_matrix slots; /* a power of two; all zeros marks a free one */
    uint64_t count;
};

/* The slot that holds the hash, or else the free one where it belongs. */
static XXH128_hash_t *find_slot(const struct vb_matrix *slots, XXH128_hash_t hash)
{
    XXH128_hash_t *slot = slots->data;
    uint64_t mask = slots->rows - 1, at = hash.low64 & mask;
    for (; slot[at].low64 | slot[at].high64; at = (at + 1) & mask)
        if (slot[at].low64 == hash.low64 && slot[at].high64 == hash.high64)
            break;
    return slot + at;
}

static bool insert(const struct vb_matrix *slots, XXH128_hash_t hash)
{
    XXH128_hash_t *slot = find_slot(slots, hash);
    bool is_new = !(slot->low64 | slot->high64);
    *slot = hash;
    return is_new;
}

static bool make_room(struct row_set *set, uint64_t more, struct vb_error *error)
{
    uint64_t size = MAX(set->slots.rows, 1024);
    while ((set->count + more) * 4 > size * 3)
        size *= 2;
    if (size == set->slots.rows)
        return true;
    VB_AUTO_MATRIX old = set->slots;
    set->slots = (struct vb_matrix){0};
    if (!vb_matrix_alloc(&set->slots, size, sizeof(XXH128_hash_t), VB_UINT8, error))
        return false;
    for (uint64_t at = 0; at < old.rows; at++) {
        XXH128_hash_t hash = ((XXH128_hash_t *)old.data)[at];
        if (hash.low64 | hash.high64)
            insert(&set->slots, hash);
    }
    return true;
}

/* -0.0 equals 0.0, so it must look the same. */
static void clear_negative_zeros(void *values, size_t count, enum vb_dtype dtype)
{
    for (size_t i = 0; dtype == VB_FLOAT16 && i < count; i++)
        ((uint16_t *)values)[i] *= ((uint16_t *)values)[i] != 0x8000;
    for (size_t i = 0; dtype == VB_FLOAT32 && i < count; i++)
        ((float *)values)[i] += 0.0F;
    for (size_t i = 0; dtype == VB_FLOAT64 && i < count; i++)
        ((double *)values)[i] += 0.0;
}

static void inspect_block(const struct vb_matrix *block, struct row_set *seen,
                          struct vb_inspection *inspection)
{
    size_t size = block->dim * vb_dtype_size(block->dtype);
    for (uint64_t row = 0; row < block->rows; row++) {
        char *values = vb_matrix_row(block, row);
        clear_negative_zeros(values, block->dim, block->dtype);
        inspection->non_finite_rows += !vb_row_is_finite(block, row);
        inspection->zero_rows += !values[0] && memcmp(values, values + 1, size - 1) == 0;
        seen->count += insert(&seen->slots, XXH3_128bits(values, size));
    }
}

static bool count_queries_in(const struct row_set *seen, const struct vb_reader *base,
                             const struct vb_matrix *queries, uint64_t *count,
                             struct vb_error *error)
{
    VB_AUTO_MATRIX row = {0};
    if (queries->dim != base->dim)
        return VB_FAIL(error, "%s: rows have %zu dimensions, but those of %s have %zu",
                       queries->name, queries->dim, base->name, base->dim);
    if (!vb_matrix_alloc(&row, 1, base->dim, base->dtype, error))
        return false;
    for (uint64_t i = 0; i < queries->rows; i++) {
        struct vb_matrix query = vb_matrix_slice(queries, i, 1);
        struct vb_error no_fit; /* then it equals no row */
        if (!vb_convert_rows(&query, i, &row, &(struct vb_conversion){0}, &no_fit))
            continue;
        clear_negative_zeros(row.data, row.dim, row.dtype);
        const XXH128_hash_t *slot = find_slot(&seen->slots, XXH3_128bits(row.data, row.stride));
        *count += slot->low64 || slot->high64;
    }
    return true;
}

/* An HDF5 file with none of the usual names is described by its first dataset. */
static bool open_any(struct vb_reader *reader, const char *name, char **first_dataset,
                     struct vb_inspection *inspection, struct vb_error *error)
{
    bool opened = vb_reader_open(reader, name, VB_CONTENT_ANY, 0, error);
    if (!reader->file.suffix || reader->file.suffix->format != &vb_format_hdf5 ||
        !reader->source.regular)
        return opened;
    g_auto(GStrv) names = vb_hdf5_list(reader->file.path);
    g_autofree char *list = g_strjoinv(", ", names);
    g_strlcpy(inspection->datasets, list, sizeof inspection->datasets);
    if (reader->file.dataset || !names[0])
        return opened;
    vb_reader_close(reader);
    *first_dataset = g_strconcat(name, ":", names[0], NULL);
    return vb_reader_open(reader, *first_dataset, VB_CONTENT_ANY, 0, error);
}

bool vb_inspect(const char *name, const struct vb_matrix *queries,
                const struct vb_progress *progress, struct vb_inspection *inspection,
                struct vb_error *error)
{
    *inspection = (struct vb_inspection){0};
    g_autofree char *first_dataset = NULL;
    VB_AUTO_READER reader = {0};
    if (!open_any(&reader, name, &first_dataset, inspection, error))
        return false;
    inspection->format = reader.file.suffix->format->name;
    inspection->dim = reader.dim;
    inspection->dtype = reader.dtype;
    inspection->has_distances = reader.layout.has_distances;
    if (reader.file.dataset)
        g_strlcpy(inspection->dataset, reader.file.dataset, sizeof inspection->dataset);

    struct row_set seen = {0};
    struct vb_hasher *hasher = vb_hasher_new();
    bool ok = true;
    for (struct vb_matrix block = {.rows = 1}; ok && block.rows;) {
        ok = vb_reader_next(&reader, 0, &block, error) && make_room(&seen, block.rows, error);
        if (ok) {
            vb_hasher_add(hasher, &block);
            inspect_block(&block, &seen, inspection);
            vb_progress_update(progress, name, (double)reader.position / MAX(reader.rows, 1));
        }
    }
    inspection->hash = vb_hasher_finish(hasher);
    inspection->rows = reader.position;
    inspection->duplicate_rows = reader.position - seen.count;
    ok = ok && (!queries ||
                count_queries_in(&seen, &reader, queries, &inspection->queries_in_base, error));
    vb_matrix_free(&seen.slots);
    return ok;
}
