/* The last three arguments of `benchmark`, in both generations of their syntax. */
#ifndef VB_CLI_SUITE_PLAN_H
#define VB_CLI_SUITE_PLAN_H

#include <glib.h>
#include <stdint.h>

#include "vecbench/error.h"

struct vb_suite_case {
    const char *text;
    char *parameters;
    uint64_t loops, batch, threads;
    int *cpus; /* NULL, or one for each thread; a negative one is unpinned */
};

struct vb_suite_plan {
    uint64_t true_k, answer_k;
    char **labels; /* each percentage, as the user wrote it */
    double *percentages;
    char **case_texts;
    struct vb_suite_case *cases;
    size_t case_count;
};

/* Also checks that each CPU can be used. Release `plan` even after a failure. */
bool vb_suite_plan_parse(struct vb_suite_plan *plan, const char *top, const char *percentages,
                         const char *cases, struct vb_error *error);
void vb_suite_plan_free(struct vb_suite_plan *plan);

#endif
