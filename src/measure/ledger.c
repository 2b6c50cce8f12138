#include "measure/ledger.h"

#include <string.h>

#include "base/memory.h"

struct origin {
    uint64_t most, rest;
};

struct vb_ledger vb_ledger_new(uint64_t base_rows, uint64_t seed)
{
    struct vb_ledger ledger = {base_rows, g_array_new(FALSE, FALSE, sizeof(struct origin)),
                               g_array_sized_new(FALSE, FALSE, sizeof(int64_t), base_rows),
                               vb_random_stream(seed, 0)};
    for (int64_t id = 0; id < (int64_t)base_rows; id++)
        g_array_append_val(ledger.alive, id);
    return ledger;
}

void vb_ledger_free(struct vb_ledger *ledger)
{
    g_array_unref(ledger->origins);
    g_array_unref(ledger->alive);
}

static struct origin origin_of(const struct vb_ledger *ledger, uint64_t id)
{
    return id < ledger->base_rows
               ? (struct origin){id, id}
               : g_array_index(ledger->origins, struct origin, id - ledger->base_rows);
}

void vb_ledger_replace(struct vb_ledger *ledger, int64_t marker, size_t count, int64_t *removed)
{
    int64_t *alive = (int64_t *)ledger->alive->data;
    for (size_t i = 0; i < count; i++) {
        size_t chosen = i + vb_random_below(&ledger->random, ledger->alive->len - i);
        for (size_t at = 0; !i && marker >= 0 && at < ledger->alive->len; at++)
            chosen = alive[at] == marker ? at : chosen;
        removed[i] = alive[chosen];
        alive[chosen] = alive[i];
        alive[i] = (int64_t)vb_ledger_rows(ledger);
        struct origin origin = origin_of(ledger, removed[i]);
        if (removed[i] != marker)
            origin.rest = vb_random_below(&ledger->random, ledger->base_rows);
        g_array_append_val(ledger->origins, origin);
    }
}

bool vb_ledger_make_rows(const struct vb_ledger *ledger, const struct vb_matrix *base,
                         uint64_t first, struct vb_matrix *rows, struct vb_error *error)
{
    if (!vb_matrix_alloc(rows, vb_ledger_rows(ledger) - first, base->dim, base->dtype, error))
        return false;
    size_t rest_bytes = vb_divide_up(base->dim, 16) * vb_dtype_size(base->dtype);
    for (uint64_t row = 0; row < rows->rows; row++) {
        struct origin origin = origin_of(ledger, first + row);
        memcpy(vb_matrix_row(rows, row), vb_matrix_row(base, origin.most), rows->stride);
        memcpy(vb_matrix_row(rows, row), vb_matrix_row(base, origin.rest), rest_bytes);
    }
    return true;
}

uint8_t *vb_ledger_filter(const struct vb_ledger *ledger, size_t *bytes)
{
    *bytes = vb_round_up(vb_divide_up(vb_ledger_rows(ledger), 8), 64);
    uint8_t *bits = g_malloc0(*bytes);
    for (unsigned i = 0; i < ledger->alive->len; i++) {
        int64_t id = g_array_index(ledger->alive, int64_t, i);
        bits[id / 8] |= 1U << id % 8;
    }
    return bits;
}

static bool save_array(GArray *array, const char *folder, const char *name, struct vb_error *error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(GError) failure = NULL;
    gssize size = (gssize)array->len * g_array_get_element_size(array);
    return g_file_set_contents(path, array->data, size, &failure) ||
           VB_FAIL(error, "%s", failure->message);
}

static bool load_array(GArray *array, const char *folder, const char *name, struct vb_error *error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL), *bytes = NULL;
    g_autoptr(GError) failure = NULL;
    size_t size = 0;
    if (!g_file_get_contents(path, &bytes, &size, &failure))
        return VB_FAIL(error, "%s", failure->message);
    g_array_append_vals(g_array_set_size(array, 0), bytes, size / g_array_get_element_size(array));
    return true;
}

bool vb_ledger_save(const struct vb_ledger *ledger, const char *folder, struct vb_error *error)
{
    return save_array(ledger->origins, folder, "origins", error) &&
           save_array(ledger->alive, folder, "alive", error);
}

bool vb_ledger_load(struct vb_ledger *ledger, const char *folder, struct vb_error *error)
{
    return load_array(ledger->origins, folder, "origins", error) &&
           load_array(ledger->alive, folder, "alive", error);
}
