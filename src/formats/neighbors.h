/* More about truth files than vecbench/files.h says. */
#ifndef VB_FORMATS_NEIGHBORS_H
#define VB_FORMATS_NEIGHBORS_H

#include "vecbench/files.h"

/* The metric that an HDF5 file's `distance` attribute names. False if the file cannot be read, is
 * of another format, or has no such attribute or one that is not among our metrics. */
bool vb_file_metric(const char *name, enum vb_metric *metric);

/* Whether vb_neighbors_save keeps the distances under this name. */
bool vb_file_keeps_distances(const char *name);

/* The largest id that vb_neighbors_save can write under this name. */
int64_t vb_file_largest_id(const char *name);

/* Whether truth under this name holds the values of the base's `id` column, and not its rows. */
bool vb_file_names_ids(const char *name);

/* vb_neighbors_save, for distances that may be of no known metric (NULL). */
bool vb_neighbors_write(const struct vb_neighbors *neighbors, const enum vb_metric *metric,
                        const char *name, struct vb_error *error);

#endif
