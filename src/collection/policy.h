/* How a collection takes writes and concurrent searches. docs/layers.md compares the choices. */
#ifndef VB_COLLECTION_POLICY_H
#define VB_COLLECTION_POLICY_H

#include "engines/index.h"

enum vb_write_policy {
    VB_WRITES_LAZY,
    VB_WRITES_DELTA
};

enum vb_concurrency_policy {
    VB_CONCURRENCY_LOCK,
    VB_CONCURRENCY_PARALLEL,
    VB_CONCURRENCY_BATCH
};

struct vb_policy {
    int writes, concurrency;
    double merge_share;
};

/* An engine inside the reference stack. Its table is the inner engine's, then the stack's, and its
 * values begin with the inner engine's own struct, so the same settings serve both. */
struct vb_stacked_engine {
    struct vb_engine engine;
    const struct vb_engine *inner;
    size_t policy_offset;
};

static inline const struct vb_stacked_engine *vb_stacked(const struct vb_settings *settings)
{
    return (const struct vb_stacked_engine *)settings->engine;
}

static inline const struct vb_policy *vb_policy_of(const struct vb_settings *settings)
{
    return (const void *)((const char *)settings->values + vb_stacked(settings)->policy_offset);
}

/* The same settings as the inner engine sees them. A view: do not change or release it. */
static inline struct vb_settings vb_inner_settings(const struct vb_settings *settings)
{
    struct vb_settings inner = *settings;
    inner.engine = vb_stacked(settings)->inner;
    return inner;
}

#endif
