/* The base may be far larger than its truth, so its ids stream past a table of those in the truth.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/matrix.h"
#include "base/memory.h"
#include "formats/parquet.h"
#include "formats/shards.h"

struct entry {
    int64_t key, value;
    bool found;
};

struct table {
    struct entry *entries; /* sorted, and each key once */
    size_t count;
    bool keys_are_rows;
};

static int compare_keys(const void *a, const void *b)
{
    int64_t left = ((const struct entry *)a)->key, right = ((const struct entry *)b)->key;
    return (left > right) - (left < right);
}

static struct entry *look_up(const struct table *table, int64_t key)
{
    return bsearch(&(struct entry){.key = key}, table->entries, table->count, sizeof(struct entry),
                   compare_keys);
}

static void fill(struct table *table, const int64_t *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        table->entries[i] = (struct entry){.key = keys[i]};
    qsort(table->entries, count, sizeof(struct entry), compare_keys);
    for (size_t i = 0; i < count; i++)
        if (!table->count || table->entries[i].key != table->entries[table->count - 1].key)
            table->entries[table->count++] = table->entries[i];
}

/* The files of a name, if they are Parquet. Release them with g_strfreev. */
static char **find_parquet(const char *name, enum vb_content content)
{
    g_auto(GStrv) paths = name ? vb_file_paths(name, content) : NULL;
    VB_AUTO_FILE_NAME file = {0};
    bool is_parquet = paths &&
                      vb_file_name_parse(&file, paths[0], content, false, &(struct vb_error){0}) &&
                      file.suffix->format == &vb_format_parquet;
    return is_parquet ? g_steal_pointer(&paths) : NULL;
}

static bool has_integer_ids(const char *path, bool *has, struct vb_error *error)
{
    const struct vb_parquet_library *library = vb_parquet_library(error);
    struct vb_parquet_file *file = library ? library->open(path, error) : NULL;
    if (!file) {
        vb_error_prefix(error, "%s", path);
        return false;
    }
    for (const struct vb_parquet_leaf *leaf = file->leaves; leaf < file->leaves + file->leaf_count;
         leaf++)
        *has |= g_str_equal(leaf->path, "id") && leaf->kind == VB_PARQUET_NUMBER &&
                !leaf->repeats && vb_dtype_is_integer(leaf->dtype);
    library->close(file);
    return true;
}

bool vb_parquet_ids_open(struct vb_parquet_ids *ids, const char *base, struct vb_error *error)
{
    g_auto(GStrv) files = find_parquet(base, VB_CONTENT_BASE);
    bool has_ids = false;
    if (files && !has_integer_ids(files[0], &has_ids, error))
        return false;
    *ids = (struct vb_parquet_ids){.files = has_ids ? g_steal_pointer(&files) : NULL};
    return true;
}

static bool open_next_file(struct vb_parquet_ids *ids, struct vb_error *error)
{
    vb_reader_close(&ids->reader);
    g_free(ids->column);
    ids->column = g_strconcat(ids->files[ids->opened++], ":id", NULL);
    return vb_reader_open(&ids->reader, ids->column, VB_CONTENT_ANY, 0, error);
}

bool vb_parquet_ids_reach(struct vb_parquet_ids *ids, uint64_t row, struct vb_error *error)
{
    while (row >= ids->first_row + ids->block.rows) {
        struct vb_matrix stored;
        ids->first_row += ids->block.rows;
        vb_matrix_free(&ids->block);
        while (ids->reader.position == ids->reader.rows) {
            if (!ids->files[ids->opened])
                return true;
            if (!open_next_file(ids, error))
                return false;
        }
        if (!vb_reader_next(&ids->reader, 0, &stored, error) ||
            !vb_matrix_convert(&stored, VB_INT64, &ids->block, error))
            return false;
    }
    return true;
}

void vb_parquet_ids_close(struct vb_parquet_ids *ids)
{
    vb_matrix_free(&ids->block);
    vb_reader_close(&ids->reader);
    g_free(ids->column);
    g_strfreev(ids->files);
}

static bool match(struct table *table, struct vb_parquet_ids *ids, struct vb_error *error)
{
    for (int64_t row = 0; vb_parquet_ids_reach(ids, (uint64_t)row, error);) {
        if (!ids->block.rows)
            return true;
        const char *path = ids->files[ids->opened - 1];
        for (const int64_t *id = ids->block.data, *end = id + ids->block.rows; id < end;
             id++, row++) {
            struct entry *entry = look_up(table, table->keys_are_rows ? row : *id);
            if (entry && *id == -1)
                return VB_FAIL(error,
                               "%s: row %" PRId64
                               " of the base has the id -1, which in truth means no neighbour",
                               path, row);
            if (entry && entry->found)
                return VB_FAIL(error,
                               "%s: rows %" PRId64 " and %" PRId64
                               " of the base both have the id %" PRId64,
                               path, entry->value, row, *id);
            if (entry)
                *entry = (struct entry){entry->key, table->keys_are_rows ? *id : row, true};
        }
    }
    return false;
}

static bool translate(struct vb_neighbors *neighbors, const char *truth, const char *base,
                      bool from_rows, struct vb_error *error)
{
    g_auto(GStrv) truth_files = find_parquet(truth, VB_CONTENT_NEIGHBORS);
    if (!truth_files)
        return true;
    g_autofree char *folder = g_path_get_dirname(truth_files[0]);
    g_auto(GStrv) given = find_parquet(base, VB_CONTENT_BASE), beside = NULL;
    if (!given && vb_shards_has_base(folder) &&
        !(beside = vb_shards_find(folder, VB_CONTENT_BASE, error)))
        return false;
    char **files = given ? given : beside;
    bool has_ids = false;
    if (files && !has_integer_ids(files[0], &has_ids, error))
        return false;
    if (!has_ids)
        return true;
    size_t count = neighbors->rows * neighbors->k;
    g_autofree struct entry *entries = vb_alloc(count, sizeof *entries, error);
    if (!entries)
        return false;
    struct table table = {.entries = entries, .keys_are_rows = from_rows};
    fill(&table, neighbors->ids, count);
    VB_AUTO_PARQUET_IDS ids = {.files = g_strdupv(files)};
    if (!match(&table, &ids, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct entry *entry = look_up(&table, neighbors->ids[i]);
        if (!entry->found && entry->key != -1)
            return VB_FAIL(error, "%s: row %zu names the %s %" PRId64 ", which %s%s does not have",
                           truth, i / neighbors->k, from_rows ? "row" : "id", entry->key,
                           given ? "" : "the base in ", given ? base : folder);
        neighbors->ids[i] = entry->found ? entry->value : -1;
    }
    return true;
}

bool vb_parquet_ids_to_rows(struct vb_neighbors *neighbors, const char *truth, const char *base,
                            struct vb_error *error)
{
    return translate(neighbors, truth, base, false, error);
}

bool vb_parquet_rows_to_ids(struct vb_neighbors *neighbors, const char *truth, const char *base,
                            struct vb_error *error)
{
    if (!translate(neighbors, truth, base, true, error))
        return false;
    /* The way back finds an id that two rows have, which no reader could resolve. */
    g_autofree int64_t *ids =
        g_memdup2(neighbors->ids, neighbors->rows * neighbors->k * sizeof *ids);
    return translate(&(struct vb_neighbors){neighbors->rows, neighbors->k, ids, NULL}, truth, base,
                     false, error);
}
