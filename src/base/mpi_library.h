/* What the mpi plug-in gives. It is one so that only a job with ranks pays to load Open MPI.
 * A failed transfer ends the whole job. One thread at a time may call these. */
#ifndef VB_BASE_MPI_LIBRARY_H
#define VB_BASE_MPI_LIBRARY_H

#include <stddef.h>

#include "vecbench/error.h"

struct vb_mpi_library {
    void (*start)(int *rank, int *count);
    void (*stop)(void);
    void (*send)(int to, const void *bytes, size_t size);

    /* Whether a message waits from `*from`, which is set to its sender if it was negative. */
    bool (*peek)(int *from, size_t *size);
    void (*receive)(int from, void *bytes, size_t size);
};

VB_API const struct vb_mpi_library *vb_mpi_library_v1(void);

#endif
