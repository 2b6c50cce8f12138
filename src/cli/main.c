/* Finds the command that the first words, or the program's own name, ask for. */
#include <glib.h>
#include <signal.h>
#include <string.h>

#include "base/output.h"
#include "base/suggest.h"
#include "cli/commands.h"

#define ADDRESS_OF(name) &vb_command_##name,
static const struct vb_command *const commands[] = {VB_COMMANDS(ADDRESS_OF)};

static void stop_cleanly(int signal_number)
{
    vb_output_remove_pending(); /* NOLINT(bugprone-signal-handler): it only calls unlink */
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void handle_signals(void)
{
    static const int stops[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(stops); i++)
        if (signal(stops[i], stop_cleanly) == SIG_IGN) /* as under nohup */
            signal(stops[i], SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then an ordinary write error */
}

/* A command with no summary is one that vecbench runs for itself. */
static bool is_listed(const struct vb_command *command, const char *prefix)
{
    return command->summary && g_str_has_prefix(command->name, prefix);
}

static void list_commands(FILE *stream, const char *prefix)
{
    fputs("usage: vecbench COMMAND [arguments] [options]\n\n", stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (is_listed(commands[i], prefix))
            fprintf(stream, "  %-19s%.*s\n", commands[i]->name,
                    (int)strcspn(commands[i]->summary, "\n"), commands[i]->summary);
    fputs("\n'vecbench COMMAND --help' lists a command's options.\n", stream);
}

static const struct vb_command *find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

/* A drop-in program is a link to this one, named after the last word of its command. */
static const struct vb_command *find_drop_in(const char *path)
{
    g_autofree char *program = g_path_get_basename(path);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        const char *space = strrchr(commands[i]->name, ' ');
        if (commands[i]->main && strcmp(space ? space + 1 : commands[i]->name, program) == 0)
            return commands[i];
    }
    return NULL;
}

static bool is_group(const char *prefix)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (is_listed(commands[i], prefix))
            return true;
    return false;
}

/* Runs the command named `prefix` + argv[1]. */
static int dispatch(const char *prefix, int argc, char **argv)
{
    if (argc < 2 || g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1])) {
        list_commands(argc < 2 ? stderr : stdout, prefix);
        return argc < 2 ? 2 : 0;
    }
    const char *word = strcmp(argv[1], "--version") == 0 ? "version" : argv[1];
    g_autofree char *name = g_strconcat(prefix, word, NULL), *group = g_strconcat(name, " ", NULL);
    const struct vb_command *command = find(name);
    if (command)
        return vb_command_run(command, argc - 1, argv + 1);
    if (is_group(group))
        return dispatch(group, argc - 1, argv + 1);

    const char *names[G_N_ELEMENTS(commands) + 1] = {0};
    for (size_t i = 0, count = 0; i < G_N_ELEMENTS(commands); i++)
        if (is_listed(commands[i], prefix))
            names[count++] = commands[i]->name;
    struct vb_error error;
    vb_error_unknown_name(&error, "command", name, names);
    return vb_command_report(&error);
}

int main(int argc, char **argv)
{
    handle_signals();
    const struct vb_command *drop_in = argc ? find_drop_in(argv[0]) : NULL;
    return drop_in ? drop_in->main(argc, argv) : dispatch("", argc, argv);
}
