/* The HTTP engine: drives any server that has the routes of OpenViking's vector service. An engine
 * built on it supplies `create`, which calls vb_remote_create, and may wrap any other callback. */
#ifndef VB_SERVICE_REMOTE_H
#define VB_SERVICE_REMOTE_H

#include <stdatomic.h>

#include "base/daemon.h"
#include "service/http.h"
#include "vecbench/engine.h"

struct vb_remote_params {
    const char *url;
    double request_timeout;
};

/* The rows of an option table for the vb_remote_params at offset `at`. */
/* clang-format off */
#define VB_REMOTE_TIMEOUT_OPTION(at) \
    {.name = "request_timeout", .type = VB_OPTION_SECONDS, .fallback = "30s", .min = 0.001, \
     .offset = (at) + offsetof(struct vb_remote_params, request_timeout), \
     .help = "a search that takes longer is counted as timed out"}
#define VB_REMOTE_OPTIONS(at) \
    {.name = "url", .type = VB_OPTION_TEXT, .placeholder = "URL", \
     .offset = (at) + offsetof(struct vb_remote_params, url), \
     .help = "a server that is already running; $VECBENCH_TOKEN is sent to it"}, \
    VB_REMOTE_TIMEOUT_OPTION(at)
/* clang-format on */

struct vb_remote_spec {
    struct vb_remote_params params;
    struct vb_daemon_spec server; /* started if there is no URL. Its data goes in setup.folder */
    const char *quant;            /* the index's "Quant": "float" or "int8" */
};

struct vb_remote {
    struct vb_engine_setup setup;
    struct vb_daemon daemon;
    struct vb_http *control; /* for all but searches */
    char *url, *collection;
    const char *token, *quant;
    double request_timeout;
    struct vb_guard dropper; /* of the collection, on a server that the user named */
    atomic_bool changed;     /* since the last answer: a search may have to wait for a rebuild */
    uint64_t rows;           /* ever stored */
    void *extension;         /* for the engine that is built on this one */
};

/* Copies what it needs of `spec`. */
struct vb_remote *vb_remote_create(const struct vb_engine_setup *setup,
                                   const struct vb_remote_spec *spec, struct vb_error *error);

/* Posts `body`, which it releases, and returns the reply. A "code" other than 0 is an error. */
json_t *vb_remote_call(const struct vb_remote *remote, const char *path, json_t *body,
                       struct vb_error *error);

bool vb_remote_build(void *index, const struct vb_matrix *base, struct vb_error *error);
bool vb_remote_reopen(void *index, struct vb_error *error);
void *vb_remote_open_client(void *index, struct vb_error *error);
void vb_remote_close_client(void *handle);
bool vb_remote_search(void *handle, const struct vb_search *search, struct vb_error *error);
bool vb_remote_insert(void *index, const struct vb_matrix *rows, struct vb_error *error);
bool vb_remote_remove(void *index, const int64_t *ids, size_t count, struct vb_error *error);
void vb_remote_describe(void *index, struct vb_index_facts *facts); /* sets `server` alone */
void vb_remote_destroy(void *index);

/* All of a vb_engine but its name, summary, options, `layers`, `create`, `describe` and `destroy`.
 */
#define VB_REMOTE_ENGINE                                                                        \
    .abi = VB_ENGINE_ABI, .flags = VB_ENGINE_FILTERS,                                           \
    .metrics = 1 << VB_L2 | 1 << VB_IP | 1 << VB_COSINE, .dtypes = 1 << VB_FLOAT32,             \
    .build = vb_remote_build, .reopen = vb_remote_reopen, .open_client = vb_remote_open_client, \
    .close_client = vb_remote_close_client, .search = vb_remote_search,                         \
    .insert = vb_remote_insert, .remove = vb_remote_remove

#endif
