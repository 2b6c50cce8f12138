/* The routes of OpenViking's vector service, on a catalog. docs/serve.md describes them. */
#ifndef VB_SERVICE_ROUTES_H
#define VB_SERVICE_ROUTES_H

#include "service/allowance.h"
#include "service/seats.h"

enum {
    VB_MAX_HITS = 10000
};

struct vb_request {
    const char *method, *path;
    const char *collection; /* from the query string, or NULL */
    const GString *body;
    struct vb_allowance *allowance; /* for the body and the reply together */
    struct vb_seats *seats;
    unsigned connection; /* as for vb_visit_begin */
};

/* Each writes the reply and returns the HTTP status. */
unsigned vb_route(struct vb_catalog *catalog, const struct vb_request *request, GString *reply);
unsigned vb_route_refuse(unsigned status, const char *message, GString *reply);

/* For the header Allow, or NULL if there is no such route. */
const char *vb_route_methods(const char *path);

#endif
