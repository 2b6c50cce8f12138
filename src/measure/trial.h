/* A trial measures cases that share an index (equal vb_case_group), in child processes. Nothing
 * here fails: a crash, a hang or bad data becomes the status of the cases that it touched.
 *
 *     trial = vb_trial_new(cases, count);
 *     while (!vb_trial_finished(trial))
 *         vb_trial_run(trial, 1, progress);     (other trials may run in between)
 *     records = vb_trial_records(trial, i);
 */
#ifndef VB_MEASURE_TRIAL_H
#define VB_MEASURE_TRIAL_H

#include "base/progress.h"
#include "measure/case.h"

typedef struct vb_trial vb_trial;

/* Copies the cases and their text. Starts nothing. */
struct vb_trial *vb_trial_new(const struct vb_case *cases, size_t count);
void vb_trial_free(struct vb_trial *trial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(vb_trial, vb_trial_free)

/* Starts a fresh process, which builds or loads the index and measures up to `rounds` more rounds
 * (0: all that are left) of each unfinished case. The first call also finds the truth, and tunes.
 * If the process dies, the case that it was measuring ends and the others stay unfinished. */
void vb_trial_run(struct vb_trial *trial, unsigned rounds, const struct vb_progress *progress);

bool vb_trial_finished(const struct vb_trial *trial);

/* What it would cost, in seconds, to get the index into another process: the load if it is kept on
 * disk, and otherwise the build. 0 before the first run. */
double vb_trial_restart_seconds(const struct vb_trial *trial);

/* Why the case's files, filter or truth were refused before any engine ran; else NULL. */
const struct vb_error *vb_trial_input_error(const struct vb_trial *trial, size_t position);

/* A new array: the case record, then its raw samples' record if it has any. */
json_t *vb_trial_records(const struct vb_trial *trial, size_t position);

#endif
