/* Finds the command that the first words, or the program's own name, ask for. */
#include <glib.h>
#include <signal.h>
#include <string.h>

#include "base/output.h"
#include "base/suggest.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "results/record.h"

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

static void list_commands(FILE *stream, const char *prefix)
{
    g_autoptr(GPtrArray) commands = vb_commands_under(prefix);
    fputs("usage: vecbench COMMAND [arguments] [options]\n\n", stream);
    for (unsigned i = 0; i < commands->len; i++) {
        const struct vb_command *command = commands->pdata[i];
        g_autofree char *headline = vb_command_headline(command);
        fprintf(stream, "  %-19s%s\n", command->name, headline);
    }
    fputs("\n'vecbench COMMAND --help' lists a command's options.\n", stream);
}

/* A drop-in program is a link to this one, named after the last word of its command. */
static const struct vb_command *find_drop_in(const char *path)
{
    g_autofree char *program = g_path_get_basename(path);
    for (const struct vb_command *const *each = vb_commands; *each; each++) {
        const char *space = strrchr((*each)->name, ' ');
        if ((*each)->main && strcmp(space ? space + 1 : (*each)->name, program) == 0)
            return *each;
    }
    return NULL;
}

static int refuse_command(const char *prefix, const char *name)
{
    g_autoptr(GPtrArray) commands = vb_commands_under(prefix);
    g_autofree const char **names = g_new0(const char *, commands->len + 1);
    for (unsigned i = 0; i < commands->len; i++)
        names[i] = ((const struct vb_command *)commands->pdata[i])->name;
    struct vb_error error;
    vb_error_unknown_name(&error, "command", name, names);
    return vb_command_report(&error);
}

/* Runs the command named `prefix` + argv[1]. */
static int dispatch(const char *prefix, int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[1], "help") == 0) { /* "help truth" is "truth --help" */
        memmove(argv + 1, argv + 2, (size_t)(argc - 2) * sizeof *argv);
        static char flag[] = "--help";
        argv[argc - 1] = flag;
    }
    if (argc < 2 || g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1])) {
        list_commands(argc < 2 ? stderr : stdout, prefix);
        return argc < 2 ? 2 : 0;
    }
    const char *word = strcmp(argv[1], "--version") == 0 ? "version" : argv[1];
    g_autofree char *name = g_strconcat(prefix, word, NULL), *group = g_strconcat(name, " ", NULL);
    const struct vb_command *command = vb_command_find(name);
    if (command)
        return command->main ? command->main(argc - 1, argv + 1)
                             : vb_command_run(command, argv + 1);
    g_autoptr(GPtrArray) members = vb_commands_under(group);
    return members->len ? dispatch(group, argc - 1, argv + 1) : refuse_command(prefix, name);
}

int main(int argc, char **argv)
{
    handle_signals();
    vb_json_insist_on_memory();
    const struct vb_command *drop_in = argc ? find_drop_in(argv[0]) : NULL;
    return drop_in ? drop_in->main(argc, argv) : dispatch("", argc, argv);
}
