/* Independent uniform values. */
#ifndef VB_DATA_UNIFORM_H
#define VB_DATA_UNIFORM_H

#include <stddef.h>

#include "base/progress.h"
#include "base/random.h"
#include "vecbench/error.h"

/* In [low, high), or all `low` if the two are equal. */
void vb_fill_uniform(struct vb_random *random, float *values, size_t count, float low, float high);

struct vb_uniform_spec {
    uint64_t rows, dim, seed;
    double min, max; /* cast to the file's type: integers span [min, max], floats [min, max) */
    const struct vb_progress *progress; /* may be NULL */
};

bool vb_uniform_file(const struct vb_uniform_spec *spec, const char *name, struct vb_error *error);

#endif
