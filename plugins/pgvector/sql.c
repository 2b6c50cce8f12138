#include "pgvector/sql.h"

#include <math.h>
#include <poll.h>
#include <string.h>

static const char query_canceled[] = "57014";

static void explain(struct vb_error *error, enum vb_error_kind kind, const char *context,
                    const char *message)
{
    g_autoptr(GRegex) gaps = g_regex_new("\\s+", G_REGEX_RAW, 0, NULL);
    g_autofree char *line = g_regex_replace_literal(gaps, message, -1, 0, " ", 0, NULL);
    vb_error_set(error, kind, "%s: %s", context, g_strstrip(line));
}

bool sql_check_address(const char *address, struct vb_error *error)
{
    PQconninfoOption *options = PQconninfoParse(address, NULL);
    bool ok = options != NULL;
    /* An unescaped @ or / leaves part of the password in a field that messages quote. */
    for (const PQconninfoOption *option = options; ok && option->keyword; option++) {
        bool is_port = strcmp(option->keyword, "port") == 0;
        if (option->val && is_port)
            ok = !option->val[strspn(option->val, "0123456789, ")];
        else if (option->val && strstr(address, "://") &&
                 g_strv_contains((const char *[]){"host", "dbname", NULL}, option->keyword))
            ok = !*option->val || !strchr(option->val + 1, '@');
    }
    PQconninfoFree(options);
    return ok || VB_BAD_USAGE(error, "connection is neither postgresql://USER@HOST:PORT/DATABASE "
                                     "(write @ and / in a password as %%40 and %%2F) nor "
                                     "'host=HOST port=PORT user=USER dbname=DATABASE'");
}

static void ignore_notice(void *unused, const char *notice)
{
    (void)unused, (void)notice;
}

PGconn *sql_connect(const char *address, const char *name, double timeout, struct vb_error *error)
{
    g_autofree char *seconds = g_strdup_printf("%.0f", CLAMP(ceil(timeout), 2, 1e6));
    const char *keys[] = {"connect_timeout", "dbname", "application_name", NULL};
    const char *values[] = {seconds, address, name, NULL};
    g_autoptr(PGconn) connection = PQconnectdbParams(keys, values, true);
    if (PQstatus(connection) != CONNECTION_OK) {
        explain(error, VB_ERROR_FAILED, "cannot connect", PQerrorMessage(connection));
        return NULL;
    }
    PQsetNoticeProcessor(connection, ignore_notice, NULL);
    return g_steal_pointer(&connection);
}

/* False at the deadline. A lost connection counts as an answer. */
static bool await_answer(PGconn *connection, int64_t deadline_us)
{
    while (deadline_us && PQisBusy(connection)) {
        struct pollfd socket = {.fd = PQsocket(connection), .events = POLLIN};
        int64_t left_ms = (deadline_us - g_get_monotonic_time() + 999) / 1000;
        if (left_ms <= 0)
            return false;
        if (poll(&socket, 1, (int)MIN(left_ms, INT_MAX)) > 0 && !PQconsumeInput(connection))
            break;
    }
    return true;
}

static bool check_result(PGconn *connection, const PGresult *result, struct vb_error *error)
{
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_COPY_IN)
        return true;
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (PQstatus(connection) != CONNECTION_OK || !message)
        explain(error, VB_ERROR_FAILED, "the connection was lost", PQerrorMessage(connection));
    else
        explain(error, g_strcmp0(state, query_canceled) ? VB_ERROR_REJECTED : VB_ERROR_TIMED_OUT,
                "the server refused", message);
    return false;
}

PGresult *sql_result(PGconn *connection, int sent, double timeout, struct vb_error *error)
{
    if (sent != 1) { /* what waits to be read, if anything, is an earlier command's */
        check_result(connection, NULL, error);
        return NULL;
    }
    int64_t deadline_us = timeout > 0 ? g_get_monotonic_time() + (int64_t)(timeout * 1e6) : 0;
    g_autoptr(PGresult) last = NULL;
    while (PQresultStatus(last) != PGRES_COPY_IN) {
        if (!await_answer(connection, deadline_us)) {
            vb_error_set(error, VB_ERROR_TIMED_OUT, "no answer within %g s", timeout);
            return NULL;
        }
        PGresult *next = PQgetResult(connection);
        if (!next)
            break;
        PQclear(last);
        last = next;
    }
    return check_result(connection, last, error) ? g_steal_pointer(&last) : NULL;
}

PGresult *sql_ask(PGconn *connection, double timeout, struct vb_error *error, const char *format,
                  ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return sql_result(connection, PQsendQuery(connection, text), timeout, error);
}

void sql_put_16(GString *bytes, uint16_t value)
{
    g_string_append_len(bytes, (const char *)&(uint16_t){GUINT16_TO_BE(value)}, sizeof value);
}

void sql_put_32(GString *bytes, uint32_t value)
{
    g_string_append_len(bytes, (const char *)&(uint32_t){GUINT32_TO_BE(value)}, sizeof value);
}

void sql_put_64(GString *bytes, uint64_t value)
{
    g_string_append_len(bytes, (const char *)&(uint64_t){GUINT64_TO_BE(value)}, sizeof value);
}

void sql_put_vector(GString *bytes, const float *values, size_t dim)
{
    sql_put_16(bytes, (uint16_t)dim);
    sql_put_16(bytes, 0);
    size_t start = bytes->len;
    char *out = g_string_set_size(bytes, start + dim * sizeof(float))->str + start;
    for (size_t i = 0; i < dim; i++) {
        uint32_t bits;
        memcpy(&bits, values + i, sizeof bits);
        bits = GUINT32_TO_BE(bits);
        memcpy(out + i * sizeof bits, &bits, sizeof bits);
    }
}
