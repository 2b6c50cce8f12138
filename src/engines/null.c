/* An engine that does no work, so that timing it times the harness. */
#include <glib.h>

#include "engines/registry.h"

static void *create(const struct vb_engine_setup *setup, const struct vb_engine_params *params,
                    struct vb_error *error)
{
    (void)setup, (void)params, (void)error;
    return g_new0(uint64_t, 1);
}

static bool build(void *index, const struct vb_matrix *base, struct vb_error *error)
{
    (void)error;
    *(uint64_t *)index = base->rows;
    return true;
}

/* The first k rows, whatever the query. */
static bool search(void *index, const struct vb_search *call, struct vb_error *error)
{
    (void)error;
    int64_t rows = *(const int64_t *)index, k = (int64_t)call->k, *ids = call->ids;
    for (uint64_t left = call->queries->rows; left; left--, ids += k)
        for (int64_t i = 0; i < k; i++)
            ids[i] = i < rows ? i : -1;
    return true;
}

static uint64_t estimate(const struct vb_engine_setup *setup, const struct vb_engine_params *params,
                         uint64_t rows)
{
    (void)setup, (void)params, (void)rows;
    return 0;
}

static void describe(void *index, struct vb_index_facts *facts)
{
    (void)index;
    facts->version = VB_VERSION;
}

const struct vb_engine vb_engine_null = {
    .abi = VB_ENGINE_ABI,
    .name = "null",
    .summary = "answers at once with fixed ids, to measure the harness alone",
    .metrics = ~0U,
    .dtypes = ~0U,
    .create = create,
    .build = build,
    .search = search,
    .describe = describe,
    .destroy = g_free,
    .estimate = estimate,
};
