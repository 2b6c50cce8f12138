/* Vector and truth files. A name's suffix picks the format: see docs/formats.md. */
#ifndef VECBENCH_FILES_H
#define VECBENCH_FILES_H

#include "vecbench/matrix.h"

/* What a file is read as. In HDF5 it picks the dataset when the name gives none. */
enum vb_role {
    VB_ROLE_BASE,    /* train */
    VB_ROLE_QUERIES, /* test */
    VB_ROLE_ANY,     /* the base, or else the ids of a truth file */
};

/* Reads the first `max_rows` rows (0: all) into dense memory, in the file's own element type.
 * Refuses NaN and infinity. The matrix borrows `path` as its name. */
VB_API bool vb_matrix_load(struct vb_matrix *matrix, const char *path, enum vb_role role,
                           uint64_t max_rows, struct vb_error *error);

/* The same, but maps the file where its layout allows: rows are then read-only and need not be
 * dense. The structure is checked and the values are not, so that they are read only once. */
VB_API bool vb_matrix_map(struct vb_matrix *matrix, const char *path, enum vb_role role,
                          uint64_t max_rows, struct vb_error *error);

/* Converts to the element type that the format demands; a value that does not fit is an error. */
VB_API bool vb_matrix_save(const struct vb_matrix *matrix, const char *path,
                           struct vb_error *error);

VB_API bool vb_neighbors_load(struct vb_neighbors *neighbors, const char *path,
                              struct vb_error *error);

/* Writes the distances too where the format has room for them. */
VB_API bool vb_neighbors_save(const struct vb_neighbors *neighbors, enum vb_metric metric,
                              const char *path, struct vb_error *error);

/* The same two, for callers that know the base's name: Parquet truth names the values of its `id`
 * column. If `base` is NULL, the ids are those of the base in the truth's folder. */
VB_API bool vb_neighbors_load_for(struct vb_neighbors *neighbors, const char *path,
                                  const char *base, struct vb_error *error);
VB_API bool vb_neighbors_save_for(const struct vb_neighbors *neighbors, enum vb_metric metric,
                                  const char *path, const char *base, struct vb_error *error);

#endif
