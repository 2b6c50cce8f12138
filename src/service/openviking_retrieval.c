/* The `openviking-retrieval` engine: text in, resources out, on OpenViking's main server. That
 * server takes no vectors, so the base is put into its workspace before it starts. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/output.h"
#include "engines/python.h"
#include "engines/registry.h"
#include "results/record.h"
#include "service/openviking.h"

/* A row is the resource ROOT/BUCKET/ID, so a filter is a search of one folder. */
#define ROOT "viking://resources/vecbench"

struct retrieval {
    struct vb_engine_setup setup;
    json_t *spec;
    const char *python;
    struct vb_query_texts *texts;
    struct vb_daemon server;
    char *url;
    double request_timeout;
    atomic_bool answered, on_gpu;
};

struct client {
    struct retrieval *index;
    struct vb_http *http;
};

static const char *spec_text(const struct retrieval *index, const char *path)
{
    return json_string_value(vb_json_find(index->spec, path));
}

static bool save(const struct retrieval *index, const char *name, const void *bytes, size_t size,
                 struct vb_error *error)
{
    g_autofree char *path = g_build_filename(index->setup.folder, name, NULL);
    return vb_output_save(path, bytes, size, error);
}

/* OpenViking would cut a long vector short unasked, and find a dead endpoint only after the build.
 */
static bool try_endpoint(const struct retrieval *index, const struct vb_openviking_params *params,
                         struct vb_error *error)
{
    g_autoptr(vb_http) http =
        vb_http_open(params->embedding.url, g_getenv(VB_EMBEDDING_KEY), error);
    g_autofree float *vector = g_new(float, index->setup.dim);
    if (http && vb_embed(http, params->embedding.model,
                         vb_query_text(index->texts, index->setup.queries->data),
                         params->remote.request_timeout, vector, index->setup.dim, error))
        return true;
    vb_error_prefix(error, "embedding_url");
    return false;
}

static bool write_config(const struct retrieval *index, const struct vb_openviking_params *params,
                         struct vb_error *error)
{
    json_t *cuvs = json_copy(json_object_get(index->spec, "cuvs"));
    json_object_del(cuvs, "backend");
    const char *key = g_getenv(VB_EMBEDDING_KEY);
    json_t *vectors = json_pack(
        "{ss ss so*}", "backend", params->backend == VB_OPENVIKING_CUVS ? "cuvs" : "local",
        "distance_metric", spec_text(index, "metric"), "cuvs", json_is_object(cuvs) ? cuvs : NULL);
    json_t *model = json_pack("{ss so so so sI ss}", "provider", "openai", "api_base",
                              vb_json_text(params->embedding.url), "api_key",
                              vb_json_text(key && *key ? key : "none"), "model",
                              vb_json_text(params->embedding.model), "dimension",
                              (json_int_t)index->setup.dim, "encoding_format", "float");
    json_auto_t *config =
        json_pack("{s{ss so} s{so} s{ss}}", "storage", "workspace", ".", "vectordb", vectors,
                  "embedding", "dense", model, "log", "level", "ERROR");
    g_autofree char *dumped = json_dumps(config, 0);
    g_autoptr(GString) text = g_string_new(dumped);
    g_string_replace(text, "$", "\\u0024", 0); /* or it would be read as a variable */
    return save(index, "ov.conf", text->str, text->len, error);
}

static void destroy(void *handle)
{
    g_autofree struct retrieval *index = handle;
    vb_daemon_stop(&index->server);
    vb_query_texts_free(index->texts);
    json_decref(index->spec);
    g_free(index->url);
}

static void *create(const struct vb_engine_setup *setup, const struct vb_engine_params *params,
                    struct vb_error *error)
{
    const struct vb_openviking_params *values = params->values;
    if (!values->embedding.url || !values->embedding.model || !values->embedding.texts) {
        (void)VB_BAD_USAGE(error, "embedding_url, embedding_model and texts are all needed");
        return NULL;
    }
    struct retrieval *index = g_new(struct retrieval, 1);
    *index = (struct retrieval){.setup = *setup, .request_timeout = values->remote.request_timeout};
    if ((index->spec = vb_openviking_spec(setup, values, error)) &&
        (index->texts = vb_query_texts_load(values->embedding.texts, setup->queries, error)) &&
        (index->python = vb_openviking_python(values, error)) &&
        try_endpoint(index, values, error) && write_config(index, values, error))
        return index;
    destroy(index);
    return NULL;
}

static bool fill_workspace(const struct retrieval *index, const struct vb_matrix *base,
                           struct vb_error *error)
{
    const uint8_t *filter = index->setup.filter;
    if (!save(index, "rows", base->data, base->rows * base->stride, error) ||
        !save(index, "filter", filter, filter ? (base->rows + 7) / 8 : 0, error))
        return false;
    json_object_set_new(index->spec, "root", json_string(ROOT));
    g_autofree char *spec = json_dumps(index->spec, 0), *package = vb_python_folder(), *said = NULL;
    const char *others = g_getenv("PYTHONPATH");
    g_autofree char *path = g_strjoin(":", package, others, NULL);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "PYTHONPATH", path, TRUE);
    const char *command[] = {index->python, "-m", "vecbench.adapters.openviking_workspace", spec,
                             NULL};
    int status = 0;
    g_autoptr(GError) failure = NULL;
    if (!g_spawn_sync(index->setup.folder, (char **)command, environment,
                      G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL, &said, &status, &failure))
        return VB_FAIL(error, "%s", failure->message);
    const char *last_line = strrchr(g_strchomp(said), '\n');
    return status == 0 ||
           VB_FAIL(error, "cannot store the rows: %s", last_line ? last_line + 1 : said);
}

/* Releases `body`. */
static json_t *post(const struct retrieval *index, struct vb_http *http, const char *path,
                    json_t *body, double timeout, struct vb_error *error)
{
    json_auto_t *reply = vb_http_call(http, path, body, timeout, error);
    if (g_strcmp0(json_string_value(json_object_get(reply, "status")), "ok") == 0)
        return json_incref(reply);
    const char *message = json_string_value(vb_json_find(reply, "error.message"));
    g_autofree char *words = vb_http_quote(message ? message : "no status");
    if (reply)
        vb_error_set(error, VB_ERROR_REJECTED, "%s: %.800s", path, words);
    else if (error->kind == VB_ERROR_FAILED)
        vb_daemon_has_died(&index->server, error);
    return NULL;
}

/* A new server embeds descriptions of its own folders, which must be over before any timing. */
static bool start(void *handle, struct vb_error *error)
{
    struct retrieval *index = handle;
    const char *command[] = {index->python,
                             "-m",
                             "openviking_cli.server_bootstrap",
                             "--config=ov.conf",
                             "--host=127.0.0.1",
                             "--port={port}",
                             NULL};
    const char *direct = g_getenv("no_proxy") ? g_getenv("no_proxy") : g_getenv("NO_PROXY");
    g_autofree char *no_proxy = g_strjoin(",", "no_proxy=127.0.0.1,localhost", direct, NULL);
    struct vb_daemon_spec spec = {.command = command,
                                  .environment = (const char *[]){no_proxy, NULL},
                                  .folder = index->setup.folder};
    if (!vb_daemon_start(&index->server, &spec, error))
        return false;
    index->url = g_strdup_printf("http://127.0.0.1:%d", index->server.port);
    g_autoptr(vb_http) http = vb_http_open(index->url, NULL, error);
    json_auto_t *idle =
        http ? post(index, http, "/api/v1/system/wait", json_object(), 0, error) : NULL;
    return idle != NULL;
}

static bool build(void *index, const struct vb_matrix *base, struct vb_error *error)
{
    return fill_workspace(index, base, error) && start(index, error);
}

static void *open_client(void *handle, struct vb_error *error)
{
    struct retrieval *index = handle;
    struct client client = {index, vb_http_open(index->url, NULL, error)};
    return client.http ? g_memdup2(&client, sizeof client) : NULL;
}

static void close_client(void *handle)
{
    g_autofree struct client *client = handle;
    vb_http_close(client->http);
}

static bool read_hits(const json_t *hits, size_t k, int64_t *ids, struct vb_error *error)
{
    bool ok = json_is_array(hits);
    memset(ids, 0xff, k * sizeof *ids); /* -1 */
    for (size_t i = 0; ok && i < MIN(k, json_array_size(hits)); i++) {
        const char *uri = json_string_value(json_object_get(json_array_get(hits, i), "uri"));
        ok = uri && g_str_has_prefix(uri, ROOT "/") &&
             g_ascii_string_to_signed(strrchr(uri, '/') + 1, 10, 0, INT64_MAX, ids + i, NULL);
    }
    if (!ok)
        vb_error_set(error, VB_ERROR_REJECTED, "the reply is no list of resources under " ROOT);
    return ok;
}

static uint64_t nanoseconds(const json_t *summary, const char *path)
{
    return (uint64_t)(MAX(json_number_value(vb_json_find(summary, path)), 0) * 1e6);
}

static bool find(struct client *client, const struct vb_search *search, uint64_t row,
                 struct vb_error *error)
{
    struct retrieval *index = client->index;
    /* The usual threshold of 0 would drop true neighbours: an l2 score is 1 less the distance. */
    json_t *request =
        json_pack("{ss ss sI sf sb}", "query",
                  vb_query_text(index->texts, vb_matrix_row(search->queries, row)), "target_uri",
                  search->filter ? ROOT "/0" : ROOT, "limit", (json_int_t)search->k,
                  "score_threshold", -G_MAXDOUBLE, "telemetry", true);
    /* The first search may have to build the GPU's index. */
    double timeout = index->answered ? index->request_timeout : 0;
    json_auto_t *reply = post(index, client->http, "/api/v1/search/find", request, timeout, error);
    if (!reply || !read_hits(vb_json_find(reply, "result.resources"), search->k,
                             search->ids + row * search->k, error))
        return false;
    const json_t *summary = vb_json_find(reply, "telemetry.summary");
    index->on_gpu = vb_json_find(summary, "vector.cuvs.routes.cuvs") != NULL;
    index->answered = true;
    if (search->parts) {
        search->parts->server_ns += nanoseconds(summary, "duration_ms");
        search->parts->embedding_ns += nanoseconds(summary, "search.embed_query.duration_ms");
        search->parts->index_ns += nanoseconds(summary, "search.vector_retrieval.duration_ms");
    }
    return true;
}

static bool search(void *client, const struct vb_search *call, struct vb_error *error)
{
    for (uint64_t row = 0; row < call->queries->rows; row++)
        if (!find(client, call, row, error))
            return false;
    return true;
}

static void describe(void *handle, struct vb_index_facts *facts)
{
    const struct retrieval *index = handle;
    vb_openviking_describe_native(index->python, spec_text(index, "quant"), facts);
    facts->server = index->server.pid;
    facts->exact = false; /* the endpoint's vectors need not be the query file's to the last bit */
    if (index->on_gpu) {
        facts->backend = spec_text(index, "cuvs.algorithm");
        facts->scanned = spec_text(index, "cuvs.dtype");
        facts->device = "cuda";
        facts->instructions = NULL;
    }
}

const struct vb_engine vb_engine_openviking_retrieval = {
    .abi = VB_ENGINE_ABI,
    .flags = VB_ENGINE_FILTERS,
    .name = "openviking-retrieval",
    .summary = "OpenViking's main server, asked by text",
    .metrics = VB_OPENVIKING_METRICS,
    .dtypes = 1 << VB_FLOAT32,
    .options = vb_openviking_retrieval_options,
    .params_size = sizeof(struct vb_openviking_params),
    .create = create,
    .build = build,
    .reopen = start,
    .open_client = open_client,
    .close_client = close_client,
    .search = search,
    .describe = describe,
    .destroy = destroy,
    .layers = {[VB_LAYER_SERVICE] = &vb_engine_openviking_retrieval},
};
