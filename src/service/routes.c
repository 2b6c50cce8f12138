#include "service/routes.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/matrix.h"
#include "base/suggest.h"
#include "engines/facts.h"
#include "formats/json_put.h"
#include "service/wire.h"

enum code {
    BAD_PARAMETER = 1000001,
    MISSING_OR_EXISTING = 1000003,
    INTERNAL = 1000004
};

/* A handler appends its "data" to `reply`, or nothing. */
struct call {
    struct vb_catalog *catalog;
    const char *name;       /* of the collection */
    struct vb_entry *entry; /* if the route needs one that exists */
    vb_visit *visit;        /* of a search */
    const struct vb_schema *schema;
    json_t *body;
    GArray *floats;
    const struct vb_request *request;
    GString *reply;
    bool is_over_allowance;
    uint64_t index_ns;
};

static bool answer(struct call *call, json_t *data)
{
    g_autofree char *text = json_dumps(data, JSON_COMPACT);
    json_decref(data);
    g_string_append(call->reply, text);
    return true;
}

/* Null is the same as absent. */
static json_t *value_of(const struct call *call, const char *key)
{
    json_t *value = json_object_get(call->body, key);
    return json_is_null(value) ? NULL : value;
}

static bool need(const struct call *call, const char *key, json_type type, json_t **value,
                 struct vb_error *error)
{
    *value = value_of(call, key);
    return (*value && json_typeof(*value) == type) ||
           VB_BAD_USAGE(error, "%s is missing, or is not %s", key,
                        type == JSON_ARRAY    ? "a list"
                        : type == JSON_OBJECT ? "an object"
                                              : "text");
}

static bool health(struct call *call, struct vb_error *error)
{
    if (vb_catalog_check_merges(call->catalog, error))
        return answer(call, json_pack("{ss}", "status", "healthy"));
    g_autofree char *reason = g_utf8_make_valid(error->message, -1);
    return answer(call, json_pack("{ss ss}", "status", "degraded", "reason", reason));
}

static bool list_collections(struct call *call, struct vb_error *error)
{
    (void)error;
    return answer(call, vb_catalog_names(call->catalog));
}

static bool get_collection(struct call *call, struct vb_error *error)
{
    (void)error;
    return answer(call, json_pack("{ss so}", "CollectionName", call->name, "Fields",
                                  json_deep_copy(call->schema->fields)));
}

static bool create_collection(struct call *call, struct vb_error *error)
{
    return vb_catalog_create(call->catalog, call->name, value_of(call, "Fields"), error);
}

static bool drop_collection(struct call *call, struct vb_error *error)
{
    if (!vb_catalog_drop(call->catalog, call->name, call->entry, error))
        return false;
    vb_seats_release(call->request->seats, call->entry);
    return true;
}

static bool check_scalar_index(const struct call *call, struct vb_error *error)
{
    json_t *names = value_of(call, "ScalarIndex");
    bool ok = !names || need(call, "ScalarIndex", JSON_ARRAY, &names, error);
    for (size_t i = 0, field = 0; ok && i < json_array_size(names); i++)
        ok = vb_schema_find(call->schema, json_string_value(json_array_get(names, i)), &field,
                            error);
    return ok;
}

/* Every field can be filtered, and the server's engine decides the kind of index. */
static bool create_index(struct call *call, struct vb_error *error)
{
    static const char *const metrics[] = {
        [VB_L2] = "l2", [VB_IP] = "ip", [VB_COSINE] = "cosine", 0};
    static const char *const keys[] = {"IndexType", "Distance", "Quant", NULL};
    json_t *name = NULL, *index = NULL;
    if (!need(call, "IndexName", JSON_STRING, &name, error) ||
        !need(call, "VectorIndex", JSON_OBJECT, &index, error) ||
        !vb_json_check_keys(index, keys, error) || !check_scalar_index(call, error))
        return false;
    const json_t *distance = json_object_get(index, "Distance");
    int metric = VB_IP;
    return (!distance || vb_json_choice(distance, "Distance", metrics, &metric, error)) &&
           vb_entry_add_index(call->entry, json_string_value(name), metric, error) &&
           vb_collection_prepare(call->entry->collection, error);
}

static bool read_record(const struct call *call, json_t *record, struct vb_cell *cells,
                        float *vector, struct vb_error *error)
{
    const struct vb_schema *schema = call->schema;
    const float *values =
        vb_wire_vector(json_object_get(record, schema->vector), call->floats, schema->dim, error);
    if (!values)
        return false;
    memcpy(vector, values, schema->dim * sizeof *vector);
    for (void *at = json_object_iter(record); at; at = json_object_iter_next(record, at)) {
        const char *name = json_object_iter_key(at);
        size_t field = 0;
        if (strcmp(name, schema->vector) != 0 &&
            !(vb_schema_find(schema, name, &field, error) &&
              vb_cell_from_json(schema, field, json_object_iter_value(at), cells + field, error)))
            return false;
    }
    return true;
}

static bool upsert(struct call *call, struct vb_error *error)
{
    const struct vb_schema *schema = call->schema;
    json_t *records = NULL;
    if (!need(call, "fields", JSON_ARRAY, &records, error))
        return false;
    /* Never more than the request holds: a record past these has no vector, and is refused. */
    size_t room = MIN(json_array_size(records), call->floats->len / schema->dim);
    VB_AUTO_MATRIX vectors = {0};
    if (!vb_matrix_alloc(&vectors, room, schema->dim, VB_FLOAT32, error))
        return false;
    vectors.name = "fields";
    g_autofree struct vb_cell *cells = g_new0(struct vb_cell, room * schema->count + 1);
    json_auto_t *ids = json_array();
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        if (!read_record(call, record, cells + i * schema->count, vb_matrix_row(&vectors, i),
                         error)) {
            vb_error_prefix(error, "record %zu", i);
            return false;
        }
        json_array_append(ids, json_object_get(record, schema->names[schema->key]));
    }
    vb_seats_release(call->request->seats, call->entry);
    return vb_collection_upsert(call->entry->collection, &vectors, cells, error) &&
           answer(call, json_incref(ids));
}

static bool delete_records(struct call *call, struct vb_error *error)
{
    json_t *ids = NULL;
    if (!need(call, "ids", JSON_ARRAY, &ids, error))
        return false;
    size_t count = json_array_size(ids);
    g_autofree struct vb_cell *keys = g_new(struct vb_cell, count);
    for (size_t i = 0; i < count; i++)
        if (!vb_cell_from_json(call->schema, call->schema->key, json_array_get(ids, i), keys + i,
                               error))
            return false;
    vb_seats_release(call->request->seats, call->entry);
    return vb_collection_delete(call->entry->collection, keys, count, error) &&
           answer(call, json_pack("{sI}", "deleted", (json_int_t)count));
}

struct listing {
    struct call *call;
    const struct vb_schema *schema;
    GString *reply;
    enum vb_metric metric;
    size_t offset;
    bool shown[VB_MAX_FIELDS], shows_vector;
};

static void put_cell(const struct listing *listing, size_t field, const struct vb_cell *cell)
{
    enum vb_cell_type type = listing->schema->types[field];
    char digits[VB_NUMBER_LABEL_BYTES];
    if (vb_schema_is_text(listing->schema, field))
        vb_json_put_text(listing->reply, cell->text);
    else if (type == VB_CELL_FLOAT32)
        vb_json_put_float(listing->reply, (float)cell->real);
    else if (type == VB_CELL_BOOL)
        g_string_append(listing->reply, cell->whole ? "true" : "false");
    else
        g_string_append_len(listing->reply, digits,
                            snprintf(digits, sizeof digits, "%" PRId64, cell->whole));
}

static void put_key(GString *reply, const char *name)
{
    if (reply->str[reply->len - 1] != '{')
        g_string_append_c(reply, ',');
    vb_json_put_text(reply, name);
    g_string_append_c(reply, ':');
}

/* Scores descend, as OpenViking's do: the dot product, the cosine, or 1 less the squared L2. */
static void put_hits(void *context, uint64_t query, const struct vb_hit *hits, size_t count)
{
    (void)query;
    const struct listing *listing = context;
    const struct vb_schema *schema = listing->schema;
    GString *reply = listing->reply;
    struct call *call = listing->call;
    for (size_t i = listing->offset; i < count && !call->is_over_allowance; i++) {
        const struct vb_cell *cells = hits[i].cells;
        g_string_append(reply, i > listing->offset ? ",{\"id\":" : "{\"id\":");
        put_cell(listing, schema->key, cells + schema->key);
        g_string_append(reply, ",\"score\":");
        vb_json_put_float(reply, (float)((listing->metric != VB_IP) - hits[i].distance));
        g_string_append(reply, ",\"fields\":{");
        for (size_t field = 0; field < schema->count; field++)
            if (listing->shown[field] && cells[field].is_set) {
                put_key(reply, schema->names[field]);
                put_cell(listing, field, cells + field);
            }
        if (listing->shows_vector) {
            put_key(reply, schema->vector);
            vb_json_put_floats(reply, hits[i].vector, schema->dim);
        }
        g_string_append(reply, "}}");
        call->is_over_allowance =
            !vb_allowance_cover(call->request->allowance, call->request->body->len + reply->len);
    }
}

static bool choose_fields(const struct call *call, struct listing *listing, struct vb_error *error)
{
    json_t *names = value_of(call, "output_fields");
    if (names && !need(call, "output_fields", JSON_ARRAY, &names, error))
        return false;
    listing->shows_vector = !json_array_size(names);
    memset(listing->shown, listing->shows_vector, sizeof listing->shown);
    for (size_t i = 0, field = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (g_strcmp0(name, call->schema->vector) == 0)
            listing->shows_vector = true;
        else if (vb_schema_find(call->schema, name, &field, error))
            listing->shown[field] = true;
        else
            return false;
    }
    return true;
}

static bool read_count(const struct call *call, const char *key, json_int_t least, size_t *count,
                       struct vb_error *error)
{
    const json_t *value = value_of(call, key);
    if (!value)
        return true;
    *count = json_integer_value(value);
    return (json_is_integer(value) && json_integer_value(value) >= least &&
            *count <= VB_MAX_HITS) ||
           VB_BAD_USAGE(error, "%s must be a whole number from %d to %d", key, (int)least,
                        VB_MAX_HITS);
}

static bool search(struct call *call, struct vb_error *error)
{
    size_t dim = call->schema->dim, limit = 10;
    struct listing listing = {.call = call, .schema = call->schema, .reply = call->reply};
    json_t *index = NULL, *filter = value_of(call, "filter");
    const float *vector = vb_wire_vector(value_of(call, "dense_vector"), call->floats, dim, error);
    if (!vector || !need(call, "index_name", JSON_STRING, &index, error) ||
        (filter && !need(call, "filter", JSON_OBJECT, &filter, error)) ||
        !read_count(call, "limit", 1, &limit, error) ||
        !read_count(call, "offset", 0, &listing.offset, error) ||
        !choose_fields(call, &listing, error))
        return false;
    g_autofree char *condition = json_object_size(filter) ? json_dumps(filter, JSON_COMPACT) : NULL;
    struct vb_lookup lookup = {.vectors = {.data = (float *)vector,
                                           .rows = 1,
                                           .dim = dim,
                                           .stride = dim * sizeof *vector,
                                           .dtype = VB_FLOAT32,
                                           .name = "dense_vector"},
                               .k = limit + listing.offset,
                               .filter = condition,
                               .deliver = put_hits,
                               .context = &listing};
    g_string_append(call->reply, "{\"data\":[");
    bool ok =
        vb_visit_search(call->visit, json_string_value(index), &lookup, &listing.metric, error);
    g_string_append(call->reply, "]}");
    call->index_ns = lookup.index_ns;
    return ok;
}

static bool tell_engine(struct call *call, struct vb_error *error)
{
    (void)error;
    const struct vb_settings *settings = call->catalog->settings;
    return answer(call, json_pack("{ss so si}", "engine", settings->engine->name, "params",
                                  json_deep_copy(settings->build), "engine_threads",
                                  call->catalog->setup.engine_threads));
}

static bool tune(struct call *call, struct vb_error *error)
{
    VB_AUTO_SETTINGS settings = {0};
    json_t *changes = NULL;
    if (!need(call, "search", JSON_OBJECT, &changes, error) ||
        !vb_settings_copy(&settings, call->catalog->settings, error))
        return false;
    if (json_object_size(changes) > VB_TEXT_LIST_MAX)
        return VB_BAD_USAGE(error, "the limit is %d search parameters", VB_TEXT_LIST_MAX);
    for (void *at = json_object_iter(changes); at; at = json_object_iter_next(changes, at)) {
        const json_t *value = json_object_iter_value(at);
        g_autofree char *spelled = json_dumps(value, JSON_ENCODE_ANY);
        if (!vb_settings_put(&settings, json_object_iter_key(at),
                             json_is_string(value) ? json_string_value(value) : spelled, true,
                             error))
            return false;
    }
    struct vb_collection *collection = call->entry->collection;
    return vb_collection_tune(collection, &settings, error) &&
           answer(call, vb_facts_to_json(vb_collection_describe(collection)));
}

/* clang-format off */
static const struct route {
    const char *method, *path;
    bool (*handle)(struct call *call, struct vb_error *error);
    bool opens;          /* the collection, first */
    unsigned vector_depth; /* for vb_wire_parse */
    const char *keys[8]; /* of the body; the first names the collection */
} routes[] = {
    {"POST", "/api/vikingdb/data/search/vector", search, true, 2,
     {"collection_name", "index_name", "dense_vector", "limit", "offset", "filter", "output_fields"}},
    {"POST", "/api/vikingdb/data/upsert", upsert, true, 4, {"collection_name", "fields"}},
    {"POST", "/api/vikingdb/data/delete", delete_records, true, 0, {"collection_name", "ids"}},
    {"POST", "/CreateVikingdbCollection", create_collection, false, 0,
     {"CollectionName", "Fields", "Description"}},
    {"POST", "/DeleteVikingdbCollection", drop_collection, true, 0, {"CollectionName"}},
    {"POST", "/CreateVikingdbIndex", create_index, true, 0,
     {"CollectionName", "IndexName", "VectorIndex", "ScalarIndex", "Description"}},
    {"GET", "/GetVikingdbCollection", get_collection, true, 0, {0}},
    {"GET", "/ListVikingdbCollection", list_collections, false, 0, {0}},
    {"GET", "/health", health, false, 0, {0}},
    {"GET", "/vecbench/engine", tell_engine, false, 0, {0}},
    {"POST", "/vecbench/tune", tune, true, 0, {"collection_name", "search"}},
};
/* clang-format on */

/* OpenViking's other keys pass only where they ask for nothing. */
static bool is_idle(const char *key, const json_t *value)
{
    static const char *const known[] = {"project", "ProjectName",        "ttl",           "del_all",
                                        "advance", "return_detail_info", "sparse_vector", NULL};
    return g_strv_contains(known, key) && (json_is_null(value) || json_is_false(value) ||
                                           (json_is_integer(value) && !json_integer_value(value)) ||
                                           g_strcmp0(json_string_value(value), "default") == 0);
}

/* A misspelt "filter" must not go unnoticed. */
static bool check_keys(const struct route *route, json_t *body, struct vb_error *error)
{
    for (void *at = json_object_iter(body); at; at = json_object_iter_next(body, at)) {
        const char *key = json_object_iter_key(at);
        if (!g_strv_contains(route->keys, key) && !is_idle(key, json_object_iter_value(at))) {
            vb_error_unknown_name(error, "key", key, route->keys);
            return false;
        }
    }
    return true;
}

static unsigned refuse(unsigned status, enum vb_error_kind kind, const char *message,
                       GString *reply)
{
    enum code code = kind == VB_ERROR_REJECTED ? MISSING_OR_EXISTING
                     : kind == VB_ERROR_FAILED ? INTERNAL
                                               : BAD_PARAMETER;
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    g_string_printf(reply, "{\"code\":%d,\"data\":{},\"message\":", code);
    vb_json_put_text(reply, valid);
    g_string_append(reply, kind == VB_ERROR_UNSUPPORTED ? ",\"unsupported\":true}" : "}");
    return status;
}

unsigned vb_route_refuse(unsigned status, const char *message, GString *reply)
{
    return refuse(status, VB_ERROR_USAGE, message, reply);
}

static bool handle(const struct route *route, struct call *call, struct vb_error *error)
{
    if (!check_keys(route, call->body, error))
        return false;
    const struct vb_request *request = call->request;
    bool searches = route->handle == search;
    g_autoptr(vb_visit) visit = searches ? vb_visit_begin(request->seats, request->connection,
                                                          call->catalog, call->name, error)
                                         : NULL;
    g_autoptr(vb_entry) entry =
        route->opens && !searches ? vb_catalog_find(call->catalog, call->name, error) : NULL;
    call->visit = visit;
    call->entry = visit ? vb_visit_entry(visit) : entry;
    if (route->opens && !call->entry)
        return false;
    call->schema = call->entry ? vb_collection_schema(call->entry->collection) : NULL;
    size_t start = g_string_assign(call->reply, "{\"code\":0,\"message\":\"ok\",\"data\":")->len;
    bool ok = route->handle(call, error);
    g_string_append(call->reply, call->reply->len == start ? "{}" : "");
    return ok;
}

static unsigned serve(const struct route *route, struct vb_catalog *catalog,
                      const struct vb_request *request, GString *reply)
{
    uint64_t start = vb_now_ns();
    struct vb_error error;
    g_autoptr(GArray) floats = g_array_new(FALSE, FALSE, sizeof(float));
    json_auto_t *body = NULL;
    struct call call = {.catalog = catalog,
                        .name = request->collection,
                        .floats = floats,
                        .request = request,
                        .reply = reply};
    error.kind = VB_ERROR_NONE;
    if (route->keys[0]) {
        call.body = body = vb_wire_parse(request->body->str, request->body->len,
                                         route->vector_depth, floats, &error);
        if (!json_is_object(body))
            return vb_route_refuse(422, body ? "the body must be a JSON object" : error.message,
                                   reply);
        call.name = json_string_value(json_object_get(body, route->keys[0]));
    }
    if (!handle(route, &call, &error))
        return refuse(200, error.kind, error.message, reply);
    if (call.is_over_allowance)
        return vb_route_refuse(503, VB_OVER_ALLOWANCE, reply);
    if (call.index_ns)
        vb_json_put_float(g_string_append(reply, ",\"index_cost(second)\":"),
                          (float)((double)call.index_ns * 1e-9));
    vb_json_put_float(g_string_append(reply, ",\"time_cost(second)\":"),
                      (float)vb_seconds_since(start));
    g_string_append_c(reply, '}');
    return 200;
}

static const struct route *find_route(const char *path)
{
    for (const struct route *route = routes; route < routes + G_N_ELEMENTS(routes); route++)
        if (strcmp(route->path, path) == 0)
            return route;
    return NULL;
}

const char *vb_route_methods(const char *path)
{
    const struct route *route = find_route(path);
    return !route ? NULL : *route->keys ? "POST" : "GET, HEAD";
}

unsigned vb_route(struct vb_catalog *catalog, const struct vb_request *request, GString *reply)
{
    const struct route *route = find_route(request->path);
    if (!route)
        return vb_route_refuse(404, "there is no such route", reply);
    /* The library leaves the body out of the answer to HEAD. */
    if (g_str_equal(route->method, g_str_equal(request->method, "HEAD") ? "GET" : request->method))
        return serve(route, catalog, request, reply);
    return vb_route_refuse(405, *route->keys ? "this route takes POST" : "this route takes GET",
                           reply);
}
