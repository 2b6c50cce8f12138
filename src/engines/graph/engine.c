/* The graph as an engine, under CAGRA's parameter names. */
#include <glib.h>
#include <inttypes.h>
#include <omp.h>

#include "engines/graph/search.h"
#include "vecbench/engine.h"

enum {
    MAX_ITOPK = 1 << 16
};

struct params {
    uint64_t graph_degree, intermediate_graph_degree, itopk_size;
    enum vb_precision codes;
};

struct index {
    struct vb_graph_settings settings;
    unsigned engine_threads;
    size_t width;
    struct vb_graph graph;
};

struct client {
    const struct index *index;
    struct vb_graph_searcher searchers[];
};

static const char *const precision_names[] = {"auto", "int4", "int8", "stored", NULL};

static const struct vb_option options[] = {
    {.name = "graph_degree",
     .type = VB_OPTION_COUNT,
     .offset = offsetof(struct params, graph_degree),
     .min = 4,
     .max = VB_GRAPH_MAX_DEGREE,
     .fallback = "32",
     .help = "edges from each node"},
    {.name = "intermediate_graph_degree",
     .type = VB_OPTION_COUNT,
     .offset = offsetof(struct params, intermediate_graph_degree),
     .min = 4,
     .max = VB_GRAPH_MAX_WIDTH,
     .help = "near nodes among which those edges are chosen (default: 2 x graph_degree)"},
    {.name = "codes",
     .type = VB_OPTION_CHOICE,
     .offset = offsetof(struct params, codes),
     .choices = precision_names,
     .fallback = "auto",
     .help = "what a walk reads; auto takes the smallest that ranks this data well"},
    {.name = "itopk_size",
     .type = VB_OPTION_COUNT,
     .flags = VB_OPTION_SEARCH_TIME,
     .offset = offsetof(struct params, itopk_size),
     .min = 1,
     .max = MAX_ITOPK,
     .fallback = "64",
     .help = "candidates kept while searching; raised to k if below it"},
    {0},
};

static void *create(const struct vb_engine_setup *setup, const struct vb_engine_params *params,
                    struct vb_error *error)
{
    const struct params *values = params->values;
    uint64_t build_width = values->intermediate_graph_degree ? values->intermediate_graph_degree
                                                             : 2 * values->graph_degree;
    if (build_width < values->graph_degree) {
        vb_error_set(error, VB_ERROR_USAGE,
                     "intermediate_graph_degree (%" PRIu64 ") is below graph_degree (%" PRIu64 ")",
                     build_width, values->graph_degree);
        return NULL;
    }
    struct index *index = g_new0(struct index, 1);
    index->settings =
        (struct vb_graph_settings){setup->metric, values->codes,        values->graph_degree,
                                   build_width,   setup->build_threads, setup->seed};
    index->engine_threads = setup->engine_threads;
    index->width = values->itopk_size;
    return index;
}

static bool build(void *handle, const struct vb_matrix *base, struct vb_error *error)
{
    struct index *index = handle;
    return vb_graph_build(&index->graph, &index->settings, base, error);
}

static bool tune(void *handle, const struct vb_engine_params *params, struct vb_error *error)
{
    (void)error;
    ((struct index *)handle)->width = ((const struct params *)params->values)->itopk_size;
    return true;
}

static void *open_client(void *handle, struct vb_error *error)
{
    (void)error;
    const struct index *index = handle;
    struct client *client =
        g_aligned_alloc(1, sizeof *client + index->engine_threads * sizeof *client->searchers,
                        _Alignof(struct client));
    client->index = index;
    for (unsigned i = 0; i < index->engine_threads; i++)
        vb_graph_searcher_init(&client->searchers[i], &index->graph);
    return client;
}

static void close_client(void *handle)
{
    struct client *client = handle;
    for (unsigned i = 0; i < client->index->engine_threads; i++)
        vb_graph_searcher_free(&client->searchers[i]);
    g_aligned_free(client);
}

static bool search(void *handle, const struct vb_search *call, struct vb_error *error)
{
    struct client *client = handle;
    const struct index *index = client->index;
    const struct vb_matrix *queries = call->queries;
    if (!vb_check_comparable(&index->graph.rows, queries, index->settings.metric, error))
        return false;
    const struct vb_graph_request request =
        vb_graph_request(&index->graph, call->k, index->width, call->filter);
    bool ok = true;
    if (index->engine_threads == 1 || queries->rows == 1) {
        for (uint64_t q = 0; ok && q < queries->rows; q++)
            ok = vb_graph_search(client->searchers, &request, queries, q, call->ids + q * call->k,
                                 error);
        return ok;
    }
#pragma omp parallel for schedule(dynamic, vb_graph_chunk(queries->rows, index->engine_threads)) \
    num_threads(index->engine_threads)
    for (uint64_t q = 0; q < queries->rows; q++) {
        struct vb_error failure;
        if (!vb_graph_search(&client->searchers[omp_get_thread_num()], &request, queries, q,
                             call->ids + q * call->k, &failure)) {
#pragma omp critical
            ok = false, *error = failure;
        }
    }
    return ok;
}

static bool insert(void *index, const struct vb_matrix *rows, struct vb_error *error)
{
    return vb_graph_insert(&((struct index *)index)->graph, rows, error);
}

static bool remove_rows(void *index, const int64_t *ids, size_t count, struct vb_error *error)
{
    return vb_graph_remove(&((struct index *)index)->graph, ids, count, error);
}

static bool save(void *index, const char *path, struct vb_error *error)
{
    return vb_graph_save(&((struct index *)index)->graph, path, error);
}

static bool load(void *handle, const char *path, const struct vb_matrix *base,
                 struct vb_error *error)
{
    struct index *index = handle;
    return vb_graph_load(&index->graph, &index->settings, path, base, error);
}

static void describe(void *index, struct vb_index_facts *facts)
{
    const struct vb_graph *graph = &((struct index *)index)->graph;
    facts->bytes = vb_graph_bytes(graph);
    facts->scanned = graph->codes.rows ? precision_names[graph->codes.precision]
                                       : vb_dtype_name(graph->rows.dtype);
    facts->version = VB_VERSION;
    facts->instructions = vb_isa_name(vb_isa());
    facts->effort = "itopk_size";
    facts->effort_max = MAX_ITOPK;
}

/* Byte codes and the edges, with the lists that a build keeps for a while. */
static uint64_t estimate(const struct vb_engine_setup *setup, const struct vb_engine_params *params,
                         uint64_t rows)
{
    const struct params *values = params->values;
    return rows * (setup->dim + 64 + values->graph_degree * sizeof(uint32_t) * 33 / 32 + 24);
}

static void destroy(void *index)
{
    vb_graph_free(&((struct index *)index)->graph);
    g_free(index);
}

const struct vb_engine vb_engine_graph = {
    .abi = VB_ENGINE_ABI,
    .flags = VB_ENGINE_FILTERS,
    .name = "graph",
    .summary = "a fixed-degree graph, walked on compact codes and re-scored exactly",
    .metrics = 1 << VB_L2 | 1 << VB_IP | 1 << VB_COSINE,
    .dtypes = 1 << VB_FLOAT32 | 1 << VB_FLOAT16 | 1 << VB_UINT8 | 1 << VB_INT8,
    .options = options,
    .params_size = sizeof(struct params),
    .create = create,
    .build = build,
    .tune = tune,
    .open_client = open_client,
    .close_client = close_client,
    .search = search,
    .save = save,
    .load = load,
    .describe = describe,
    .destroy = destroy,
    .estimate = estimate,
    .insert = insert,
    .remove = remove_rows,
};
