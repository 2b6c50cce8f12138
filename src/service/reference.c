#include "service/reference.h"

#include "base/clock.h"
#include "base/options.h"
#include "collection/policy.h"
#include "engines/facts.h"
#include "engines/registry.h"
#include "service/embedder.h"
#include "service/remote.h"
#include "service/server.h"

struct params {
    struct vb_remote_params remote;
    struct vb_embedding_params embedding;
};

/* clang-format off */
static const struct vb_option options[] = {
    VB_REMOTE_OPTIONS(offsetof(struct params, remote)),
    VB_EMBEDDING_OPTIONS(offsetof(struct params, embedding)),
    {0},
};
/* clang-format on */

struct extension {
    struct vb_query_texts *texts; /* NULL unless queries are embedded */
    char *embedding_url, *embedding_model;
    struct vb_index_facts facts;
};

struct client {
    const struct vb_remote *remote;
    void *searcher;
    struct vb_http *embedder;
    float vector[];
};

static const struct params *params_of(const struct vb_settings *settings)
{
    return (const void *)(vb_policy_of(settings) + 1);
}

static void add_flag(GPtrArray *words, const char *flag, const char *name, const char *value)
{
    g_ptr_array_add(words, g_strdup(flag));
    g_ptr_array_add(words, name ? g_strconcat(name, "=", value, NULL) : g_strdup(value));
}

static void add_count(GPtrArray *words, const char *flag, uint64_t count)
{
    g_ptr_array_add(words, g_strdup_printf("%s=%" G_GUINT64_FORMAT, flag, count));
}

static GPtrArray *server_command(const struct vb_engine_setup *setup,
                                 const struct vb_settings *settings)
{
    const struct vb_engine *inner = vb_stacked(settings)->inner;
    g_autofree char *program = vb_engine_file(&vb_engine_null), *code = vb_engine_file(inner);
    g_autofree char *plugin = g_strconcat(code, ":", inner->name, NULL);
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    add_flag(words, program, NULL, "serve");
    add_flag(words, "--engine", NULL, g_str_equal(program, code) ? inner->name : plugin);
    add_flag(words, "--port", NULL, "{port}");
    add_flag(words, "--data", NULL, setup->folder);
    add_count(words, "--build-threads", setup->build_threads);
    add_count(words, "--engine-threads", setup->engine_threads);
    add_count(words, "--seed", setup->seed);
    for (unsigned i = 0; i < settings->given->len; i++) {
        const struct vb_setting *given = &g_array_index(settings->given, struct vb_setting, i);
        if (!given->search_time && !vb_option_find(options, given->name))
            add_flag(words, "--set", given->name, given->value);
    }
    g_ptr_array_add(words, NULL);
    return words;
}

/* The record names an engine and its parameters, so a server of the user's must be running those.
 */
static bool check_server(const struct vb_remote *remote, const struct vb_settings *settings,
                         struct vb_error *error)
{
    json_auto_t *reply = vb_remote_call(remote, "/vecbench/engine", NULL, error);
    if (!reply)
        return false;
    json_t *theirs = json_object_get(reply, "data");
    json_auto_t *build = json_copy(settings->build);
    for (const struct vb_option *row = options; row->name; row++)
        json_object_del(build, row->name);
    json_auto_t *ours = json_pack("{ss sO si}", "engine", settings->engine->name, "params", build,
                                  "engine_threads", remote->setup.engine_threads);
    g_autofree char *told = json_dumps(theirs, 0), *asked = json_dumps(ours, 0);
    return json_equal(ours, theirs) ||
           VB_BAD_USAGE(error, "%s runs %.800s, but the case is %.800s", remote->url,
                        told ? told : "something else", asked);
}

static void destroy(void *index)
{
    struct extension *own = ((struct vb_remote *)index)->extension;
    vb_query_texts_free(own->texts);
    g_free(own->embedding_url);
    g_free(own->embedding_model);
    g_free(own);
    vb_remote_destroy(index);
}

static bool prepare_embedding(struct vb_remote *remote, const struct vb_embedding_params *params,
                              struct vb_error *error)
{
    struct extension *own = remote->extension;
    if (!params->url && !params->model && !params->texts)
        return true;
    if (!params->url || !params->model || !params->texts)
        return VB_BAD_USAGE(error, "full retrieval needs embedding_url, embedding_model and texts");
    g_autoptr(vb_http) checked = vb_http_open(params->url, NULL, error);
    own->embedding_url = g_strdup(params->url);
    own->embedding_model = g_strdup(params->model);
    own->texts = checked ? vb_query_texts_load(params->texts, remote->setup.queries, error) : NULL;
    return own->texts != NULL;
}

static void *create(const struct vb_engine_setup *setup, const struct vb_engine_params *given,
                    struct vb_error *error)
{
    const struct params *params = params_of(given->source);
    if (!params->remote.url && !(VB_HAVE_LMDB && VB_HAVE_MICROHTTPD)) {
        (void)VB_UNSUPPORTED(error, VB_NO_SERVER);
        return NULL;
    }
    g_autoptr(GPtrArray) command = server_command(setup, given->source);
    struct vb_remote_spec spec = {
        .params = params->remote,
        .server = {.command = (const char *const *)command->pdata,
                   .environment = (const char *[]){"VECBENCH_TOKEN=", 0}}};
    struct vb_remote *remote = vb_remote_create(setup, &spec, error);
    if (!remote)
        return NULL;
    remote->extension = g_new0(struct extension, 1);
    if (prepare_embedding(remote, &params->embedding, error) &&
        (!params->remote.url || check_server(remote, given->source, error)))
        return remote;
    destroy(remote);
    return NULL;
}

static bool tune(void *index, const struct vb_engine_params *params, struct vb_error *error)
{
    struct vb_remote *remote = index;
    struct extension *own = remote->extension;
    json_t *body = json_pack("{ss sO}", "collection_name", remote->collection, "search",
                             params->source->search);
    json_auto_t *reply = vb_remote_call(remote, "/vecbench/tune", body, error);
    own->facts = vb_facts_from_json(json_object_get(reply, "data"));
    return reply != NULL;
}

/* A query that was embedded afresh may differ a little from the one that truth was found for. */
static void describe(void *index, struct vb_index_facts *facts)
{
    const struct extension *own = ((struct vb_remote *)index)->extension;
    *facts = own->facts;
    facts->exact = facts->exact && !own->texts;
    vb_remote_describe(index, facts);
}

static void close_client(void *handle)
{
    struct client *client = handle;
    vb_http_close(client->embedder);
    g_clear_pointer(&client->searcher, vb_remote_close_client);
    g_free(client);
}

static void *open_client(void *index, struct vb_error *error)
{
    const struct vb_remote *remote = index;
    const struct extension *own = remote->extension;
    struct client *client = g_malloc0(sizeof *client + remote->setup.dim * sizeof(float));
    client->remote = remote;
    if (own->texts)
        client->embedder = vb_http_open(own->embedding_url, g_getenv(VB_EMBEDDING_KEY), error);
    if ((client->embedder || !own->texts) &&
        (client->searcher = vb_remote_open_client(index, error)))
        return client;
    close_client(client);
    return NULL;
}

static bool search(void *handle, const struct vb_search *call, struct vb_error *error)
{
    struct client *client = handle;
    const struct extension *own = client->remote->extension;
    const char *text = own->texts ? vb_query_text(own->texts, call->queries->data) : NULL;
    if (!text) /* the check of a write may ask for a stored row */
        return vb_remote_search(client->searcher, call, error);
    struct vb_matrix query = *call->queries;
    struct vb_search embedded = *call;
    query.data = client->vector;
    embedded.queries = &query;
    uint64_t start = vb_now_ns();
    if (!vb_embed(client->embedder, own->embedding_model, text, client->remote->request_timeout,
                  client->vector, query.dim, error))
        return false;
    uint64_t embedding_ns = vb_now_ns() - start;
    bool ok = vb_remote_search(client->searcher, &embedded, error);
    if (ok && call->parts) /* the parts are averaged over the requests that were answered */
        call->parts->embedding_ns += embedding_ns;
    return ok;
}

const struct vb_engine vb_reference_callbacks = {
    .options = options,
    .params_size = sizeof(struct params),
    .create = create,
    .build = vb_remote_build,
    .reopen = vb_remote_reopen,
    .tune = tune,
    .open_client = open_client,
    .close_client = close_client,
    .search = search,
    .insert = vb_remote_insert,
    .remove = vb_remote_remove,
    .describe = describe,
    .destroy = destroy,
};
