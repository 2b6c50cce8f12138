/* What run, demo and choose share: measuring a plan into a folder, and saying how it went. */
#ifndef VB_CLI_EXPERIMENT_H
#define VB_CLI_EXPERIMENT_H

#include "experiment/spread.h"

/* Saves `text` as the file `name` in `folder`, and loads it. */
bool vb_cli_write_experiment(struct vb_experiment *experiment, const char *folder, const char *name,
                             const char *text, struct vb_error *error);

/* Opens the journal in `folder`, adds the run record and measures what is missing. */
bool vb_cli_measure(const struct vb_experiment *experiment, struct vb_plan *plan,
                    const char *folder, struct vb_schedule schedule, struct vb_journal *journal,
                    struct vb_error *error);

/* Writes the folder's report.html, and with `findings` prints the leading ones. */
bool vb_cli_report(const char *folder, bool findings, struct vb_error *error);

/* Plans, measures and reports, printing a line for each case. Fails if any case went wrong. */
bool vb_cli_run(const struct vb_ranks *ranks, const struct vb_experiment *experiment,
                const char *folder, uint64_t memory, struct vb_error *error);

/* This process's command line without its secrets, for a run record. */
json_t *vb_cli_command_words(void);

#endif
