#include "collection/snapshot.h"

#include <string.h>

#include "base/memory.h"

enum {
    BITSET_STEP = 64 /* engines read a filter a cache line at a time */
};

static void add_slot(struct vb_snapshot *snapshot, const char *label, size_t length,
                     const char *encoded)
{
    const struct vb_schema *schema = snapshot->schema;
    struct vb_cell cells[VB_MAX_FIELDS];
    vb_cells_decode(schema, encoded, cells);
    char *kept = g_string_chunk_insert_len(snapshot->text, label, (gssize)length);
    for (size_t i = 0; i < schema->count; i++)
        if (cells[i].is_set && vb_schema_is_text(schema, i))
            cells[i].text =
                i == schema->key ? kept : g_string_chunk_insert(snapshot->text, cells[i].text);
    g_array_append_vals(snapshot->cells, cells, schema->count);

    size_t slot = snapshot->labels->len;
    g_ptr_array_add(snapshot->labels, kept);
    g_hash_table_insert(snapshot->slots, kept, GSIZE_TO_POINTER(slot + 1));
    if (slot / 8 == snapshot->alive->len)
        g_byte_array_append(snapshot->alive, (const guint8[BITSET_STEP]){0}, BITSET_STEP);
    snapshot->alive->data[slot / 8] |= 1U << slot % 8;
}

/* Both parts have the same labels, so their cursors keep in step. */
static bool read_all(struct vb_snapshot *snapshot, MDB_txn *txn, struct vb_error *error)
{
    const struct vb_store *store = snapshot->store;
    struct vb_matrix *rows = &snapshot->indexed;
    MDB_stat size;
    if (!vb_store_check(store, mdb_stat(txn, store->cells, &size), error) ||
        !vb_matrix_alloc(rows, size.ms_entries, snapshot->schema->dim, VB_FLOAT32, error))
        return false;
    MDB_cursor *records = NULL, *vectors = NULL;
    int status = mdb_cursor_open(txn, store->cells, &records);
    status = status ? status : mdb_cursor_open(txn, store->vectors, &vectors);
    for (uint64_t row = 0; !status && row < rows->rows; row++) {
        MDB_val label, record, vector;
        status = mdb_cursor_get(records, &label, &record, MDB_NEXT);
        status = status ? status : mdb_cursor_get(vectors, &label, &vector, MDB_NEXT);
        if (!status && vector.mv_size != rows->stride)
            status = MDB_CORRUPTED;
        if (!status) {
            add_slot(snapshot, label.mv_data, label.mv_size, record.mv_data);
            memcpy(vb_matrix_row(rows, row), vector.mv_data, rows->stride);
        }
    }
    mdb_cursor_close(records);
    mdb_cursor_close(vectors);
    return vb_store_check(store, status, error);
}

struct vb_snapshot *vb_snapshot_load(const struct vb_schema *schema, const struct vb_store *store,
                                     struct vb_error *error)
{
    MDB_txn *txn = vb_store_begin(store, false, error);
    if (!txn)
        return NULL;
    struct vb_snapshot *snapshot = g_atomic_rc_box_new(struct vb_snapshot);
    *snapshot = (struct vb_snapshot){.schema = schema,
                                     .store = store,
                                     .labels = g_ptr_array_new(),
                                     .cells = g_array_new(FALSE, FALSE, sizeof(struct vb_cell)),
                                     .alive = g_byte_array_new(),
                                     .slots = g_hash_table_new(g_str_hash, g_str_equal),
                                     .text = g_string_chunk_new(1 << 16)};
    bool ok = read_all(snapshot, txn, error);
    mdb_txn_abort(txn);
    if (!ok)
        vb_snapshot_release(snapshot);
    return ok ? snapshot : NULL;
}

static void clear(void *data)
{
    struct vb_snapshot *snapshot = data;
    vb_index_destroy(&snapshot->index);
    vb_matrix_free(&snapshot->indexed);
    vb_matrix_free(&snapshot->fresh);
    g_ptr_array_unref(snapshot->labels);
    g_array_unref(snapshot->cells);
    g_byte_array_unref(snapshot->alive);
    g_hash_table_unref(snapshot->slots);
    g_string_chunk_free(snapshot->text);
}

void vb_snapshot_release(struct vb_snapshot *snapshot)
{
    if (snapshot)
        g_atomic_rc_box_release_full(snapshot, clear);
}

void vb_snapshot_retire(struct vb_snapshot *snapshot)
{
    if (snapshot)
        snapshot->retired = true;
    vb_snapshot_release(snapshot);
}

bool vb_snapshot_build(struct vb_snapshot *snapshot, const struct vb_settings *settings,
                       const struct vb_engine_setup *setup, struct vb_error *error)
{
    struct vb_index *index = &snapshot->index;
    snapshot->metric = setup->metric;
    /* Even for no rows. If the engine cannot run, as without its GPU, the scan of fresh rows would
     * otherwise answer in its name for ever. */
    if (!vb_index_create(index, settings, setup, error))
        return false;
    if (!snapshot->indexed.rows) {
        vb_index_destroy(index);
        return true;
    }
    return vb_index_build(index, &snapshot->indexed, error);
}

static bool add_fresh(struct vb_snapshot *snapshot, const void *vector, struct vb_error *error)
{
    struct vb_matrix *fresh = &snapshot->fresh, larger;
    uint64_t used = snapshot->labels->len - snapshot->indexed.rows;
    if (used == fresh->rows) {
        if (!vb_matrix_alloc(&larger, MAX(2 * used, 64), snapshot->schema->dim, VB_FLOAT32, error))
            return false;
        if (used)
            memcpy(larger.data, fresh->data, used * fresh->stride);
        vb_matrix_free(fresh);
        *fresh = larger;
    }
    memcpy(vb_matrix_row(fresh, used), vector, fresh->stride);
    return true;
}

static bool refresh_label(struct vb_snapshot *snapshot, MDB_txn *txn, const char *label,
                          struct vb_error *error)
{
    const struct vb_store *store = snapshot->store;
    const char *record = NULL, *vector = NULL;
    if (!vb_store_check(store, vb_store_get(txn, store->cells, label, &record), error) ||
        !vb_store_check(store, vb_store_get(txn, store->vectors, label, &vector), error))
        return false;
    size_t slot = GPOINTER_TO_SIZE(g_hash_table_lookup(snapshot->slots, label));
    snapshot->changes += slot || record;
    if (slot--) {
        g_hash_table_remove(snapshot->slots, label);
        snapshot->alive->data[slot / 8] &= ~(1U << slot % 8);
        snapshot->dead++;
    }
    if (!record || !vector)
        return vb_store_check(store, record || vector ? MDB_CORRUPTED : 0, error);
    if (!add_fresh(snapshot, vector, error))
        return false;
    add_slot(snapshot, label, strlen(label), record);
    return true;
}

bool vb_snapshot_refresh(struct vb_snapshot *snapshot, const GPtrArray *labels,
                         struct vb_error *error)
{
    MDB_txn *txn = vb_store_begin(snapshot->store, false, error);
    if (!txn)
        return false;
    bool ok = true;
    for (unsigned i = 0; ok && i < labels->len; i++)
        ok = refresh_label(snapshot, txn, labels->pdata[i], error);
    mdb_txn_abort(txn);
    return ok;
}
