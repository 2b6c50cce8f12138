/* A command is a row of data: its words, arguments and option table give parsing and help. */
#ifndef VB_CLI_COMMAND_H
#define VB_CLI_COMMAND_H

#include <limits.h>

#include "vecbench/error.h"
#include "vecbench/option.h"

/* The start of an option's row, for a field of the `struct values` that the command defines. */
#define VB_FLAG(flag, kind, field) \
    .name = (flag), .type = VB_OPTION_##kind, .offset = offsetof(struct values, field)

/* Rows that fill the struct at `offset` in a command's values, so that commands share tables. */
struct vb_option_group {
    const struct vb_option *options;
    size_t offset;
};

struct vb_command {
    const char *name;      /* "truth", "data info" */
    const char *arguments; /* "BASE QUERY" */
    const char *summary;
    int min_arguments, max_arguments;
    struct vb_option_group groups[4];
    size_t values_size;

    /* `arguments` ends with NULL. False exits with 2 after a usage error, and otherwise with 1;
     * a failed check that has already been reported leaves `error` untouched. */
    bool (*run)(char **arguments, void *values, struct vb_error *error);

    /* Called in place of vb_command_run, for a command that keeps another program's conventions.
     * argv[0] is its last word. Returns the exit status. */
    int (*main)(int argc, char **argv);
    const char *usage; /* what such a command prints on a mistake, for its man page */
};

/* Parses argv[1...] and runs the command, or prints its help. Returns the exit status. */
int vb_command_run(const struct vb_command *command, char **argv);

/* Prints the error, if there is one, and returns the exit status that it calls for. */
int vb_command_report(const struct vb_error *error);

#endif
