/* What bash and zsh ask, through packaging/completion. The arguments are the words after
 * "vecbench", up to the one being typed. Each line of the answer is a way to finish that word, a
 * tab and its meaning; with no lines, the shell offers files. */
#include <string.h>

#include "cli/commands.h"
#include "cli/help.h"
#include "engines/registry.h"

static void offer(const char *typed, const char *word, const char *meaning)
{
    if (g_str_has_prefix(word, typed))
        printf("%s\t%.*s\n", word, (int)strcspn(meaning, "\n"), meaning);
}

static void offer_commands(const char *group, const char *typed)
{
    g_autoptr(GPtrArray) commands = vb_commands_under(group);
    g_autoptr(GHashTable) offered = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < commands->len; i++) {
        const struct vb_command *command = commands->pdata[i];
        const char *rest = command->name + strlen(group);
        g_autofree char *word = g_strndup(rest, strcspn(rest, " "));
        if (g_hash_table_add(offered, g_strdup(word)))
            offer(typed, word, strchr(rest, ' ') ? "" : command->summary);
    }
}

static void offer_engines(const char *typed)
{
    json_t *engines = vb_engines_describe();
    for (size_t i = 0; i < json_array_size(engines); i++) {
        const char *name = NULL, *summary = NULL; /* a missing engine has no summary */
        if (json_unpack(json_array_get(engines, i), "{ss ss}", "name", &name, "summary",
                        &summary) == 0)
            offer(typed, name, summary);
    }
    json_decref(engines);
}

static void offer_values(const struct vb_option *option, const char *typed)
{
    static const char *const switches[] = {"on", "off", NULL};
    const char *const *choices = option->type == VB_OPTION_SWITCH ? switches : option->choices;
    for (; choices && *choices; choices++)
        offer(typed, *choices, "");
    if (g_str_equal(option->name, "engine"))
        offer_engines(typed);
}

static bool awaits_value(const struct vb_option *option, const char *word)
{
    g_autofree char *name = vb_flag_name(option);
    const char letter[] = {'-', option->letter, '\0'};
    return vb_flag_takes_value(option) &&
           (g_str_equal(word, name) || (option->letter && g_str_equal(word, letter)));
}

static void offer_options(const struct vb_command *command, const char *previous, const char *typed)
{
    g_autoptr(GPtrArray) options = vb_command_options(command);
    for (unsigned i = 0; i < options->len; i++)
        if (awaits_value(options->pdata[i], previous)) {
            offer_values(options->pdata[i], typed);
            return;
        }
    if (*typed != '-' || !command->run)
        return;
    for (unsigned i = 0; i < options->len; i++) {
        const struct vb_option *option = options->pdata[i];
        g_autofree char *name = vb_flag_name(option);
        offer(typed, name, option->help);
    }
    offer(typed, "--help", "list the options");
}

static int complete(int argc, char **argv)
{
    const char *typed = argc > 1 ? argv[argc - 1] : "";
    g_autoptr(GString) name = g_string_new(NULL);
    for (int i = 1; i < argc - 1; i++) {
        const struct vb_command *command = vb_command_find(g_string_append(name, argv[i])->str);
        if (command) {
            offer_options(command, argv[argc - 2], typed);
            return 0;
        }
        g_string_append_c(name, ' ');
    }
    offer_commands(name->str, typed);
    return 0;
}

const struct vb_command vb_command_complete = {.name = "complete", .main = complete};
