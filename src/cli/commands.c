#include "cli/commands.h"

#include <glib.h>

#define ADDRESS_OF(name) &vb_command_##name,
const struct vb_command *const vb_commands[] = {VB_COMMANDS(ADDRESS_OF) NULL};

const struct vb_command *vb_command_find(const char *name)
{
    for (const struct vb_command *const *each = vb_commands; *each; each++)
        if (g_str_equal((*each)->name, name))
            return *each;
    return NULL;
}

GPtrArray *vb_commands_under(const char *prefix)
{
    GPtrArray *listed = g_ptr_array_new();
    for (const struct vb_command *const *each = vb_commands; *each; each++)
        if ((*each)->summary && g_str_has_prefix((*each)->name, prefix))
            g_ptr_array_add(listed, (void *)*each);
    return listed;
}
