/* The `pgvector` engine: one prepared statement a query, over libpq. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "pgvector/cluster.h"
#include "pgvector/table.h"

enum {
    MAX_DIM = 16000,
    MAX_INDEXED_DIM = 2000,
    MAX_EF_SEARCH = 1000
};

#define ROW(field, kind) \
    .name = #field, .type = VB_OPTION_##kind, .offset = offsetof(struct params, field)

/* clang-format off */
static const struct vb_option options[] = {
    {.name = "index", .type = VB_OPTION_CHOICE, .offset = offsetof(struct params, method),
     .choices = method_names, .fallback = "hnsw", .help = "how the table is searched"},
    {ROW(m, COUNT), .fallback = "16", .min = 2, .max = 100, .help = "hnsw: links for each row"},
    {ROW(ef_construction, COUNT), .fallback = "64", .min = 4, .max = 1000,
     .help = "hnsw: candidates kept while building"},
    {ROW(ef_search, COUNT), .fallback = "40", .min = 1, .max = MAX_EF_SEARCH,
     .flags = VB_OPTION_SEARCH_TIME, .help = "hnsw: candidates kept while searching"},
    {ROW(lists, COUNT), .min = 1, .max = MAX_LISTS,
     .help = "ivfflat: lists (default: one for 1,000 rows; past 1M rows, their square root)"},
    {ROW(probes, COUNT), .fallback = "1", .min = 1, .max = MAX_LISTS,
     .flags = VB_OPTION_SEARCH_TIME, .help = "ivfflat: lists searched"},
    {ROW(iterative_scan, SWITCH), .fallback = "on", .flags = VB_OPTION_SEARCH_TIME,
     .help = "go on through the index until k rows pass the filter; needs pgvector 0.8"},
    {ROW(connection, TEXT), .help = "libpq's connection string, for a server that is running"},
    {ROW(postgres, TEXT), .placeholder = "DIR", .help = "the folder of initdb and postgres"},
    {ROW(request_timeout, SECONDS), .fallback = "30s", .min = 0.001, .max = 1e6,
     .help = "a search that takes longer is counted as timed out"},
    {0},
};
/* clang-format on */

/* A new session is slow until it has mapped the server's buffers, so clients hand theirs on. */
struct pgvector {
    struct table table;
    GAsyncQueue *idle;
    char *plan;
};

struct client {
    struct pgvector *index;
    PGconn *session; /* NULL after a search that timed out */
    GString *vector;
};

/* A death explains more than the lost connection does. A server in trouble is stopped with SIGQUIT,
 * on which it kills its stuck sessions: they are outside its process group. */
static bool failed(struct table *table, struct vb_error *error)
{
    if (error->kind == VB_ERROR_FAILED && !vb_daemon_has_died(&table->server, error))
        g_atomic_int_set(&table->server.stop_signal, SIGQUIT);
    return false;
}

static bool check_shape(const struct vb_engine_setup *setup, const struct params *params,
                        struct vb_error *error)
{
    int limit = params->method == EXACT ? MAX_DIM : MAX_INDEXED_DIM;
    if (setup->dim > (size_t)limit)
        return VB_UNSUPPORTED(error, "index=%s takes at most %d dimensions, not %zu",
                              method_names[params->method], limit, setup->dim);
    if (params->method == IVFFLAT && setup->metric == VB_L1)
        return VB_UNSUPPORTED(error, "index=ivfflat does not serve the metric l1");
    if (params->method == HNSW && params->ef_construction < 2 * params->m)
        return VB_BAD_USAGE(error, "ef_construction must be at least twice m");
    return !params->connection || !params->postgres ||
           VB_BAD_USAGE(error, "give connection or postgres, not both");
}

static void end_idle_sessions(struct pgvector *index)
{
    for (PGconn *session; (session = g_async_queue_try_pop(index->idle));)
        PQfinish(session);
}

static void destroy(void *handle)
{
    g_autofree struct pgvector *index = handle;
    end_idle_sessions(index);
    g_async_queue_unref(index->idle);
    table_close(&index->table);
    g_free(index->plan);
}

static void *create(const struct vb_engine_setup *setup, const struct vb_engine_params *params,
                    struct vb_error *error)
{
    const struct params *values = params->values;
    if (!check_shape(setup, values, error))
        return NULL;
    struct pgvector *index = g_new(struct pgvector, 1);
    *index = (struct pgvector){.table = {.setup = *setup, .params = *values},
                               .idle = g_async_queue_new()};
    if (table_connect(&index->table, values, error))
        return index;
    failed(&index->table, error);
    destroy(index);
    return NULL;
}

static bool build(void *handle, const struct vb_matrix *base, struct vb_error *error)
{
    struct table *table = &((struct pgvector *)handle)->table;
    return table_create(table, base, error) || failed(table, error);
}

static bool reopen(void *handle, struct vb_error *error)
{
    struct table *table = &((struct pgvector *)handle)->table;
    if (!table->is_private)
        return VB_UNSUPPORTED(error, "vecbench restarts only a server that it started");
    return table_measure(table, error) || failed(table, error);
}

static bool insert(void *handle, const struct vb_matrix *rows, struct vb_error *error)
{
    struct table *table = &((struct pgvector *)handle)->table;
    return table_append(table, rows, error) || failed(table, error);
}

static bool remove_rows(void *handle, const int64_t *ids, size_t count, struct vb_error *error)
{
    struct table *table = &((struct pgvector *)handle)->table;
    return table_delete(table, ids, count, error) || failed(table, error);
}

/* With a generic plan, the one that is explained is the one that every search runs. */
static char *session_script(const struct table *table)
{
    const struct params *params = &table->params;
    GString *script = g_string_new(NULL);
    g_string_printf(
        script,
        "SET search_path = %s; SET plan_cache_mode = force_generic_plan; SET jit = off; "
        "SET max_parallel_workers_per_gather = %u; SET statement_timeout = %.0f; ",
        table->search_path, MIN(table->setup.engine_threads - 1, 1024),
        params->request_timeout * 1e3 + 1e3);
    if (params->method != EXACT)
        g_string_append_printf(script,
                               "SET enable_seqscan = off; SET hnsw.ef_search = %" PRIu64
                               "; SET ivfflat.probes = %" PRIu64 "; ",
                               params->ef_search, params->probes);
    if (params->method != EXACT && params->iterative_scan)
        g_string_append_printf(script, "SET %s.iterative_scan = relaxed_order; ",
                               method_names[params->method]);
    g_string_append_printf(script,
                           "PREPARE nearest (vector, bigint) AS SELECT id FROM %s %s "
                           "ORDER BY embedding %s $1 LIMIT $2; "
                           "EXPLAIN (COSTS OFF) EXECUTE nearest (NULL, 1)",
                           table->name, table->setup.filter ? "WHERE bucket = 0" : "",
                           table_operator(table));
    return g_string_free(script, FALSE);
}

/* On one line, and with the same name for the table in every pass. */
static char *plan_as_text(const struct table *table, const PGresult *lines)
{
    GString *plan = g_string_new(NULL);
    for (int i = 0; i < PQntuples(lines); i++) {
        const char *line = PQgetvalue(lines, i, 0);
        g_string_append_printf(plan, "%s%s", i ? "; " : "", line + strspn(line, " ->"));
    }
    g_string_replace(plan, table->name, "items", 0);
    return g_string_free(plan, FALSE);
}

/* Fails unless the session's searches will use the index. `told` may be NULL. */
static PGconn *open_session(struct table *table, char **told, struct vb_error *error)
{
    double timeout = MAX(table->params.request_timeout, 2);
    g_autoptr(PGconn) session = sql_connect(table->address, table->name, timeout, error);
    g_autofree char *script = session_script(table);
    g_autoptr(PGresult) lines = session ? sql_ask(session, timeout, error, "%s", script) : NULL;
    if (!lines) {
        error->kind = VB_ERROR_FAILED;
        failed(table, error);
        return NULL;
    }
    g_autofree char *plan = plan_as_text(table, lines);
    g_autofree char *scan =
        g_strconcat("Index Scan using items_", method_names[table->params.method], NULL);
    if (table->params.method != EXACT && !strstr(plan, scan)) {
        (void)VB_FAIL(error, "the query plan does not use the index: %s", plan);
        return NULL;
    }
    if (told)
        *told = g_steal_pointer(&plan);
    return g_steal_pointer(&session);
}

static bool tune(void *handle, const struct vb_engine_params *params, struct vb_error *error)
{
    struct pgvector *index = handle;
    index->table.params = *(const struct params *)params->values;
    end_idle_sessions(index);
    g_clear_pointer(&index->plan, g_free);
    PGconn *session = open_session(&index->table, &index->plan, error);
    if (session)
        g_async_queue_push(index->idle, session);
    return session != NULL;
}

static void *open_client(void *handle, struct vb_error *error)
{
    struct pgvector *index = handle;
    PGconn *session = g_async_queue_try_pop(index->idle);
    if (!session && !(session = open_session(&index->table, NULL, error)))
        return NULL;
    struct client client = {index, session, g_string_new(NULL)};
    return g_memdup2(&client, sizeof client);
}

static void close_client(void *handle)
{
    g_autofree struct client *client = handle;
    if (client->session)
        g_async_queue_push(client->index->idle, client->session);
    g_string_free(client->vector, TRUE);
}

static bool search_one(struct client *client, const float *query, size_t k, int64_t *ids,
                       struct vb_error *error)
{
    struct table *table = &client->index->table;
    if (!client->session && !(client->session = open_session(table, NULL, error)))
        return false;
    sql_put_vector(g_string_truncate(client->vector, 0), query, table->setup.dim);
    uint64_t limit = GUINT64_TO_BE(k);
    const char *values[] = {client->vector->str, (const char *)&limit};
    const int lengths[] = {(int)client->vector->len, sizeof limit}, binary[] = {1, 1};
    int sent = PQsendQueryPrepared(client->session, "nearest", 2, values, lengths, binary, 1);
    g_autoptr(PGresult) rows =
        sql_result(client->session, sent, table->params.request_timeout, error);
    if (!rows) {
        if (error->kind != VB_ERROR_REJECTED)
            g_clear_pointer(&client->session, PQfinish);
        return failed(table, error);
    }
    for (size_t i = 0; i < k; i++) {
        uint64_t id = UINT64_MAX;
        if (i < (size_t)PQntuples(rows))
            memcpy(&id, PQgetvalue(rows, (int)i, 0), sizeof id);
        ids[i] = (int64_t)GUINT64_FROM_BE(id);
    }
    return true;
}

static bool search(void *client, const struct vb_search *call, struct vb_error *error)
{
    for (uint64_t row = 0; row < call->queries->rows; row++)
        if (!search_one(client, vb_matrix_row(call->queries, row), call->k,
                        call->ids + row * call->k, error))
            return false;
    return true;
}

static void describe(void *handle, struct vb_index_facts *facts)
{
    const struct pgvector *index = handle;
    const struct table *table = &index->table;
    int method = table->params.method;
    *facts = (struct vb_index_facts){.exact = method == EXACT,
                                     .bytes = table->bytes,
                                     .scanned = "float32",
                                     .version = table->version,
                                     .backend = method_names[method],
                                     .device = "cpu",
                                     .plan = index->plan,
                                     .server = table->server.pid};
    facts->effort = method == IVFFLAT ? "probes" : "ef_search";
    facts->effort_max = method == IVFFLAT ? table_lists(table) : method == HNSW ? MAX_EF_SEARCH : 1;
}

static uint64_t estimate(const struct vb_engine_setup *setup, const struct vb_engine_params *params,
                         uint64_t rows)
{
    const struct params *values = params->values;
    return values->connection ? 0 : cluster_bytes(setup->dim, rows);
}

static const struct vb_engine engine = {
    .abi = VB_ENGINE_ABI,
    .flags = VB_ENGINE_FILTERS,
    .name = "pgvector",
    .summary = "PostgreSQL with pgvector: exact, HNSW or IVFFlat",
    .metrics = 1 << VB_L2 | 1 << VB_IP | 1 << VB_COSINE | 1 << VB_L1,
    .dtypes = 1 << VB_FLOAT32,
    .options = options,
    .params_size = sizeof(struct params),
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
    .estimate = estimate,
    .layers = {[VB_LAYER_SERVICE] = &engine},
};

const struct vb_engine *const *vb_plugin_engines(void)
{
    static const struct vb_engine *const engines[] = {&engine, NULL};
    return engines;
}
