/* A complete dataset for another benchmark: base, queries and truth, in that tool's conventions. */
#ifndef VB_EXACT_EXPORT_H
#define VB_EXACT_EXPORT_H

#include "base/progress.h"
#include "vecbench/matrix.h"

enum vb_export_tool {
    VB_EXPORT_ANN_BENCHMARKS,
    VB_EXPORT_BIG_ANN,
    VB_EXPORT_CUVS_BENCH,
    VB_EXPORT_VECTORDBBENCH,
};

extern const char *const vb_export_tool_names[]; /* ends with NULL */

struct vb_export_spec {
    const char *base, *queries;
    const char *output; /* a new HDF5 file for ann-benchmarks, and a new folder for the others */
    enum vb_export_tool tool;
    enum vb_metric metric; /* l2, ip or cosine */
    uint64_t k;
    uint64_t rows, query_rows, threads, memory; /* 0: all */
    const struct vb_progress *progress;         /* may be NULL */
};

/* Truth is of the values as they are written. `*rounded` counts those that had to change. */
bool vb_export(const struct vb_export_spec *spec, uint64_t *rounded, struct vb_error *error);

#endif
