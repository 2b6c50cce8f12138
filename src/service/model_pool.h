/* Requests to one endpoint, over a bounded number of connections, tried again when that may help.
 */
#ifndef VB_SERVICE_MODEL_POOL_H
#define VB_SERVICE_MODEL_POOL_H

#include "service/http.h"
#include "service/model.h"

struct vb_pool {
    const struct vb_model_params *params;
    const char *url, *key;
    GPtrArray *connections; /* opened as needed */
    bool reached;           /* ever */
    uint64_t requests, retries;
};

/* The callbacks run one at a time. */
struct vb_pool_work {
    const char *path, *label;
    size_t count;
    void *context;
    const struct vb_progress *progress;

    GString *(*request)(void *context, size_t job);

    /* `reply` is NULL if the request failed for good, and `error` then says why. False ends the
     * work. */
    bool (*take)(void *context, size_t job, const GString *reply, double seconds,
                 struct vb_error *error);
};

/* Also ends early if the endpoint cannot be reached, refuses the key, or fails again and again.
 * Replies that are under way are still taken then, as they are paid for. */
bool vb_pool_run(struct vb_pool *pool, const struct vb_pool_work *work, struct vb_error *error);
void vb_pool_close(struct vb_pool *pool);

#endif
