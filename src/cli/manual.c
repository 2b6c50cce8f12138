/* Writes the man pages. The build runs it. */
#include <string.h>

#include "base/output.h"
#include "cli/commands.h"
#include "cli/help.h"

static const char overview_end[] =
    ".SH EXIT STATUS\n"
    "0 for success, 1 for a failed check or job, 2 for bad usage.\n"
    "The drop-in programs keep their originals' conventions.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B VECBENCH_CACHE\nThe folder for generated data, truth and built indexes.\n"
    ".TP\n.B VECBENCH_CATALOGUE\nA file of your own datasets, for data list and data fetch.\n"
    ".TP\n.B VECBENCH_MIRROR\nAn address or folder to fetch public datasets from.\n"
    ".TP\n.B VECBENCH_HOST\nUnder mpirun, the name of this machine, if not its host name.\n"
    ".TP\n.B VECBENCH_MPI\nSet to off, each process under mpirun works alone.\n"
    ".TP\n.B VECBENCH_ISA\nThe widest instructions to use. \\fBvecbench doctor\\fP lists them.\n"
    ".TP\n.B VECBENCH_PLUGIN_PATH\nMore folders of plug-ins, divided by colons.\n"
    ".TP\n.B VECBENCH_SYSTEMS\nThe folder that holds OpenViking and PostgreSQL.\n"
    ".SH SEE ALSO\n"
    "The manual, in share/doc/vecbench.\n";

/* One request, if any, and then lines that roff takes for nothing but text. */
static void add_text(GString *page, const char *request, const char *text)
{
    g_string_append(page, request);
    g_autoptr(GString) plain = g_string_new(text);
    g_string_replace(plain, "\\", "\\e", 0);
    g_string_replace(plain, "-", "\\-", 0);
    g_string_replace(plain, "'", "\\(aq", 0);
    g_string_replace(plain, "\"", "\\(dq", 0);
    g_string_replace(plain, "\n", "\n\\&", 0);
    g_string_append_printf(page, "\\&%s\n", plain->str);
}

static char *page_name(const struct vb_command *command)
{
    return g_strdelimit(g_strconcat("vecbench ", command->name, NULL), " ", '-');
}

static GString *start_page(const char *name, const char *headline, const char *synopsis)
{
    GString *page = g_string_new(NULL);
    g_autofree char *title = g_ascii_strup(name, -1);
    g_string_printf(page, ".TH %s 1 \"\" \"vecbench %s\"\n.nh\n.ad l\n.SH NAME\n%s \\- ", title,
                    VB_VERSION, name);
    add_text(page, "", headline);
    add_text(page, ".SH SYNOPSIS\n.B vecbench\n", synopsis);
    return page;
}

static bool save(const char *folder, const char *name, const GString *page, struct vb_error *error)
{
    g_autofree char *path = g_strdup_printf("%s/%s.1", folder, name);
    return vb_output_save(path, page->str, page->len, error);
}

static bool write_command(const char *folder, const struct vb_command *command,
                          struct vb_error *error)
{
    g_autofree char *name = page_name(command), *headline = vb_command_headline(command);
    g_autofree char *synopsis = vb_command_synopsis(command);
    g_autoptr(GString) page = start_page(name, headline, synopsis);
    add_text(page, ".SH DESCRIPTION\n", command->summary);
    if (command->usage) {
        add_text(page, ".PP\n.nf\n", command->usage);
        g_string_append(page, ".fi\n");
    }
    g_autoptr(GPtrArray) options = vb_command_options(command);
    for (unsigned i = 0; i < options->len; i++) {
        g_autofree char *flag = vb_flag_synopsis(options->pdata[i]);
        g_autofree char *help = vb_flag_help(options->pdata[i]);
        add_text(page, i ? ".TP\n.B " : ".SH OPTIONS\n.TP\n.B ", flag);
        add_text(page, "", help);
    }
    g_string_append(page, ".SH SEE ALSO\n.BR vecbench (1)\n");
    return save(folder, name, page, error);
}

static bool run(char **arguments, void *values, struct vb_error *error)
{
    (void)values;
    g_autoptr(GPtrArray) commands = vb_commands_under("");
    g_autoptr(GString) overview = start_page("vecbench", "A benchmark suite for vector search.",
                                             "COMMAND [arguments] [options]");
    g_string_append(overview, ".SH COMMANDS\n");
    for (unsigned i = 0; i < commands->len; i++) {
        const struct vb_command *command = commands->pdata[i];
        g_autofree char *name = page_name(command), *headline = vb_command_headline(command);
        add_text(overview, ".TP\n.B ", command->name);
        add_text(overview, "", headline);
        g_string_append_printf(overview, "See\n.BR %s (1).\n", name);
        if (!write_command(arguments[0], command, error))
            return false;
    }
    return save(arguments[0], "vecbench", g_string_append(overview, overview_end), error);
}

const struct vb_command vb_command_manual = {
    .name = "manual",
    .arguments = "DIR",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
