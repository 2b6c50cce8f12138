/* The engines that scan every row: `flat`, which is exact, and `flat-int8`, which is not. */
#include <glib.h>

#include "exact/search.h"
#include "vecbench/engine.h"

struct flat_params {
    bool screen;
};

struct flat {
    struct vb_engine_setup setup;
    enum vb_exact_mode mode;
    struct vb_exact_index index;
};

static struct flat *create(const struct vb_engine_setup *setup, enum vb_exact_mode mode)
{
    struct flat *flat = g_new(struct flat, 1);
    *flat = (struct flat){.setup = *setup, .mode = mode};
    return flat;
}

static void *create_exact(const struct vb_engine_setup *setup,
                          const struct vb_engine_params *params, struct vb_error *error)
{
    (void)error;
    const struct flat_params *values = params->values;
    return create(setup, values->screen ? VB_EXACT_CODES : VB_EXACT_FLOATS);
}

static void *create_int8(const struct vb_engine_setup *setup, const struct vb_engine_params *params,
                         struct vb_error *error)
{
    (void)params, (void)error;
    return create(setup, VB_SCALED_INT8);
}

static bool build(void *index, const struct vb_matrix *base, struct vb_error *error)
{
    struct flat *flat = index;
    return vb_exact_build(&flat->index, base, 0, flat->setup.metric, flat->mode,
                          flat->setup.build_threads, error);
}

static void *open_client(void *index, struct vb_error *error)
{
    (void)error;
    struct flat *flat = index;
    return vb_searcher_new(&flat->index, flat->setup.engine_threads);
}

static void close_client(void *client)
{
    vb_searcher_free(client);
}

static void keep_ids(void *context, uint64_t query, struct vb_scored *nearest)
{
    const struct vb_search *search = context;
    for (size_t i = 0; i < search->k; i++)
        search->ids[query * search->k + i] = nearest[i].id;
}

static bool search(void *client, const struct vb_search *call, struct vb_error *error)
{
    const struct vb_exact_request request = {call->queries, call->k, call->filter, keep_ids,
                                             .context = (void *)call};
    return vb_searcher_run(client, &request, error);
}

static void describe(void *handle, struct vb_index_facts *facts)
{
    const struct vb_exact_index *index = &((struct flat *)handle)->index;
    const struct vb_matrix *base = &index->base;
    facts->exact = index->mode != VB_SCALED_INT8;
    /* Exact search scores its survivors from the rows themselves. */
    facts->bytes = vb_exact_bytes(index) + (facts->exact ? base->rows * base->stride : 0);
    facts->scanned = vb_dtype_name(
        index->mode == VB_EXACT_FLOATS || index->metric == VB_HAMMING ? base->dtype : VB_INT8);
    facts->version = VB_VERSION;
    facts->instructions = vb_isa_name(vb_isa());
}

static void destroy(void *index)
{
    vb_exact_free(&((struct flat *)index)->index);
    g_free(index);
}

/* A byte of code for each value, and a few terms for each row. */
static uint64_t estimate_int8(const struct vb_engine_setup *setup,
                              const struct vb_engine_params *params, uint64_t rows)
{
    (void)params;
    return rows * (setup->dim + 20);
}

static uint64_t estimate_exact(const struct vb_engine_setup *setup,
                               const struct vb_engine_params *params, uint64_t rows)
{
    const struct flat_params *values = params->values;
    return values->screen ? estimate_int8(setup, params, rows) : rows * sizeof(float);
}

static const struct vb_option flat_options[] = {
    {.name = "screen",
     .type = VB_OPTION_SWITCH,
     .offset = offsetof(struct flat_params, screen),
     .fallback = "on",
     .help = "screen rows on int8 codes; off scans the stored values in float32"},
    {0},
};

const struct vb_engine vb_engine_flat = {
    .abi = VB_ENGINE_ABI,
    .flags = VB_ENGINE_FILTERS,
    .name = "flat",
    .summary = "exact search, by the same code as truth",
    .metrics = 1 << VB_L2 | 1 << VB_IP | 1 << VB_COSINE | 1 << VB_L1 | 1 << VB_HAMMING,
    .dtypes = ~0U,
    .options = flat_options,
    .params_size = sizeof(struct flat_params),
    .create = create_exact,
    .estimate = estimate_exact,
    .build = build,
    .open_client = open_client,
    .close_client = close_client,
    .search = search,
    .describe = describe,
    .destroy = destroy,
};

const struct vb_engine vb_engine_flat_int8 = {
    .abi = VB_ENGINE_ABI,
    .flags = VB_ENGINE_FILTERS,
    .name = "flat-int8",
    .summary = "a scan of int8 codes with one scale per vector, and no re-scoring",
    .metrics = 1 << VB_L2 | 1 << VB_IP | 1 << VB_COSINE,
    .dtypes = ~0U,
    .create = create_int8,
    .estimate = estimate_int8,
    .build = build,
    .open_client = open_client,
    .close_client = close_client,
    .search = search,
    .describe = describe,
    .destroy = destroy,
};
