/* JSON over one kept-alive HTTP connection, for one thread at a time. */
#ifndef VB_SERVICE_HTTP_H
#define VB_SERVICE_HTTP_H

#include <glib.h>
#include <jansson.h>

#include "vecbench/error.h"

/* The variables that hold a server's token, a model endpoint's key, and the keys of an embedder
 * and a judge that have endpoints of their own. */
#define VB_SERVER_TOKEN "VECBENCH_TOKEN"
#define VB_EMBEDDING_KEY "OPENAI_API_KEY"
#define VB_OWN_EMBEDDER_KEY "VECBENCH_EMBEDDER_KEY"
#define VB_OWN_JUDGE_KEY "VECBENCH_JUDGE_KEY"

typedef struct vb_http vb_http;

/* A URL is recorded with the results, so it must hold no secret. */
bool vb_http_check_url(const char *url, struct vb_error *error);

/* `url` is what every path follows. `token` is sent as a bearer token, and may be NULL. */
struct vb_http *vb_http_open(const char *url, const char *token, struct vb_error *error);
void vb_http_close(struct vb_http *http);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(vb_http, vb_http_close)

/* Posts `body`, or gets if it is NULL, and returns the reply, which lasts until the next call.
 * A `timeout` of 0 seconds sets no limit. NULL with VB_ERROR_REJECTED for a status other than 2xx,
 * VB_ERROR_TIMED_OUT, or VB_ERROR_FAILED if the connection is refused or lost. */
const GString *vb_http_send(struct vb_http *http, const char *path, const GString *body,
                            double timeout, struct vb_error *error);

/* How the last request ended. */
struct vb_http_ending {
    long status;        /* 0 unless a whole reply came */
    bool unreachable;   /* no connection could be made */
    double retry_after; /* the seconds that the server asks for; negative if it names none */
};

struct vb_http_ending vb_http_ending(struct vb_http *http);

/* A server's words on one line, for a message: without the keys that it may have quoted back.
 * Release with g_free. */
char *vb_http_quote(const char *words);

/* A reply that is to be kept, with any key in it masked. Release with g_free. */
char *vb_http_mask_keys(const char *reply);

/* A reply that is no JSON is VB_ERROR_REJECTED. */
json_t *vb_http_parse(const char *path, const GString *reply, struct vb_error *error);

/* Sends and parses. Releases `body`. */
json_t *vb_http_call(struct vb_http *http, const char *path, json_t *body, double timeout,
                     struct vb_error *error);

#endif
