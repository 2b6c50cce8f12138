#include "service/remote.h"

#include <inttypes.h>
#include <string.h>

#include "base/matrix.h"
#include "collection/engine.h"
#include "formats/json_put.h"
#include "service/hits.h"

enum {
    VALUES_A_REQUEST = 1 << 20, /* some 16 MB */
    RECORDS_A_REQUEST = 10000,
    DROP_SECONDS = 15
};

struct client {
    struct vb_remote *remote;
    struct vb_http *http;
    GString *request;
    size_t k, head_bytes; /* all before the vector is kept while k and the filter stay the same */
    bool filtered;
};

struct vb_remote *vb_remote_create(const struct vb_engine_setup *setup,
                                   const struct vb_remote_spec *spec, struct vb_error *error)
{
    struct vb_remote *remote = g_new(struct vb_remote, 1);
    *remote = (struct vb_remote){.setup = *setup,
                                 .quant = g_intern_string(spec->quant),
                                 .request_timeout = spec->params.request_timeout};
    if (spec->params.url) {
        g_autofree char *unique = g_strdelimit(g_uuid_string_random(), "-", '_');
        remote->url = g_strdup(spec->params.url);
        remote->collection = g_strconcat("vecbench_", unique, NULL);
        remote->token = g_getenv(VB_SERVER_TOKEN);
    } else if (vb_daemon_start(&remote->daemon, &spec->server, error)) {
        remote->url = g_strdup_printf("http://127.0.0.1:%d", remote->daemon.port);
        remote->collection = g_strdup("vecbench");
    }
    if (remote->url && (remote->control = vb_http_open(remote->url, remote->token, error)))
        return remote;
    vb_remote_destroy(remote);
    return NULL;
}

void vb_remote_destroy(void *index)
{
    struct vb_remote *remote = index;
    vb_http_close(remote->control);
    vb_guard_dismiss(&remote->dropper);
    vb_daemon_stop(&remote->daemon);
    g_free(remote->url);
    g_free(remote->collection);
    g_free(remote);
}

void vb_remote_describe(void *index, struct vb_index_facts *facts)
{
    facts->server = ((const struct vb_remote *)index)->daemon.pid;
}

/* Takes `reply`. Errors that a server has handled come inside an HTTP 200. */
static json_t *check_reply(const struct vb_remote *remote, const char *path, json_t *reply,
                           struct vb_error *error)
{
    const json_t *code = json_object_get(reply, "code");
    if (json_is_integer(code) && !json_integer_value(code))
        return reply;
    const char *message = json_string_value(json_object_get(reply, "message"));
    g_autofree char *words = vb_http_quote(message ? message : "no message");
    if (json_is_true(json_object_get(reply, "unsupported")))
        vb_error_set(error, VB_ERROR_UNSUPPORTED, "%.800s", words);
    else if (json_is_integer(code))
        vb_error_set(error, VB_ERROR_REJECTED, "%s: error %" JSON_INTEGER_FORMAT ": %.800s", path,
                     json_integer_value(code), words);
    else if (reply)
        vb_error_set(error, VB_ERROR_REJECTED, "%s: the reply has no code", path);
    else if (error->kind == VB_ERROR_FAILED)
        vb_daemon_has_died(&remote->daemon, error);
    json_decref(reply);
    return NULL;
}

json_t *vb_remote_call(const struct vb_remote *remote, const char *path, json_t *body,
                       struct vb_error *error)
{
    return check_reply(remote, path, vb_http_call(remote->control, path, body, 0, error), error);
}

/* `text` is what vb_http_send returned. */
static json_t *check_text(const struct vb_remote *remote, const char *path, const GString *text,
                          struct vb_error *error)
{
    return check_reply(remote, path, text ? vb_http_parse(path, text, error) : NULL, error);
}

static bool succeeded(json_t *reply)
{
    bool ok = reply != NULL;
    json_decref(reply);
    return ok;
}

static bool upsert(struct vb_remote *remote, const struct vb_matrix *rows, GString *body,
                   struct vb_error *error)
{
    g_string_printf(body, "{\"collection_name\":\"%s\",\"fields\":[", remote->collection);
    for (uint64_t i = 0; i < rows->rows; i++, remote->rows++) {
        g_string_append_printf(body,
                               "%s{\"id\":%" PRIu64 ",\"bucket\":%d,\"vector\":", i ? "," : "",
                               remote->rows + 1, vb_row_bucket(&remote->setup, remote->rows));
        vb_json_put_vector(body, vb_matrix_row(rows, i), rows->dim);
        g_string_append_c(body, '}');
    }
    g_string_append(body, "]}");
    const char *path = "/api/vikingdb/data/upsert";
    return succeeded(
        check_text(remote, path, vb_http_send(remote->control, path, body, 0, error), error));
}

bool vb_remote_insert(void *index, const struct vb_matrix *rows, struct vb_error *error)
{
    struct vb_remote *remote = index;
    uint64_t step = CLAMP(VALUES_A_REQUEST / rows->dim, 1, RECORDS_A_REQUEST);
    g_autoptr(GString) body = g_string_new(NULL);
    for (uint64_t first = 0; first < rows->rows; first += step) {
        struct vb_matrix part = vb_matrix_slice(rows, first, MIN(step, rows->rows - first));
        if (!upsert(remote, &part, body, error))
            return false;
        remote->changed = true;
    }
    return true;
}

bool vb_remote_remove(void *index, const int64_t *ids, size_t count, struct vb_error *error)
{
    struct vb_remote *remote = index;
    for (size_t first = 0; first < count; first += RECORDS_A_REQUEST) {
        json_t *labels = json_array();
        for (size_t i = first; i < MIN(count, first + RECORDS_A_REQUEST); i++)
            json_array_append_new(labels, json_integer(ids[i] + 1));
        json_t *body = json_pack("{ss so}", "collection_name", remote->collection, "ids", labels);
        if (!succeeded(vb_remote_call(remote, "/api/vikingdb/data/delete", body, error)))
            return false;
        remote->changed = true;
    }
    return true;
}

/* Runs in the guard. A server that refuses connections is not waited for. */
static bool drop_collection(void *context, struct vb_error *error)
{
    const struct vb_remote *remote = context;
    const char *path = "/DeleteVikingdbCollection";
    g_autoptr(vb_http) http = vb_http_open(remote->url, remote->token, error);
    json_t *body = json_pack("{ss}", "CollectionName", remote->collection);
    return succeeded(
        check_reply(remote, path, vb_http_call(http, path, body, DROP_SECONDS, error), error));
}

bool vb_remote_build(void *index, const struct vb_matrix *base, struct vb_error *error)
{
    struct vb_remote *remote = index;
    if (!remote->daemon.pid &&
        !vb_guard_call(&remote->dropper, drop_collection, remote, false, error))
        return false;
    g_autofree char *fields = g_strdup_printf(VB_ROW_FIELDS, base->dim);
    json_t *collection = json_pack("{ss so}", "CollectionName", remote->collection, "Fields",
                                   json_loads(fields, 0, NULL));
    if (!succeeded(vb_remote_call(remote, "/CreateVikingdbCollection", collection, error)))
        return false;
    g_autofree char *made =
        g_strdup_printf("the collection %s at %s", remote->collection, remote->url);
    vb_guard_announce(&remote->dropper, made);
    if (!vb_remote_insert(remote, base, error))
        return false;
    json_t *indexed =
        json_pack("{ss ss s[s] s{ss ss ss*}}", "CollectionName", remote->collection, "IndexName",
                  "rows", "ScalarIndex", "bucket", "VectorIndex", "IndexType", "flat", "Distance",
                  vb_metric_name(remote->setup.metric), "Quant", remote->quant);
    return succeeded(vb_remote_call(remote, "/CreateVikingdbIndex", indexed, error));
}

bool vb_remote_reopen(void *index, struct vb_error *error)
{
    struct vb_remote *remote = index;
    g_autofree char *path =
        g_strconcat("/GetVikingdbCollection?CollectionName=", remote->collection, NULL);
    remote->changed = true;
    return succeeded(vb_remote_call(remote, path, NULL, error));
}

void *vb_remote_open_client(void *index, struct vb_error *error)
{
    struct vb_remote *remote = index;
    struct vb_http *http = vb_http_open(remote->url, remote->token, error);
    if (!http)
        return NULL;
    struct client *client = g_new(struct client, 1);
    *client = (struct client){.remote = remote, .http = http, .request = g_string_new(NULL)};
    return client;
}

void vb_remote_close_client(void *handle)
{
    struct client *client = handle;
    vb_http_close(client->http);
    g_string_free(client->request, TRUE);
    g_free(client);
}

static void write_search(struct client *client, const struct vb_search *search, uint64_t query)
{
    if (client->k != search->k || client->filtered != (search->filter != NULL)) {
        client->k = search->k;
        client->filtered = search->filter != NULL;
        g_string_printf(client->request,
                        "{\"collection_name\":\"%s\",\"index_name\":\"rows\",\"limit\":%zu,"
                        "\"output_fields\":[\"id\"],%s\"dense_vector\":",
                        client->remote->collection, search->k,
                        search->filter ? "\"filter\":" VB_ROW_FILTER "," : "");
        client->head_bytes = client->request->len;
    }
    g_string_truncate(client->request, client->head_bytes);
    vb_json_put_vector(client->request, vb_matrix_row(search->queries, query),
                       search->queries->dim);
    g_string_append_c(client->request, '}');
}

bool vb_remote_search(void *handle, const struct vb_search *search, struct vb_error *error)
{
    const char *path = "/api/vikingdb/data/search/vector";
    struct client *client = handle;
    struct vb_remote *remote = client->remote;
    for (uint64_t query = 0; query < search->queries->rows; query++) {
        bool may_rebuild = remote->changed;
        write_search(client, search, query);
        const GString *reply = vb_http_send(client->http, path, client->request,
                                            may_rebuild ? 0 : remote->request_timeout, error);
        if (may_rebuild)
            remote->changed = false;
        if (reply && vb_hits_read(reply, search->k, search->ids + query * search->k, search->parts))
            continue;
        if (succeeded(check_text(remote, path, reply, error)))
            vb_error_set(error, VB_ERROR_REJECTED,
                         "%s: the reply has no list of hits with their ids", path);
        return false;
    }
    return true;
}
