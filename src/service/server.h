/* The reference server: HTTP, who may ask, and how much. */
#ifndef VB_SERVICE_SERVER_H
#define VB_SERVICE_SERVER_H

#include "engines/index.h"

#define VB_NO_SERVER \
    "this build has no server; install liblmdb-dev and libmicrohttpd-dev, and build again"

struct vb_server_spec {
    const char *host;  /* an IPv4 or IPv6 address */
    unsigned port;     /* 0: a free one */
    const char *token; /* may be NULL or empty, on loopback only */
    const char *folder;
    const struct vb_settings *settings; /* of an engine at the collection layer */
    struct vb_engine_setup setup;
    void (*warn)(const char *message); /* of trouble in the background; may be NULL */
};

/* It listens once every stored record has been read. All that `spec` points to must outlive it. */
struct vb_server *vb_server_start(const struct vb_server_spec *spec, struct vb_error *error);
const char *vb_server_url(const struct vb_server *server);

/* Waits for the requests in hand. */
void vb_server_stop(struct vb_server *server);

#endif
