/* A pass is what one child process measures of a case. A crash, a hang or bad data never fails the
 * caller: it becomes the status of the cases that it touched. */
#ifndef VB_MEASURE_PASS_H
#define VB_MEASURE_PASS_H

#include "base/progress.h"
#include "measure/case.h"

struct vb_pass {
    const struct vb_case *spec;
    unsigned number, count; /* pass `number`, from 0, of `count`, which share the case's rounds */

    /* NULL, or the record of an earlier pass, whose tuned value, rate and round size then stand. */
    const json_t *earlier;

    /* 0, or when the process is stopped whatever it is doing. The first pass's counts for all. */
    uint64_t deadline_ns;

    /* Optional. Called once the results below are final, while later cases may still be running. */
    void (*finished)(struct vb_pass *pass);
    void *context;

    json_t *record;  /* result: a "pass" record, for vb_case_merge */
    json_t *samples; /* result: an array of "samples" records; the caller adds "run" and "case" */

    /* Result: set if the files, filter, truth or settings were refused before anything was timed.
     * The record then holds the same message. */
    struct vb_error refusal;
};

/* Measures cases of one vb_case_group in a fresh process, which builds or loads the index once.
 * If that process dies, another takes the cases that it had not reached. */
void vb_pass_run(struct vb_pass *passes, size_t count, const struct vb_progress *progress);

/* Releases the results. */
void vb_pass_clear(struct vb_pass *pass);

#endif
