/* For the files that call the HDF5 library, under VB_HAVE_HDF5. */
#ifndef VB_FORMATS_HDF5_IDS_H
#define VB_FORMATS_HDF5_IDS_H

#include <lazy/hdf5.h>

/* Call it before any other use of the library. */
static inline bool vb_hdf5_start(struct vb_error *error)
{
    if (!vb_lazy_load(VB_LIBHDF5, error))
        return false;
    H5dont_atexit(); /* its exit handler crashes on a file that could not be closed */
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    return true;
}

static inline void vb_hdf5_release(const hid_t *id)
{
    if (*id >= 0)
        H5Idec_ref(*id);
}

#define VB_AUTO_HDF5 __attribute__((cleanup(vb_hdf5_release))) hid_t

#endif
