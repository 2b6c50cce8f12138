/* Whether an output is its answer. */
#ifndef VB_OPS_COMPARE_H
#define VB_OPS_COMPARE_H

#include "ops/case.h"

/* Each of `fixed` replaces the default unless it is negative. A default is at least `least`. */
struct vb_tolerance_rule {
    struct vb_tolerance fixed, least;
};

/* For the case's float outputs. Zero if it has none, or if they must match bit for bit. */
struct vb_tolerance vb_case_tolerance(const struct vb_op_case *test,
                                      const struct vb_tolerance_rule *rule);

struct vb_difference {
    int64_t index; /* in row-major order */
    double got, want;
    double error; /* infinite if only one of the two is a number */
};

struct vb_comparison {
    int64_t count, failures;
    struct vb_difference first; /* of the failures */
    struct vb_difference worst; /* of the failures, or else of all */
};

/* `got` is dense, with the type and shape of the output at `place`. */
struct vb_comparison vb_compare_output(const struct vb_op_case *test, int place,
                                       const struct vb_tensor *got, struct vb_tolerance tolerance);

/* Fills `output` with values of which none can pass. */
void vb_poison_output(const struct vb_tensor *output, const struct vb_tensor *answer);

/* Why a kernel that computes nothing would pass, or NULL. */
const char *vb_case_weakness(const struct vb_op_case *test, struct vb_tolerance tolerance);

#endif
