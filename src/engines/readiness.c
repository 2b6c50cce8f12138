#include "engines/readiness.h"

#include <dlfcn.h>

#include "engines/index.h"
#include "engines/registry.h"

static const struct python_need {
    const char *engine;
    const struct vb_engine *host; /* finds the interpreter */
    const char *module;
} python_needs[] = {
    {"python", &vb_engine_python, "numpy"},
    {"openviking", &vb_engine_openviking, "openviking"},
    {"openviking-retrieval", &vb_engine_openviking, "openviking"},
};

static bool is_met(const struct python_need *need, struct vb_error *error)
{
    /* Importing OpenViking would take seconds. */
    static const char question[] =
        "import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))";
    VB_AUTO_SETTINGS settings = {0};
    const char *words[VB_HOST_WORDS] = {0};
    if (!vb_settings_init(&settings, need->host, error))
        return false;
    struct vb_engine_params params = vb_settings_params(&settings);
    if (!need->host->host(&params, words, error))
        return false;
    const char *command[] = {words[0], "-c", question, need->module, NULL};
    int status = -1;
    g_spawn_sync("/", (char **)command, NULL, G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, NULL, NULL,
                 &status, NULL);
    return status == 0 ||
           VB_UNSUPPORTED(error,
                          "%s has no %s: install it, or set interpreter to a Python that has",
                          words[0], need->module);
}

static bool ask_plugin(const char *path, struct vb_error *error)
{
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    bool (*check)(struct vb_error *) = plugin ? dlsym(plugin, "vb_plugin_check") : NULL;
    return !check || check(error);
}

bool vb_engine_is_ready(const char *name, const char *path, struct vb_error *error)
{
    if (path)
        return ask_plugin(path, error);
    for (size_t i = 0; i < G_N_ELEMENTS(python_needs); i++)
        if (g_str_equal(name, python_needs[i].engine))
            return is_met(&python_needs[i], error);
    return true;
}
