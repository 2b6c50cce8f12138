/* From one file to another: all the rows, the first ones or a sample, in any format. */
#ifndef VB_DATA_COPY_H
#define VB_DATA_COPY_H

#include "base/progress.h"
#include "vecbench/matrix.h"

struct vb_copy_spec {
    uint64_t rows; /* the first ones, where 0 means all; or the size of the sample */
    bool sample;
    uint64_t seed;
    bool normalize;
    bool cut;                           /* as in vb_conversion */
    const struct vb_progress *progress; /* may be NULL */
};

/* What the user should be told: everything in which the copy differs from its source. */
struct vb_copy_report {
    enum vb_dtype to;
    uint64_t changed_values; /* rounded or cut */
    uint64_t zero_rows;      /* left as they were by `normalize` */
    bool dropped_distances;
    bool dropped_truth;      /* as in vb_writer */
    char picked_dataset[16]; /* the HDF5 dataset read, if the source's name gave none */
};

bool vb_copy(const char *source, const char *target, const struct vb_copy_spec *spec,
             struct vb_copy_report *report, struct vb_error *error);

#endif
