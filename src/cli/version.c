#include "cli/commands.h"

static bool run(char **arguments, void *values, struct vb_error *error)
{
    (void)arguments, (void)values, (void)error;
    puts("vecbench " VB_VERSION);
    return true;
}

const struct vb_command vb_command_version = {
    .name = "version",
    .summary = "Print the version.",
    .run = run,
};
