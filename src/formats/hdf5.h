/* What the rest of src/formats needs from HDF5, beyond vb_format_hdf5. */
#ifndef VB_FORMATS_HDF5_H
#define VB_FORMATS_HDF5_H

#include "formats/rows.h"

/* Once a base or queries have been written over others, removes the file's usual truth, which is no
 * longer theirs, and sets `dropped_truth`. Writing the same values again keeps it. */
bool vb_hdf5_drop_stale_truth(struct vb_writer *writer, struct vb_error *error);

/* The names in a file's root, if it can be read. Release them with g_strfreev. */
char **vb_hdf5_list(const char *path);

/* The dataset that holds the distances for a dataset of ids: `distances` for `neighbors`, `dists`
 * for FLANN's `indices`, and otherwise `<ids>_distances`. Release it with g_free. */
char *vb_hdf5_distances_name(const char *ids);

/* A string attribute of the root, or NULL. Release it with g_free. */
char *vb_hdf5_get_attribute(const char *path, const char *attribute);
bool vb_hdf5_set_attribute(struct vb_writer *writer, const char *attribute, const char *value,
                           struct vb_error *error);

/* Sets the attributes by which ann-benchmarks knows dense floats of the writer's dimension. */
bool vb_hdf5_mark_dense(struct vb_writer *writer, struct vb_error *error);

#endif
