/* The database is built in memory, so that it is saved whole or not at all like any report. */
#include "report/formats.h"

#if VB_HAVE_SQLITE

#include <lazy/sqlite.h>
#include <math.h>

#include "report/text.h"
#include "results/record.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* Creates a table and returns the statement that inserts a row, or NULL. */
static sqlite3_stmt *create_table(sqlite3 *db, const char *name, const char *columns)
{
    g_autoptr(GString) slots = g_string_new("?");
    for (const char *comma = columns; (comma = strchr(comma, ',')); comma++)
        g_string_append(slots, ",?");
    char *create = sqlite3_mprintf("CREATE TABLE \"%w\" (%s)", name, columns);
    char *insert = sqlite3_mprintf("INSERT INTO \"%w\" VALUES (%s)", name, slots->str);
    sqlite3_stmt *statement = NULL;
    if (create && insert && sqlite3_exec(db, create, NULL, NULL, NULL) == SQLITE_OK)
        sqlite3_prepare_v2(db, insert, -1, &statement, NULL);
    sqlite3_free(create);
    sqlite3_free(insert);
    return statement;
}

/* Texts are lent until here. To bind a copy can fail, which would leave NULL in the row. */
static bool insert_row(sqlite3_stmt *statement)
{
    bool ok = sqlite3_step(statement) == SQLITE_DONE && sqlite3_reset(statement) == SQLITE_OK;
    sqlite3_clear_bindings(statement);
    return ok;
}

static bool insert_texts(sqlite3_stmt *statement, const char *const *texts)
{
    for (int i = 0; i < sqlite3_bind_parameter_count(statement); i++)
        sqlite3_bind_text(statement, i + 1, texts[i], -1, SQLITE_STATIC);
    return insert_row(statement);
}

static bool write_cases(sqlite3 *db, const GPtrArray *cases)
{
    g_autoptr(GString) columns = g_string_new(NULL);
    for (const struct vb_field *field = vb_result_fields; field->path; field++) {
        g_autofree char *name = vb_export_column(field);
        const char *type = field->type == VB_FIELD_REAL ? "REAL"
                           : vb_field_is_number(field)  ? "INTEGER"
                                                        : "TEXT";
        vb_append(columns, name, " ", type, ", ", NULL);
    }
    g_autoptr(sqlite3_stmt) insert =
        create_table(db, "cases", g_string_append(columns, "json TEXT")->str);
    bool ok = insert;
    for (size_t i = 0; ok && i < cases->len; i++) {
        const struct vb_result *c = cases->pdata[i];
        int slot = 1;
        for (const struct vb_field *field = vb_result_fields; field->path; field++, slot++)
            if (vb_field_is_number(field)) /* SQLite stores NaN as NULL */
                sqlite3_bind_double(insert, slot, vb_field_number(field, c));
            else
                sqlite3_bind_text(insert, slot, vb_field_text(field, c), -1, SQLITE_STATIC);
        sqlite3_bind_text(insert, slot, c->line.text, (int)c->line.length, SQLITE_STATIC);
        ok = insert_row(insert);
    }
    return ok;
}

static bool write_runs(sqlite3 *db, const json_t *runs)
{
    g_autoptr(sqlite3_stmt) insert =
        create_table(db, "runs", "id TEXT, name TEXT, started TEXT, json TEXT");
    bool ok = insert;
    for (size_t i = 0; ok && i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        g_autofree char *line = vb_record_line(run);
        ok = insert_texts(
            insert, (const char *[]){json_string_value(json_object_get(run, "id")),
                                     json_string_value(json_object_get(run, "name")),
                                     json_string_value(json_object_get(run, "started")), line});
    }
    return ok;
}

/* One table for each scoreboard that has records. */
static bool write_scores(sqlite3 *db, const json_t *scores, const char *kind)
{
    g_autoptr(sqlite3_stmt) insert = NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(scores); i++) {
        const json_t *record = json_array_get(scores, i);
        if (!vb_record_is(record, kind))
            continue;
        g_autofree char *line = vb_record_line(record);
        insert =
            insert ? insert : create_table(db, kind, "id TEXT, run TEXT, label TEXT, json TEXT");
        ok = insert &&
             insert_texts(insert, (const char *[]){
                                      json_string_value(json_object_get(record, "id")),
                                      json_string_value(json_object_get(record, "run")),
                                      json_string_value(json_object_get(record, "label")), line});
    }
    return ok;
}

static bool write_findings(sqlite3 *db, const GArray *topics)
{
    g_autoptr(sqlite3_stmt) insert = create_table(
        db, "findings", "topic TEXT, headline TEXT, detail TEXT, context TEXT, caveats TEXT");
    bool ok = insert;
    for (size_t t = 0; t < topics->len; t++) {
        const struct vb_topic *topic = &g_array_index(topics, struct vb_topic, t);
        for (size_t i = 0; ok && i < topic->findings->len; i++) {
            const struct vb_finding *finding = topic->findings->pdata[i];
            g_autofree char *caveats = g_strjoinv("\n", finding->caveats);
            ok = insert_texts(insert, (const char *[]){topic->title, finding->headline,
                                                       finding->detail, finding->context, caveats});
        }
    }
    return ok;
}

/* In such a table, the columns from `qps` on are real. */
static bool write_suite_table(sqlite3 *db, const char *name, const json_t *rows)
{
    g_autoptr(GString) columns = g_string_new(NULL);
    const char *column = NULL, *type = " INTEGER";
    json_t *value = NULL;
    json_object_foreach (json_array_get(rows, 0), column, value) {
        type = strcmp(column, "qps") == 0 ? " REAL" : type;
        vb_append(columns, columns->len ? ", " : "", column, type, NULL);
    }
    g_autoptr(sqlite3_stmt) insert = create_table(db, name, columns->str);
    bool ok = insert;
    for (size_t i = 0; ok && i < json_array_size(rows); i++) {
        int slot = 1;
        json_object_foreach (json_array_get(rows, i), column, value)
            sqlite3_bind_double(insert, slot++,
                                json_is_null(value) ? NAN : json_number_value(value));
        ok = insert_row(insert);
    }
    return ok;
}

static bool write_tables(sqlite3 *db, const struct vb_report *report, json_t *suite_tables)
{
    const struct vb_cases *cases = report->study->cases;
    if (!suite_tables)
        return write_cases(db, cases->items) && write_runs(db, cases->runs) &&
               write_scores(db, report->study->cases->scores, "memory") &&
               write_scores(db, report->study->cases->scores, "agent") &&
               write_findings(db, report->topics);
    const char *name = NULL;
    json_t *rows = NULL;
    json_object_foreach (suite_tables, name, rows)
        if (!write_suite_table(db, name, rows))
            return false;
    return true;
}

bool vb_write_sqlite(const struct vb_report *report, GString *out, struct vb_error *error)
{
    if (!vb_lazy_load(VB_LIBSQLITE, error))
        return false;
    json_auto_t *suite_tables = NULL;
    if (report->spec->schema == VB_SCHEMA_FAISS_SUITE) {
        suite_tables = vb_faiss_suite_tables(report, error);
        if (!suite_tables)
            return false;
    }
    g_autoptr(sqlite3) db = NULL;
    sqlite3_int64 size = 0;
    bool ok = sqlite3_open(":memory:", &db) == SQLITE_OK &&
              sqlite3_exec(db, "BEGIN", NULL, NULL, NULL) == SQLITE_OK &&
              write_tables(db, report, suite_tables) &&
              sqlite3_exec(db, "COMMIT", NULL, NULL, NULL) == SQLITE_OK;
    unsigned char *bytes = ok ? sqlite3_serialize(db, "main", &size, 0) : NULL;
    if (!bytes) /* mprintf and serialize fail only for want of memory, and leave no message */
        return VB_FAIL(error, "%s: SQLite: %s", report->spec->output,
                       sqlite3_errcode(db) ? sqlite3_errmsg(db) : sqlite3_errstr(SQLITE_NOMEM));
    g_string_append_len(out, (const char *)bytes, size);
    sqlite3_free(bytes);
    return true;
}

#else

bool vb_write_sqlite(const struct vb_report *report, GString *out, struct vb_error *error)
{
    (void)out;
    return VB_UNSUPPORTED(error, "%s: this build has no SQLite: install libsqlite3-dev and rebuild",
                          report->spec->output);
}

#endif
