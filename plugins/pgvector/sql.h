/* A connection to PostgreSQL, whose waits can be limited. */
#ifndef VB_PGVECTOR_SQL_H
#define VB_PGVECTOR_SQL_H

#include <glib.h>
#include <libpq-fe.h>
#include <stdint.h>

#include "vecbench/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGconn, PQfinish)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

/* libpq's own complaint would quote the text, and with it perhaps a password. */
bool sql_check_address(const char *address, struct vb_error *error);

/* `name` is how the server lists the session. */
PGconn *sql_connect(const char *address, const char *name, double timeout, struct vb_error *error);

/* The last result of what a call to libpq just sent, where `sent` is what that returned. A
 * `timeout` of 0 seconds sets no limit. NULL with VB_ERROR_REJECTED if the server refused,
 * VB_ERROR_TIMED_OUT, or VB_ERROR_FAILED if the connection is lost. After either of those two the
 * connection is of no more use. */
PGresult *sql_result(PGconn *connection, int sent, double timeout, struct vb_error *error);

PGresult *sql_ask(PGconn *connection, double timeout, struct vb_error *error, const char *format,
                  ...) G_GNUC_PRINTF(4, 5);

static inline bool sql_succeeded(PGresult *result)
{
    bool ok = result != NULL;
    PQclear(result);
    return ok;
}

#define SQL_RUN(...) sql_succeeded(sql_ask(__VA_ARGS__))

/* PostgreSQL's binary forms are big-endian. */
void sql_put_16(GString *bytes, uint16_t value);
void sql_put_32(GString *bytes, uint32_t value);
void sql_put_64(GString *bytes, uint64_t value);
void sql_put_vector(GString *bytes, const float *values, size_t dim);

#endif
