/* Checks a truth against its base and queries. docs/audit.md defines the verdicts and causes. */
#ifndef VECBENCH_AUDIT_H
#define VECBENCH_AUDIT_H

#include "vecbench/truth.h"

struct vb_audit_spec {
    enum vb_metric metric;
    size_t k;        /* the first so many neighbours; 0: all */
    uint64_t sample; /* queries to search again; 0: all */
    uint64_t seed;
    unsigned threads;      /* 0: every CPU that the process may use */
    const uint8_t *filter; /* NULL: every row passes */
    bool strict;           /* a near tie is an error */
};

struct vb_audit {
    bool passed;
    size_t k;
    uint64_t checked; /* queries: the sum of the next four */
    uint64_t identical, tied, near_tied, wrong;
    uint64_t wrong_distances; /* queries with right ids, whose stored distances are not theirs */
    double recall;            /* the share of the exact ids that the truth names */

    /* Each is empty if there is nothing to say. */
    char cause[32]; /* one of the words in docs/audit.md */
    char explanation[512], first_error[512];
    char note[512]; /* how the stored distances differ from vecbench's */
};

/* Row i of `truth` is for row i of `queries`, which may have more rows. A wrong truth is no failure
 * of the call: see `passed`. */
VB_API bool vb_audit(const struct vb_neighbors *truth, const struct vb_matrix *base,
                     const struct vb_matrix *queries, const struct vb_audit_spec *spec,
                     struct vb_audit *audit, struct vb_error *error);

/* The same, over a file of any size. */
VB_API bool vb_audit_of_file(const struct vb_neighbors *truth, const struct vb_base_file *base,
                             const struct vb_matrix *queries, const struct vb_audit_spec *spec,
                             struct vb_audit *audit, struct vb_error *error);

#endif
