#include "pgvector/table.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "pgvector/cluster.h"

enum {
    MAX_PLAIN_DIM = 2000, /* what fits in a page, unsliced */
    COPY_BYTES = 1 << 18,
    DROP_SECONDS = 5,
    LEAST_BUILD_MB = 64
};

const char *const method_names[] = {"exact", "hnsw", "ivfflat", NULL};

static const struct {
    const char *symbol, *class_name;
} metrics[] = {
    [VB_L2] = {"<->", "vector_l2_ops"},
    [VB_IP] = {"<#>", "vector_ip_ops"},
    [VB_COSINE] = {"<=>", "vector_cosine_ops"},
    [VB_L1] = {"<+>", "vector_l1_ops"},
};

const char *table_operator(const struct table *table)
{
    return metrics[table->setup.metric].symbol;
}

/* By default, as pgvector advises. */
uint64_t table_lists(const struct table *table)
{
    uint64_t rows = table->setup.rows;
    uint64_t advised = rows <= 1000000 ? rows / 1000 : (uint64_t)sqrt((double)rows);
    return table->params.lists ? table->params.lists : CLAMP(advised, 1, MAX_LISTS);
}

/* The sessions that bear the table's name are ours, and one may still be building on it. */
static bool drop(void *context, struct vb_error *error)
{
    const struct table *table = context;
    g_autoptr(PGconn) connection = sql_connect(table->address, "vecbench", DROP_SECONDS, error);
    return connection &&
           SQL_RUN(connection, DROP_SECONDS, error,
                   "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                   "WHERE application_name = '%s'",
                   table->name) &&
           SQL_RUN(connection, 0, error, "SET search_path = %s; DROP TABLE IF EXISTS %s",
                   table->search_path, table->name);
}

static bool find_extension(struct table *table, struct vb_error *error)
{
    double timeout = table->params.request_timeout;
    if (table->is_private &&
        !SQL_RUN(table->control, 0, error, "CREATE EXTENSION IF NOT EXISTS vector")) {
        error->kind = error->kind == VB_ERROR_REJECTED ? VB_ERROR_UNSUPPORTED : error->kind;
        return false;
    }
    g_autoptr(PGresult) found =
        sql_ask(table->control, timeout, error,
                "SELECT extversion, split_part(current_setting('server_version'), ' ', 1), "
                "concat_ws(', ', quote_ident(current_schema), extnamespace::regnamespace) "
                "FROM pg_extension WHERE extname = 'vector'");
    if (!found)
        return false;
    if (!PQntuples(found))
        return VB_UNSUPPORTED(error,
                              "the database %s lacks pgvector, and vecbench changes nothing "
                              "but its own table: run CREATE EXTENSION vector there",
                              PQdb(table->control));
    table->version = g_strdup_printf("pgvector %s, PostgreSQL %s", PQgetvalue(found, 0, 0),
                                     PQgetvalue(found, 0, 1));
    table->search_path = g_strdup(PQgetvalue(found, 0, 2));
    return SQL_RUN(table->control, timeout, error,
                   "SET search_path = %s; SET statement_timeout = 0", table->search_path);
}

bool table_connect(struct table *table, const struct params *params, struct vb_error *error)
{
    g_autofree char *unique = g_strdelimit(g_uuid_string_random(), "-", '_');
    table->is_private = !params->connection;
    table->name = g_strconcat("vecbench_", table->is_private ? "rows" : unique, NULL);
    if (table->is_private)
        table->address = cluster_start(&table->server, params->postgres, &table->setup, error);
    else if (sql_check_address(params->connection, error))
        table->address = g_strdup(params->connection);
    if (table->address)
        table->control = sql_connect(table->address, table->name, params->request_timeout, error);
    return table->control && find_extension(table, error) &&
           (table->is_private || vb_guard_call(&table->guard, drop, table, true, error));
}

static void put_row(GString *bytes, const struct table *table, uint64_t id, const float *values)
{
    size_t dim = table->setup.dim;
    sql_put_16(bytes, 3);
    sql_put_32(bytes, sizeof(int64_t));
    sql_put_64(bytes, id);
    sql_put_32(bytes, sizeof(int32_t));
    sql_put_32(bytes, vb_row_bucket(&table->setup, id));
    sql_put_32(bytes, (uint32_t)(1 + dim) * sizeof(float));
    sql_put_vector(bytes, values, dim);
}

bool table_append(struct table *table, const struct vb_matrix *rows, struct vb_error *error)
{
    static const char header[19] = "PGCOPY\n\377\r\n";
    if (!SQL_RUN(table->control, 0, error, "COPY %s FROM STDIN (FORMAT binary)", table->name))
        return false;
    g_autoptr(GString) bytes = g_string_new_len(header, sizeof header);
    bool sent = true;
    for (uint64_t row = 0; sent && row < rows->rows; row++) {
        put_row(bytes, table, table->next_id + row, vb_matrix_row(rows, row));
        if (bytes->len >= COPY_BYTES) {
            sent = PQputCopyData(table->control, bytes->str, (int)bytes->len) == 1;
            g_string_truncate(bytes, 0);
        }
    }
    sql_put_16(bytes, UINT16_MAX);
    sent = sent && PQputCopyData(table->control, bytes->str, (int)bytes->len) == 1;
    int ended = PQputCopyEnd(table->control, sent ? NULL : "rows were lost");
    table->next_id += rows->rows;
    return sql_succeeded(sql_result(table->control, ended, 0, error));
}

bool table_delete(struct table *table, const int64_t *ids, size_t count, struct vb_error *error)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(list, "%s%" PRId64, i ? "," : "", ids[i]);
    return SQL_RUN(table->control, 0, error, "DELETE FROM %s WHERE id = ANY ('{%s}')", table->name,
                   list->str);
}

/* Someone else's server keeps its own limit on memory. */
static bool allow_build(const struct table *table, struct vb_error *error)
{
    size_t megabytes = cluster_bytes(table->setup.dim, table->setup.rows) / 2 >> 20;
    return SQL_RUN(table->control, 0, error, "SET max_parallel_maintenance_workers = %u",
                   MIN(table->setup.build_threads - 1, 1024)) &&
           (!table->is_private ||
            SQL_RUN(table->control, 0, error, "SET maintenance_work_mem = '%zuMB'",
                    megabytes + LEAST_BUILD_MB));
}

/* Only exact search gets an index on the attribute: with one, the planner could bypass the vectors'
 * index. */
static bool create_index(const struct table *table, struct vb_error *error)
{
    const struct params *params = &table->params;
    if (params->method == EXACT)
        return !table->setup.filter ||
               SQL_RUN(table->control, 0, error, "CREATE INDEX %s_bucket ON %s (bucket)",
                       table->name, table->name);
    const char *method = method_names[params->method];
    g_autofree char *shape = params->method == HNSW
                                 ? g_strdup_printf("m = %" PRIu64 ", ef_construction = %" PRIu64,
                                                   params->m, params->ef_construction)
                                 : g_strdup_printf("lists = %" PRIu64, table_lists(table));
    return SQL_RUN(table->control, 0, error,
                   "CREATE INDEX %s_%s ON %s USING %s (embedding %s) WITH (%s)", table->name,
                   method, table->name, method, metrics[table->setup.metric].class_name, shape);
}

bool table_measure(struct table *table, struct vb_error *error)
{
    g_autoptr(PGresult) size = sql_ask(table->control, table->params.request_timeout, error,
                                       "SELECT pg_total_relation_size('%s')", table->name);
    table->bytes = size ? g_ascii_strtoull(PQgetvalue(size, 0, 0), NULL, 10) : 0;
    return size != NULL;
}

bool table_create(struct table *table, const struct vb_matrix *base, struct vb_error *error)
{
    const char *name = table->name;
    /* Sliced storage would cost a second lookup for each row of over 500 dimensions. */
    if (!SQL_RUN(table->control, 0, error,
                 "CREATE TABLE %s (id bigint, bucket integer, embedding vector(%zu)) "
                 "WITH (parallel_workers = %u); ALTER TABLE %s ALTER embedding SET STORAGE %s",
                 name, base->dim,
                 MIN(MAX(table->setup.build_threads, table->setup.engine_threads) - 1, 1024), name,
                 base->dim <= MAX_PLAIN_DIM ? "PLAIN" : "EXTERNAL"))
        return false;
    g_autofree char *made =
        g_strdup_printf("the table %s in the database %s", name, PQdb(table->control));
    vb_guard_announce(&table->guard, made);
    return table_append(table, base, error) && allow_build(table, error) &&
           SQL_RUN(table->control, 0, error, "ALTER TABLE %s ADD PRIMARY KEY (id)", name) &&
           SQL_RUN(table->control, 0, error, "VACUUM ANALYZE %s", name) &&
           create_index(table, error) && table_measure(table, error);
}

void table_close(struct table *table)
{
    PQfinish(table->control);
    vb_guard_dismiss(&table->guard);
    vb_daemon_stop(&table->server);
    g_free(table->address);
    g_free(table->name);
    g_free(table->version);
    g_free(table->search_path);
}
