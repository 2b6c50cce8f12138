/* What `index` and `benchmark` share: the faiss engine, and a stdout that Faiss cannot write to. */
#ifndef VB_CLI_SUITE_FAISS_H
#define VB_CLI_SUITE_FAISS_H

#include "engines/index.h"

/* Loads the plug-in and fills in its defaults. From here on, stdout leads to stderr, and a crash
 * ends the program with an error that names `index_path`. */
bool vb_suite_start_faiss(struct vb_settings *settings, const char *index_path,
                          struct vb_error *error);

/* Writes to the real stdout, at once. */
bool vb_suite_print(const char *text, struct vb_error *error);

/* Puts in Faiss's "name=number" items, which commas or spaces divide. */
bool vb_suite_put_parameters(struct vb_settings *settings, const char *text,
                             struct vb_error *error);

/* An empty index, which must get `dim` dimensions unless that is 0. It is given no thread counts:
 * as in the original, OpenMP is left to the environment. */
bool vb_suite_create_index(struct vb_index *index, const struct vb_settings *settings, size_t dim,
                           struct vb_error *error);
bool vb_suite_load_index(const struct vb_index *index, const char *path, struct vb_error *error);

#endif
