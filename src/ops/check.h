/* Checks one case on a back end, and times it if it passes. */
#ifndef VB_OPS_CHECK_H
#define VB_OPS_CHECK_H

#include "ops/backend.h"
#include "ops/compare.h"
#include "results/stats.h"

enum {
    VB_OP_ROUNDS = 5,
    VB_MAX_OP_CALLS = 100000000
};

enum vb_verdict {
    VB_VERDICT_PASS,
    VB_VERDICT_WRONG,
    VB_VERDICT_INVALID,
    VB_VERDICT_UNSUPPORTED,
    VB_VERDICT_NOT_CREATED,
    VB_VERDICT_FAILED,
    VB_VERDICT_TIMEOUT,
    VB_VERDICTS
};

struct vb_verdict_names {
    const char *word;     /* for `ops test` */
    const char *upstream; /* for infiniop-test */
    const char *status;   /* for records */
};

extern const struct vb_verdict_names vb_verdicts[VB_VERDICTS];

struct vb_check_settings {
    struct vb_tolerance_rule tolerance;
    uint64_t warmup, runs;
    bool cold;      /* empty the caches before each call */
    double timeout; /* seconds for one call */
};

struct vb_timing {
    uint64_t calls; /* 0 if not timed */
    struct vb_distribution us;
};

/* Holds no pointers: it crosses from one process to another. */
struct vb_check_result {
    enum vb_verdict verdict;
    char reason[1024];
    bool tainted;    /* the kernel may have damaged its process */
    int worst_place; /* the output that holds `worst`, or -1 if nothing was compared */
    struct vb_difference worst;
    struct vb_timing total, rounds[VB_OP_ROUNDS];
};

/* Told before the first call of the kernel, between calls, and after the last. */
struct vb_check_watcher {
    void (*tick)(void *context, bool calling);
    void *context;
};

void vb_check_case(const struct vb_backend *backend, const struct vb_op_case *test,
                   const struct vb_check_settings *settings, const struct vb_check_watcher *watcher,
                   struct vb_check_result *result);

/* Sets the verdict and its reason, and is false. */
bool vb_check_reject(struct vb_check_result *result, enum vb_verdict verdict, const char *format,
                     ...) G_GNUC_PRINTF(3, 4);

#endif
