/* Every command, in the order of `vecbench --help`. X(name) is vb_command_name, in name.c. */
#ifndef VB_CLI_COMMANDS_H
#define VB_CLI_COMMANDS_H

#include "cli/command.h"

/* clang-format off */
#define VB_COMMANDS(X) \
    /* getting started */ \
    \
    /* data */ \
    \
    /* truth */ \
    \
    /* measuring */ \
    \
    /* results */ \
    \
    /* operators */ \
    \
    /* drop-in programs */ \
    \
    X(version)
/* clang-format on */

#define VB_DECLARE_COMMAND(name) extern const struct vb_command vb_command_##name;
VB_COMMANDS(VB_DECLARE_COMMAND)

#endif
