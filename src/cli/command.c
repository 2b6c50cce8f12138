#include "cli/command.h"

#include <string.h>

#include "base/error.h"
#include "base/options.h"
#include "base/secret.h"
#include "base/suggest.h"
#include "cli/help.h"
#include "cli/terminal.h"

enum {
    MAX_FLAGS = 96
};

struct flag {
    const struct vb_option *option;
    size_t offset;
    char **texts; /* each value given, in order */
    gboolean present;
};

struct flags {
    struct flag items[MAX_FLAGS];
    size_t count;
};

static void collect_flags(const struct vb_command *command, struct flags *flags)
{
    for (size_t i = 0; i < G_N_ELEMENTS(command->groups); i++)
        for (const struct vb_option *row = command->groups[i].options; row && row->name; row++) {
            g_assert(flags->count < MAX_FLAGS);
            flags->items[flags->count++] =
                (struct flag){.option = row, .offset = command->groups[i].offset};
        }
}

static void free_flags(struct flags *flags)
{
    for (size_t i = 0; i < flags->count; i++)
        g_strfreev(flags->items[i].texts);
}

static bool refuse_unknown_flag(const struct flags *flags, const char *argument,
                                struct vb_error *error)
{
    g_auto(GStrv) names = g_new0(char *, flags->count + 1);
    for (size_t i = 0; i < flags->count; i++)
        names[i] = vb_flag_name(flags->items[i].option);
    g_autofree char *name = g_strndup(argument, strcspn(argument, "="));
    vb_error_unknown_name(error, "option", name, (const char *const *)names);
    return false;
}

static char letter_of(const struct vb_option *option)
{
    return option->name[1] ? option->letter : option->name[0];
}

/* The flag with a value that `word` is, or whose letter it starts with. */
static const struct vb_option *find_valued(const struct flags *flags, const char *word)
{
    for (size_t i = 0; word[0] == '-' && word[1] && i < flags->count; i++) {
        const struct vb_option *option = flags->items[i].option;
        if (vb_flag_takes_value(option) &&
            (word[1] == '-' ? g_str_equal(word + 2, option->name) : word[1] == letter_of(option)))
            return option;
    }
    return NULL;
}

/* GLib reads -k10 as three flags, so it is given --k=10. -output is a slip, and not -o utput. */
static bool spell_out_letters(const struct flags *flags, char **words, struct vb_error *error)
{
    for (char **word = words + 1; *word && !g_str_equal(*word, "--"); word++) {
        const struct vb_option *option = find_valued(flags, *word);
        if (!option)
            continue;
        g_autofree char *given = g_strdup(*word), *doubled = g_strconcat("-", given, NULL);
        doubled[strcspn(doubled, "=")] = '\0';
        if (given[1] == '-' || !given[2]) {
            word += word[1] != NULL; /* the value, whatever it looks like */
        } else if (doubled[3] && find_valued(flags, doubled)) {
            return refuse_unknown_flag(flags, given, error);
        } else {
            g_free(*word);
            *word = g_strdup_printf("--%s=%s", option->name, given + 2 + (given[2] == '='));
        }
    }
    return true;
}

/* Takes the flags out of `*words`, leaving the program's name and the arguments. */
static bool split_flags(struct flags *flags, char ***words, gboolean *help, struct vb_error *error)
{
    GOptionEntry entries[MAX_FLAGS + 2] = {{"help", 'h', 0, G_OPTION_ARG_NONE, help, NULL, NULL}};
    for (size_t i = 0; i < flags->count; i++) {
        struct flag *flag = &flags->items[i];
        const struct vb_option *option = flag->option;
        /* GLib passes file names on as they are, whatever the locale. */
        entries[i + 1] = (GOptionEntry){
            .long_name = option->name,
            .short_name = letter_of(option),
            .arg = vb_flag_takes_value(option) ? G_OPTION_ARG_FILENAME_ARRAY : G_OPTION_ARG_NONE,
            .arg_data =
                vb_flag_takes_value(option) ? (void *)&flag->texts : (void *)&flag->present};
    }
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_autoptr(GError) failure = NULL;
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_set_ignore_unknown_options(context, TRUE);
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse_strv(context, words, &failure))
        return VB_BAD_USAGE(error, "%s", failure->message);
    for (char **word = *words + 1; *word; word++) {
        if (strcmp(*word, "--") == 0) {
            g_free(*word);
            memmove(word, word + 1, (g_strv_length(word + 1) + 1) * sizeof *word);
            break;
        }
        if ((*word)[0] == '-' && (*word)[1])
            return refuse_unknown_flag(flags, *word, error);
    }
    return true;
}

static bool store_flag(const struct flag *flag, char *values, struct vb_error *error)
{
    const struct vb_option *option = flag->option;
    g_autofree char *name = vb_flag_name(option);
    if (!flag->texts && !flag->present && (option->flags & VB_OPTION_REQUIRED))
        return VB_BAD_USAGE(error, "%s is required: %s", name, option->help);
    if (flag->texts && flag->texts[1] && option->type != VB_OPTION_LIST)
        return VB_BAD_USAGE(error, "%s is given more than once", name);
    bool ok = !flag->present || vb_option_set(option, values + flag->offset, "on", error);
    for (char **text = flag->texts; ok && text && *text; text++)
        ok = vb_option_set(option, values + flag->offset, *text, error);
    if (!ok)
        vb_error_prefix(error, "%s", name);
    return ok;
}

static bool parse_and_run(const struct vb_command *command, struct flags *flags, char **argv,
                          struct vb_error *error)
{
    g_auto(GStrv) words = g_strdupv(argv);
    for (char **word = argv; *word; word++)
        vb_erase_secrets(*word); /* from what ps shows */
    gboolean help = FALSE;
    if (!spell_out_letters(flags, words, error) || !split_flags(flags, &words, &help, error))
        return false;
    if (help) {
        vb_print_help(command);
        return true;
    }
    int count = (int)g_strv_length(words) - 1;
    if (count < command->min_arguments || count > command->max_arguments)
        return VB_BAD_USAGE(error, "%s takes %s, but got %d argument%s; see 'vecbench %s --help'",
                            command->name, command->arguments ? command->arguments : "no arguments",
                            count, count == 1 ? "" : "s", command->name);
    g_autofree char *values = g_malloc0(command->values_size + 1);
    for (size_t i = 0; i < G_N_ELEMENTS(command->groups); i++)
        if (!vb_options_set_defaults(command->groups[i].options, values + command->groups[i].offset,
                                     error))
            return false;
    for (size_t i = 0; i < flags->count; i++)
        if (!store_flag(&flags->items[i], values, error))
            return false;
    return command->run(words + 1, values, error);
}

int vb_command_report(const struct vb_error *error)
{
    if (error->kind != VB_ERROR_NONE)
        vb_note("%s", error->message);
    return error->kind == VB_ERROR_USAGE ? 2 : 1;
}

int vb_command_run(const struct vb_command *command, char **argv)
{
    struct vb_error error = {0};
    __attribute__((cleanup(free_flags))) struct flags flags = {0};
    collect_flags(command, &flags);
    bool ok = parse_and_run(command, &flags, argv, &error);
    vb_progress_clear();
    if (ok && (fflush(stdout) != 0 || ferror(stdout)))
        ok = VB_FAIL_ERRNO(&error, "standard output", "write");
    return ok ? 0 : vb_command_report(&error);
}
