/* What the cuda plug-in offers for truth. It includes this, so this needs no library. */
#ifndef VB_DEVICE_LIBRARY_H
#define VB_DEVICE_LIBRARY_H

#include "vecbench/matrix.h"

#define VB_GPU_ADVICE "run scripts/plugins cuda (or cuvs) in the source tree (see docs/gpu.md)"

/* The distance is truth's, with an inner product negated. */
struct vb_device_hit {
    double distance;
    uint64_t id;
};

struct vb_device_search {
    const struct vb_matrix *rows, *queries; /* float32, and not yet checked */
    uint64_t first_id;
    enum vb_metric metric;
    size_t k;
    const uint8_t *filter; /* over these rows, or NULL */

    /* Gets a query's k nearest in order, or all that pass; is not called if none does. */
    void (*deliver)(void *context, uint64_t query, const struct vb_device_hit *hits, size_t count);
    void *context;
};

struct vb_device_library {
    /* Comes first. Unsupported without a GPU. */
    bool (*count_fitting_rows)(size_t dim, uint64_t *rows, struct vb_error *error);
    bool (*find_nearest)(const struct vb_device_search *search, struct vb_error *error);
};

/* The plug-in defines this. */
VB_API const struct vb_device_library *vb_device_library_v1(void);

#endif
