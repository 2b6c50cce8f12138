/* What hdf5_read.c and hdf5_write.c share. */
#ifndef VB_FORMATS_HDF5_LIBRARY_H
#define VB_FORMATS_HDF5_LIBRARY_H

#include "formats/hdf5.h"

#if VB_HAVE_HDF5
#include "formats/hdf5_ids.h"

/* For each vb_content, the datasets to look for, ending with NULL. */
extern const char *const vb_hdf5_usual_names[][4];

/* Sets the error from the library's own, so call it straight after the call that failed. */
bool vb_hdf5_fail(struct vb_error *error, const char *name, const char *action);

/* The little-endian type, which the caller releases. */
hid_t vb_hdf5_type(enum vb_dtype dtype);

static inline bool vb_hdf5_exists(hid_t file, const char *name)
{
    return H5Lexists(file, name, H5P_DEFAULT) > 0;
}

#endif

bool vb_hdf5_read_header(struct vb_reader *reader, struct vb_error *error);
bool vb_hdf5_write_header(struct vb_writer *writer, struct vb_error *error);

#endif
