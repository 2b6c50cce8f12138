/* Independent uniform values. */
#ifndef VB_DATA_UNIFORM_H
#define VB_DATA_UNIFORM_H

#include <stddef.h>

#include "base/progress.h"
#include "base/random.h"
#include "vecbench/error.h"

/* In [low, high), or all `low` if the two are equal. */
void vb_fill_uniform(struct vb_random *random, float *values, size_t count, float low, float high);

/* One table for each instruction set, all with the same results. A call uses no more than `count`
 * keys, from `key` on. Integers are `low` plus 0 to `last`, wrapping round. */
struct vb_uniform_kernels {
    void (*floats)(uint64_t key, float *values, size_t count, float low, float high);
    void (*bytes)(uint64_t key, uint8_t *values, size_t count, uint8_t low, uint8_t last);
    void (*integers)(uint64_t key, uint32_t *values, size_t count, uint32_t low, uint32_t last);
};

extern const struct vb_uniform_kernels vb_uniform_scalar, vb_uniform_avx2, vb_uniform_avx512;

struct vb_uniform_spec {
    uint64_t rows, dim, seed;
    double min, max; /* cast to the file's type: integers span [min, max], floats [min, max) */
    const struct vb_progress *progress; /* may be NULL */
};

bool vb_uniform_file(const struct vb_uniform_spec *spec, const char *name, struct vb_error *error);

#endif
