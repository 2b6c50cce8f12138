#include "collection/engine.h"

#include "collection/collection.h"

enum {
    ID,
    BUCKET,
    FIELD_COUNT
};

/* LMDB limits the pages that one transaction may touch. */
static const size_t bytes_a_write = 64 << 20;

struct stored {
    struct vb_engine_setup setup;
    struct vb_settings settings;
    struct vb_collection *collection;
    uint64_t rows; /* ever stored */
};

struct client {
    struct vb_collection *collection;
    struct vb_finder *finder;
};

static void destroy(void *index)
{
    struct stored *stored = index;
    vb_collection_close(stored->collection);
    vb_settings_free(&stored->settings);
    g_free(stored);
}

static void *create(const struct vb_engine_setup *setup, const struct vb_engine_params *params,
                    struct vb_error *error)
{
    struct stored *stored = g_new(struct stored, 1);
    *stored = (struct stored){.setup = *setup};
    if (vb_settings_copy(&stored->settings, params->source, error))
        return stored;
    destroy(stored);
    return NULL;
}

static bool insert(void *index, const struct vb_matrix *rows, struct vb_error *error)
{
    struct stored *stored = index;
    uint64_t step = MIN(bytes_a_write / rows->stride + 1, rows->rows);
    g_autofree struct vb_cell *cells = g_new(struct vb_cell, step * FIELD_COUNT);
    for (uint64_t first = 0; first < rows->rows; first += step) {
        struct vb_matrix part = vb_matrix_slice(rows, first, MIN(step, rows->rows - first));
        for (uint64_t i = 0; i < part.rows; i++, stored->rows++) {
            struct vb_cell *record = cells + i * FIELD_COUNT;
            record[ID] = (struct vb_cell){.is_set = true, .whole = (int64_t)stored->rows + 1};
            record[BUCKET] = (struct vb_cell){.is_set = true,
                                              .whole = vb_row_bucket(&stored->setup, stored->rows)};
        }
        if (!vb_collection_upsert(stored->collection, &part, cells, error))
            return false;
    }
    return true;
}

static bool remove_rows(void *index, const int64_t *ids, size_t count, struct vb_error *error)
{
    const struct stored *stored = index;
    g_autofree struct vb_cell *keys = g_new(struct vb_cell, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = (struct vb_cell){.is_set = true, .whole = ids[i] + 1};
    return vb_collection_delete(stored->collection, keys, count, error);
}

static bool open_collection(struct stored *stored, json_t *fields, struct vb_error *error)
{
    stored->collection =
        vb_collection_open(stored->setup.folder, fields, &stored->settings, &stored->setup, error);
    return stored->collection != NULL;
}

static bool build(void *index, const struct vb_matrix *base, struct vb_error *error)
{
    struct stored *stored = index;
    g_autofree char *text = g_strdup_printf(VB_ROW_FIELDS, base->dim);
    json_auto_t *fields = json_loads(text, 0, NULL);
    return open_collection(stored, fields, error) && insert(stored, base, error) &&
           vb_collection_add_index(stored->collection, "rows", stored->setup.metric, error) &&
           vb_collection_prepare(stored->collection, error);
}

static bool reopen(void *index, struct vb_error *error)
{
    return open_collection(index, NULL, error);
}

static bool tune(void *index, const struct vb_engine_params *params, struct vb_error *error)
{
    const struct stored *stored = index;
    return vb_collection_tune(stored->collection, params->source, error);
}

static void *open_client(void *index, struct vb_error *error)
{
    (void)error;
    struct client *client = g_new(struct client, 1);
    *client = (struct client){((struct stored *)index)->collection, vb_finder_new()};
    return client;
}

static void close_client(void *client)
{
    vb_finder_free(((struct client *)client)->finder);
    g_free(client);
}

/* Ids come from the records, so a lookup that goes wrong shows in the recall. */
static void keep_ids(void *context, uint64_t query, const struct vb_hit *hits, size_t count)
{
    const struct vb_search *search = context;
    for (size_t i = 0; i < search->k; i++)
        search->ids[query * search->k + i] = i < count ? hits[i].cells[ID].whole - 1 : -1;
}

static bool search(void *handle, const struct vb_search *call, struct vb_error *error)
{
    struct client *client = handle;
    struct vb_lookup lookup = {.vectors = *call->queries,
                               .k = call->k,
                               .filter = call->filter ? VB_ROW_FILTER : NULL,
                               .deliver = keep_ids,
                               .context = (void *)call};
    bool ok = vb_collection_search(client->collection, client->finder, &lookup, error);
    if (call->parts)
        call->parts->index_ns += lookup.index_ns;
    return ok;
}

static void describe(void *index, struct vb_index_facts *facts)
{
    *facts = vb_collection_describe(((struct stored *)index)->collection);
}

const struct vb_engine vb_collection_callbacks = {
    .create = create,
    .build = build,
    .reopen = reopen,
    .tune = tune,
    .open_client = open_client,
    .close_client = close_client,
    .search = search,
    .insert = insert,
    .remove = remove_rows,
    .describe = describe,
    .destroy = destroy,
};
