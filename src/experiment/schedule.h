/* Runs a plan. The cases on one data set take turns, a pass each in a fresh process, so that a
 * slow minute of the machine falls on every engine alike. */
#ifndef VB_EXPERIMENT_SCHEDULE_H
#define VB_EXPERIMENT_SCHEDULE_H

#include "base/progress.h"
#include "experiment/journal.h"

struct vb_schedule {
    uint64_t memory;      /* that a case may need; 0: what is available when it starts */
    uint64_t deadline_ns; /* 0, or when to stop and make do with the passes in hand */
    const struct vb_progress *progress;

    /* Called with each case's record as the case ends. May be NULL. */
    void (*ended)(const struct vb_planned_case *planned, const json_t *record);

    /* NULL, or whether the group of cases that starts here is this process's to measure. */
    bool (*claim)(void *context, size_t first_case);
    void *context;
};

/* Measures what the journal lacks. Fails only if the journal cannot be written. */
bool vb_schedule_run(const struct vb_schedule *schedule, const struct vb_plan *plan,
                     struct vb_journal *journal, struct vb_error *error);

#endif
