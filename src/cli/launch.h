/* Commands that mpirun or srun may start as several ranks. */
#ifndef VB_CLI_LAUNCH_H
#define VB_CLI_LAUNCH_H

#include "base/ranks.h"

typedef bool vb_ranked_command(const struct vb_ranks *ranks, char **arguments, void *values,
                               struct vb_error *error);

/* Runs a command whose ranks fail together. Only rank 0 reports it, and gives the exit status. */
bool vb_cli_launch(vb_ranked_command *command, char **arguments, void *values,
                   struct vb_error *error);

#endif
