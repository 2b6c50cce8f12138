/* An engine's parameters: its defaults, then the settings put in. */
#ifndef VB_ENGINES_SETTINGS_H
#define VB_ENGINES_SETTINGS_H

#include <glib.h>
#include <jansson.h>

#include "vecbench/engine.h"

/* Owns copies of all its text. */
struct vb_settings {
    const struct vb_engine *engine;
    void *values;
    GArray *extra;  /* of struct vb_setting */
    GArray *given;  /* the same for all that was put in, as it was typed */
    json_t *build;  /* each parameter that has a value, by name: those that shape the index */
    json_t *search; /* and those that can change afterwards */
    GStringChunk *text;
};

#define VB_AUTO_SETTINGS __attribute__((cleanup(vb_settings_free))) struct vb_settings

bool vb_settings_init(struct vb_settings *settings, const struct vb_engine *engine,
                      struct vb_error *error);
void vb_settings_free(struct vb_settings *settings);

/* Replaces any earlier value. `search_time` insists that the parameter needs no new build. */
bool vb_settings_put(struct vb_settings *settings, const char *name, const char *value,
                     bool search_time, struct vb_error *error);

/* The same for a search parameter that is a whole number. */
bool vb_settings_put_count(struct vb_settings *settings, const char *name, uint64_t value,
                           struct vb_error *error);

/* Each item is "NAME=VALUE". */
bool vb_settings_put_all(struct vb_settings *settings, const struct vb_text_list *items,
                         bool search_time, struct vb_error *error);

bool vb_settings_copy(struct vb_settings *copy, const struct vb_settings *settings,
                      struct vb_error *error);

/* Fails if a required parameter has no value. */
bool vb_settings_check(const struct vb_settings *settings, struct vb_error *error);

/* Valid until the settings next change. */
struct vb_engine_params vb_settings_params(const struct vb_settings *settings);

#endif
