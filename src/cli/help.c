#include "cli/help.h"

#include <string.h>

#include "base/options.h"

enum {
    HELP_COLUMN = 30
};

GPtrArray *vb_command_options(const struct vb_command *command)
{
    GPtrArray *options = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(command->groups); i++)
        for (const struct vb_option *row = command->groups[i].options; row && row->name; row++)
            g_ptr_array_add(options, (void *)row);
    return options;
}

char *vb_command_synopsis(const struct vb_command *command)
{
    return g_strconcat(command->name, command->arguments ? " " : "",
                       command->arguments ? command->arguments : "",
                       command->groups[0].options ? " [options]" : "", NULL);
}

char *vb_command_headline(const struct vb_command *command)
{
    return g_strndup(command->summary, strcspn(command->summary, "\n"));
}

/* A switch that is on by default needs a value to turn it off. */
bool vb_flag_takes_value(const struct vb_option *option)
{
    return option->type != VB_OPTION_SWITCH || g_strcmp0(option->fallback, "on") == 0;
}

char *vb_flag_name(const struct vb_option *option)
{
    return g_strconcat(option->name[1] ? "--" : "-", option->name, NULL);
}

char *vb_flag_synopsis(const struct vb_option *option)
{
    g_autofree char *name = vb_flag_name(option), *value = vb_option_placeholder(option);
    const char letter[] = {'-', option->letter, ',', ' ', '\0'};
    return g_strconcat(option->letter && option->name[1] ? letter : "", name,
                       vb_flag_takes_value(option) ? " " : NULL, value, NULL);
}

char *vb_flag_help(const struct vb_option *option)
{
    if (option->flags & VB_OPTION_REQUIRED)
        return g_strconcat(option->help, " (required)", NULL);
    if (option->fallback && vb_flag_takes_value(option))
        return g_strdup_printf("%s (default: %s)", option->help, option->fallback);
    return g_strdup(option->help);
}

void vb_print_help(const struct vb_command *command)
{
    g_autoptr(GPtrArray) options = vb_command_options(command);
    g_autofree char *synopsis = vb_command_synopsis(command);
    printf("usage: vecbench %s\n\n%s\n%s", synopsis, command->summary, options->len ? "\n" : "");
    for (unsigned i = 0; i < options->len; i++) {
        g_autofree char *flag = vb_flag_synopsis(options->pdata[i]);
        g_autofree char *help = vb_flag_help(options->pdata[i]);
        int width = printf("  %s", flag);
        if (width >= HELP_COLUMN) {
            putchar('\n');
            width = 0;
        }
        printf("%*s%s\n", HELP_COLUMN - width, "", help);
    }
}
