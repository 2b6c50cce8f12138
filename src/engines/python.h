/* The callbacks of the `python` engine, for an engine that is built on a Python class. */
#ifndef VB_ENGINES_PYTHON_H
#define VB_ENGINES_PYTHON_H

#include "vecbench/engine.h"

/* The folder that holds the package `vecbench`. Release with g_free. */
char *vb_python_folder(void);

/* Fills in the words of `host`. */
void vb_python_host(const char *interpreter, const char **words);

/* The constructor's keywords are params->extra. */
void *vb_python_create(const char *class_name, const struct vb_engine_setup *setup,
                       const struct vb_engine_params *params, struct vb_error *error);

bool vb_python_build(void *index, const struct vb_matrix *base, struct vb_error *error);
void *vb_python_open_client(void *index, struct vb_error *error);
void vb_python_close_client(void *state);
bool vb_python_search(void *state, const struct vb_search *search, struct vb_error *error);
void vb_python_describe(void *index, struct vb_index_facts *facts);
void vb_python_destroy(void *index);

/* For a class that has methods of these names. */
bool vb_python_insert(void *index, const struct vb_matrix *rows, struct vb_error *error);
bool vb_python_remove(void *index, const int64_t *ids, size_t count, struct vb_error *error);
bool vb_python_reopen(void *index, struct vb_error *error);

#define VB_PYTHON_ENGINE                                                          \
    .abi = VB_ENGINE_ABI, .dtypes = 1 << VB_FLOAT32, .build = vb_python_build,    \
    .open_client = vb_python_open_client, .close_client = vb_python_close_client, \
    .search = vb_python_search, .describe = vb_python_describe, .destroy = vb_python_destroy

#endif
