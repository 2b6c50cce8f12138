#include "cli/ops_flags.h"

#include "base/error.h"
#include "base/options.h"
#include "base/threads.h"
#include "engines/registry.h"

#define AT(field) offsetof(struct vb_ops_flags, field)

const struct vb_option vb_ops_options[] = {
    {"device", VB_OPTION_TEXT, .offset = AT(backend.device), .fallback = "cpu",
     .placeholder = "NAME[:ID]",
     .help = "also as flags: --cpu, --nvidia[:ID], --cambricon, --ascend, --metax, --moore, "
             "--iluvatar, --kunlun, --hygon, --qy, --ali"},
    {"backend", VB_OPTION_CHOICE, .offset = AT(backend.kind), .choices = vb_backend_names,
     .fallback = "auto",
     .help = "whose kernels; auto takes an installed libinfiniop, or else the built-in ones"},
    {"library", VB_OPTION_TEXT, .offset = AT(backend.library), .placeholder = "PATH",
     .help = "the libinfiniop.so to test, if not in $INFINI_ROOT/lib or ~/.infini/lib"},
    {"plugin", VB_OPTION_TEXT, .offset = AT(backend.plugin), .placeholder = "PATH",
     .help = "a shared library that defines vb_operator_kernel_v1"},
    {"atol", VB_OPTION_TEXT, .offset = AT(atol), .placeholder = "X",
     .help = "absolute tolerance (default: by type)"},
    {"rtol", VB_OPTION_TEXT, .offset = AT(rtol), .placeholder = "X",
     .help = "relative tolerance (default: by type)"},
    {"threads", VB_OPTION_COUNT, .offset = AT(backend.threads), .min = 1, .max = VB_MAX_THREADS,
     .help = "threads inside a kernel (default: every CPU)"},
    {"cold", VB_OPTION_SWITCH, .offset = AT(cold),
     .help = "empty the CPU's caches of the tensors before each timed call"},
    {"timeout", VB_OPTION_SECONDS, .offset = AT(timeout), .min = 0.01, .fallback = "60s",
     .help = "the longest that one call may take"},
    {0},
};

int vb_ops_command_run(const struct vb_command *command, char **argv)
{
    g_auto(GStrv) words = g_strdupv(argv);
    for (char **word = words + 1; *word && strcmp(*word, "--") != 0; word++) {
        g_autofree char *flag = g_strndup(*word, strcspn(*word, ":"));
        if (g_str_has_prefix(flag, "--") && g_strv_contains(vb_device_names, flag + 2)) {
            g_autofree char *old = *word;
            *word = g_strconcat("--device=", old + 2, NULL);
        }
    }
    return vb_command_run(command, words);
}

static bool parse_tolerance(const char *flag, const char *text, double *value,
                            struct vb_error *error)
{
    *value = -1;
    if (!text || vb_option_set(&(struct vb_option){.type = VB_OPTION_REAL}, value, text, error))
        return true;
    vb_error_prefix(error, "%s", flag);
    return false;
}

bool vb_ops_configure(struct vb_session *session, const struct vb_ops_flags *flags,
                      struct vb_error *error)
{
    struct vb_check_settings *settings = &session->settings;
    struct vb_backend_options backend = flags->backend;
    g_autofree char *plugins = vb_plugin_folder();
    g_autofree char *device_plugins = g_build_filename(plugins, "operators", NULL);
    backend.device_plugins = device_plugins;
    settings->warmup = flags->warmup;
    settings->runs = flags->runs;
    settings->cold = flags->cold;
    settings->timeout = flags->timeout;
    if (!parse_tolerance("--atol", flags->atol, &settings->tolerance.fixed.absolute, error) ||
        !parse_tolerance("--rtol", flags->rtol, &settings->tolerance.fixed.relative, error) ||
        !vb_backend_choose(&session->backend, &backend, error))
        return false;
    return !flags->cold || !session->backend.device ||
           VB_BAD_USAGE(error, "--cold can empty only the CPU's caches");
}
