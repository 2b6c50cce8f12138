/* The one table that a case stores its rows in, and its index. */
#ifndef VB_PGVECTOR_TABLE_H
#define VB_PGVECTOR_TABLE_H

#include "base/daemon.h"
#include "pgvector/sql.h"
#include "vecbench/engine.h"

enum {
    MAX_LISTS = 32768
};

enum method {
    EXACT,
    HNSW,
    IVFFLAT
};

extern const char *const method_names[];

struct params {
    const char *connection, *postgres;
    double request_timeout;
    int method;
    uint64_t m, ef_construction, lists, ef_search, probes;
    bool iterative_scan;
};

struct table {
    struct vb_engine_setup setup;
    struct params params; /* without its text */
    char *address, *name, *version;
    char *search_path; /* the user's, with pgvector's schema added */
    bool is_private;   /* vecbench started the server */
    struct vb_daemon server;
    struct vb_guard guard;
    PGconn *control; /* for all but searches */
    uint64_t next_id, bytes;
};

/* Starts or reaches the server, and checks that it has pgvector. */
bool table_connect(struct table *table, const struct params *params, struct vb_error *error);
bool table_create(struct table *table, const struct vb_matrix *base, struct vb_error *error);
bool table_measure(struct table *table, struct vb_error *error);
bool table_append(struct table *table, const struct vb_matrix *rows, struct vb_error *error);
bool table_delete(struct table *table, const int64_t *ids, size_t count, struct vb_error *error);

/* Drops the table, or stops the server that was started for it. */
void table_close(struct table *table);

const char *table_operator(const struct table *table);
uint64_t table_lists(const struct table *table);

#endif
