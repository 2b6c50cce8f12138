#include "service/stack.h"

#include <stdalign.h>

#include "base/memory.h"
#include "collection/engine.h"
#include "service/reference.h"

const char *const vb_layer_names[] = {"index", "collection", "service", NULL};
static const char *const write_policies[] = {"lazy", "delta", NULL};
static const char *const concurrency_policies[] = {"lock", "parallel", "batch", NULL};

/* clang-format off */
static const struct vb_option policy_options[] = {
    {.name = "write_policy", .type = VB_OPTION_CHOICE, .offset = offsetof(struct vb_policy, writes),
     .choices = write_policies, .fallback = "delta",
     .help = "rebuild at the next query, or search the changes beside the index"},
    {.name = "concurrency", .type = VB_OPTION_CHOICE,
     .offset = offsetof(struct vb_policy, concurrency), .choices = concurrency_policies,
     .fallback = "parallel", .help = "searches take turns, overlap, or are gathered into batches"},
    {.name = "merge_share", .type = VB_OPTION_REAL, .max = 1000, .fallback = "0.02",
     .offset = offsetof(struct vb_policy, merge_share),
     .help = "under delta, the share of changed rows at which a merge begins"},
    {0},
};
/* clang-format on */

static void add_rows(GArray *table, const struct vb_option *rows, size_t offset)
{
    for (; rows && rows->name; rows++) {
        struct vb_option row = *rows;
        row.offset += offset;
        g_array_append_val(table, row);
    }
}

/* The collection keeps a copy of the rows, and a label and cells for each. */
static uint64_t estimate(const struct vb_engine_setup *setup, const struct vb_engine_params *params,
                         uint64_t rows)
{
    const uint64_t record_bytes = 100;
    return vb_stacked(params->source)->inner->estimate(setup, params, rows) +
           rows * (setup->dim * sizeof(float) + record_bytes);
}

static struct vb_stacked_engine *stack_up(const struct vb_engine *inner,
                                          const struct vb_engine *callbacks)
{
    size_t policy_offset = vb_round_up(inner->params_size, alignof(max_align_t));
    size_t own_offset = policy_offset + sizeof(struct vb_policy);
    GArray *table = g_array_new(TRUE, TRUE, sizeof(struct vb_option));
    add_rows(table, inner->options, 0);
    add_rows(table, policy_options, policy_offset);
    add_rows(table, callbacks->options, own_offset);

    struct vb_stacked_engine *stacked = g_new(struct vb_stacked_engine, 1);
    *stacked = (struct vb_stacked_engine){*callbacks, inner, policy_offset};
    struct vb_engine *engine = &stacked->engine;
    engine->abi = VB_ENGINE_ABI;
    engine->flags = inner->flags;
    engine->name = inner->name;
    engine->summary = inner->summary;
    engine->metrics = inner->metrics & (1 << VB_L2 | 1 << VB_IP | 1 << VB_COSINE);
    engine->dtypes = 1 << VB_FLOAT32;
    engine->options = (const struct vb_option *)g_array_free(table, FALSE);
    engine->params_size = own_offset + callbacks->params_size;
    engine->estimate = inner->estimate ? estimate : NULL;
    engine->host = inner->host;
    return stacked;
}

static const struct vb_engine *callbacks_of(enum vb_layer layer)
{
#if VB_HAVE_LMDB
    if (layer == VB_LAYER_COLLECTION)
        return &vb_collection_callbacks;
#endif
    return layer == VB_LAYER_SERVICE ? &vb_reference_callbacks : NULL;
}

bool vb_engine_has_own_layers(const struct vb_engine *engine)
{
    return engine->layers[VB_LAYER_INDEX] || engine->layers[VB_LAYER_COLLECTION] ||
           engine->layers[VB_LAYER_SERVICE];
}

static const struct vb_engine *own_layer(const struct vb_engine *engine, enum vb_layer layer,
                                         struct vb_error *error)
{
    if (engine->layers[layer])
        return engine->layers[layer];
    int offered = 0;
    while (!engine->layers[offered])
        offered++;
    (void)VB_UNSUPPORTED(error, "%s has no %s layer; it has the layer '%s'", engine->name,
                         vb_layer_names[layer], vb_layer_names[offered]);
    return NULL;
}

const struct vb_engine *vb_engine_at_layer(const struct vb_engine *engine, enum vb_layer layer,
                                           struct vb_error *error)
{
    static GHashTable *made[VB_LAYER_COUNT];
    if (vb_engine_has_own_layers(engine))
        return own_layer(engine, layer, error);
    if (layer == VB_LAYER_INDEX)
        return engine;
    if (!callbacks_of(layer)) {
        (void)VB_UNSUPPORTED(error, "this build has no LMDB; install liblmdb-dev and build again");
        return NULL;
    }
    if (layer == VB_LAYER_SERVICE && engine->host) {
        (void)VB_UNSUPPORTED(error, "%s runs only in a process of its own, so not in a server",
                             engine->name);
        return NULL;
    }
    if (!made[layer])
        made[layer] = g_hash_table_new(NULL, NULL);
    if (!g_hash_table_contains(made[layer], engine))
        g_hash_table_insert(made[layer], (void *)engine, stack_up(engine, callbacks_of(layer)));
    return g_hash_table_lookup(made[layer], engine);
}
