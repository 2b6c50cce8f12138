/* Runs a plan on several hosts. One rank on each measures, so that cases do not disturb each other.
 * It claims the next free group of cases that share an index, and takes all of that group's passes.
 * Its records go to rank 0, which alone has the folder. */
#ifndef VB_EXPERIMENT_SPREAD_H
#define VB_EXPERIMENT_SPREAD_H

#include "base/ranks.h"
#include "experiment/schedule.h"

/* vb_plan_identify, which fails unless every host would measure the same cases. */
bool vb_spread_identify(const struct vb_ranks *ranks, struct vb_plan *plan, struct vb_error *error);

/* vb_schedule_run. Only rank 0 has a journal. */
bool vb_spread_run(const struct vb_ranks *ranks, const struct vb_schedule *schedule,
                   const struct vb_plan *plan, struct vb_journal *journal, struct vb_error *error);

#endif
