#include "ops/backend.h"

#include "base/options.h"
#include "base/quantity.h"
#include "base/threads.h"
#include "kernels/kernels.h"

const char *const vb_device_names[] = {"cpu",   "nvidia", "cambricon", "ascend",
                                       "metax", "moore",  "iluvatar",  "kunlun",
                                       "hygon", "qy",     "ali",       NULL};

const char *const vb_backend_names[] = {"auto", "builtin", "infiniop", "plugin", NULL};
static const struct vb_backend_type *const types[] = {NULL, &vb_backend_builtin,
                                                      &vb_backend_infiniop, &vb_backend_plugin};

static bool parse_device(struct vb_backend *backend, const char *text, struct vb_error *error)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 2);
    struct vb_option names = {.type = VB_OPTION_CHOICE, .choices = vb_device_names};
    uint64_t id = 0;
    if (!vb_option_set(&names, &backend->device, parts[0] ? parts[0] : "", error))
        return false;
    if (parts[0] && parts[1] && (!vb_parse_count(parts[1], &id) || id > INT32_MAX))
        return VB_BAD_USAGE(error, "'%.200s' is not a device's number", parts[1]);
    backend->device_id = (int)id;
    return true;
}

/* Under INFINI_ROOT it counts even if it is missing, so that a mistake there is an error. */
static char *find_installed_library(void)
{
    static const char name[] = "libinfiniop.so";
    const char *root = g_getenv("INFINI_ROOT"), *search = g_getenv("LD_LIBRARY_PATH");
    if (root && *root)
        return g_build_filename(root, "lib", name, NULL);
    g_autofree char *all =
        g_strconcat(search ? search : "", ":", g_get_home_dir(), "/.infini/lib", NULL);
    g_auto(GStrv) folders = g_strsplit(all, ":", -1);
    for (char **folder = folders; *folder; folder++) {
        g_autofree char *path = g_build_filename(*folder, name, NULL);
        if (**folder && g_file_test(path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK))
            return g_steal_pointer(&path);
    }
    return NULL;
}

static bool choose_type(struct vb_backend *backend, const struct vb_backend_options *options,
                        struct vb_error *error)
{
    const struct vb_backend_type *named = types[options->kind];
    const struct vb_backend_type *implied = options->plugin    ? &vb_backend_plugin
                                            : options->library ? &vb_backend_infiniop
                                                               : NULL;
    if ((options->plugin && options->library) || (named && implied && named != implied))
        return VB_BAD_USAGE(error, "--backend, --library and --plugin ask for different back ends");
    if (named == &vb_backend_plugin && !options->plugin)
        return VB_BAD_USAGE(error, "--backend plugin needs --plugin PATH");
    backend->type = named ? named : implied;

    g_autofree char *path = g_strdup(options->plugin ? options->plugin : options->library);
    if (!path && (!named || named == &vb_backend_infiniop))
        path = find_installed_library();
    if (!path && named == &vb_backend_infiniop)
        return VB_FAIL(
            error,
            "libinfiniop.so is not in ~/.infini/lib: give --library PATH or set INFINI_ROOT");
    if (!backend->type)
        backend->type = path ? &vb_backend_infiniop : &vb_backend_builtin;
    /* dlopen would look for a bare name anywhere but here. */
    backend->path = path ? g_canonicalize_filename(path, NULL) : NULL;
    return true;
}

bool vb_backend_choose(struct vb_backend *backend, const struct vb_backend_options *options,
                       struct vb_error *error)
{
    *backend = (struct vb_backend){.threads = vb_thread_count(options->threads)};
    if (!vb_isa_check(error) ||
        !parse_device(backend, options->device ? options->device : "cpu", error) ||
        !choose_type(backend, options, error))
        return false;
    const char *device = vb_device_names[backend->device];
    if (backend->type == &vb_backend_builtin && (backend->device || backend->device_id)) {
        backend->type = &vb_backend_builtin_device;
        backend->path = g_strdup_printf("%s/%s.so", options->device_plugins, device);
        if (!g_file_test(backend->path, G_FILE_TEST_EXISTS))
            return VB_UNSUPPORTED(error,
                                  "device %s:%d is not available: this vecbench has no kernels for "
                                  "it. Give a libinfiniop with --library PATH or INFINI_ROOT",
                                  device, backend->device_id);
    }
    const char *variant = backend->path ? backend->path : vb_isa_name(vb_isa());
    backend->description = g_strdup_printf("%s (%s%s) on %s:%d", backend->type->name,
                                           backend->type->is_ours ? "vecbench's own kernels, " : "",
                                           variant, device, backend->device_id);
    return true;
}

void vb_backend_free(struct vb_backend *backend)
{
    g_free(backend->path);
    g_free(backend->description);
    *backend = (struct vb_backend){0};
}
