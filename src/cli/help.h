/* The words for a command and its options, which --help, the man pages and completion share. The
 * caller releases what these return. */
#ifndef VB_CLI_HELP_H
#define VB_CLI_HELP_H

#include <glib.h>

#include "cli/command.h"

/* The rows of all the command's groups, in order. */
GPtrArray *vb_command_options(const struct vb_command *command);

char *vb_command_synopsis(const struct vb_command *command); /* "truth BASE QUERY [options]" */
char *vb_command_headline(const struct vb_command *command); /* its summary's first line */

bool vb_flag_takes_value(const struct vb_option *option);
char *vb_flag_name(const struct vb_option *option);     /* "--output" */
char *vb_flag_synopsis(const struct vb_option *option); /* "-o, --output FILE" */
char *vb_flag_help(const struct vb_option *option);     /* with its default */

void vb_print_help(const struct vb_command *command);

#endif
