/* An engine's index. These calls name the engine in any error. */
#ifndef VB_ENGINES_INDEX_H
#define VB_ENGINES_INDEX_H

#include "engines/settings.h"

struct vb_index {
    const struct vb_engine *engine;
    void *state; /* what `create` returned */
};

#define VB_AUTO_INDEX __attribute__((cleanup(vb_index_destroy))) struct vb_index

/* An empty index. Once it is built or loaded, vb_index_tune applies the search-time settings. */
bool vb_index_create(struct vb_index *index, const struct vb_settings *settings,
                     const struct vb_engine_setup *setup, struct vb_error *error);
bool vb_index_build(const struct vb_index *index, const struct vb_matrix *base,
                    struct vb_error *error);
bool vb_index_tune(const struct vb_index *index, const struct vb_settings *settings,
                   struct vb_error *error);
struct vb_index_facts vb_index_describe(const struct vb_index *index);
void vb_index_destroy(struct vb_index *index);

/* What one thread passes to the engine's `search`. The second accepts NULL. */
void *vb_index_open_client(const struct vb_index *index, struct vb_error *error);
void vb_index_close_client(const struct vb_index *index, void *client);

/* Unsupported unless the engine serves the metric. */
bool vb_engine_check_metric(const struct vb_engine *engine, enum vb_metric metric,
                            struct vb_error *error);

/* The element type in which the engine gets rows that are stored as `stored`. */
enum vb_dtype vb_engine_dtype(const struct vb_engine *engine, enum vb_dtype stored);

/* Follows a failed callback: names the engine, and supplies a message if it gave none. False. */
bool vb_engine_failed(const struct vb_engine *engine, const char *callback, struct vb_error *error);

#endif
