/* What a vector file holds, and which of its rows would trouble a benchmark. */
#ifndef VB_DATA_INSPECT_H
#define VB_DATA_INSPECT_H

#include "base/progress.h"
#include "vecbench/matrix.h"

struct vb_inspection {
    const char *format;
    char dataset[256], datasets[1024]; /* in HDF5: the one described, and all in the root */
    uint64_t rows, dim;
    enum vb_dtype dtype;
    bool has_distances;
    uint64_t hash; /* vb_matrix_hash */
    uint64_t zero_rows, non_finite_rows;
    uint64_t duplicate_rows;  /* those that equal an earlier row */
    uint64_t queries_in_base; /* those that equal a row, once rounded to its type */
};

/* One pass, with at most 64 bytes of memory a distinct row. `queries` may be NULL. */
bool vb_inspect(const char *name, const struct vb_matrix *queries,
                const struct vb_progress *progress, struct vb_inspection *inspection,
                struct vb_error *error);

#endif
