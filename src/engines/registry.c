#include "engines/registry.h"

#include <dlfcn.h>
#include <string.h>

#include "base/error.h"
#include "base/suggest.h"
#include "device/library.h"
#include "engines/graph/foreign.h"
#include "kernels/kernels.h"
#include "results/record.h"

/* clang-format off */
static const struct vb_engine *const built_in[] = {
    &vb_engine_null,
    &vb_engine_flat,
    &vb_engine_flat_int8,
    &vb_engine_graph,
    &vb_engine_python,
    &vb_engine_openviking,
    &vb_engine_openviking_retrieval,
    NULL,
};
/* clang-format on */

/* The plug-ins that this project ships, and builds only where their library is installed. */
static const char advice[] = "run scripts/plugins in the source tree (see docs/engines.md)";
static const struct shipped {
    const char *engine, *plugin, *advice;
} shipped[] = {
    {"faiss", "faiss", advice},
    {"hnswlib", "hnswlib", advice},
    {"pgvector", "pgvector", advice},
    {"cuda-flat", "cuda", VB_GPU_ADVICE},
    {"cuda-graph", "cuda", VB_GPU_ADVICE},
    {"cuvs-flat", "cuvs", VB_GPU_ADVICE},
    {"cuvs-cagra", "cuvs", VB_GPU_ADVICE},
};

char *vb_engine_file(const struct vb_engine *engine)
{
    return vb_file_of(engine->host ? (const void *)engine->host : (const void *)engine->search);
}

static bool check_engine(const struct vb_engine *engine, const char *path, struct vb_error *error)
{
    if (engine->abi != VB_ENGINE_ABI)
        return VB_FAIL(error,
                       "%s: built for engine ABI %u, but this vecbench has ABI %d; rebuild it "
                       "against this vecbench's headers",
                       path, engine->abi, VB_ENGINE_ABI);
    if (!engine->name)
        return VB_FAIL(error, "%s: an engine has no name", path);
    const struct {
        const char *name;
        bool missing;
    } callbacks[] = {
        {"create", !engine->create},
        {"build", !engine->build},
        {"search", !engine->search},
        {"destroy", !engine->destroy},
        {"close_client", engine->open_client && !engine->close_client},
        {"load", engine->save && !engine->load},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(callbacks); i++)
        if (callbacks[i].missing && !engine->host)
            return VB_FAIL(error, "%s: engine '%s' lacks the callback '%s'", path, engine->name,
                           callbacks[i].name);
    return true;
}

/* OpenBLAS takes a CPU newer than itself for one without AVX, and would make a peer several times
 * slower than it is. It reads this as it loads, here or in a child process. */
static void guide_openblas(void)
{
#ifdef __x86_64__
    if (vb_isa() != VB_ISA_SCALAR)
        g_setenv("OPENBLAS_CORETYPE", vb_isa() == VB_ISA_AVX512 ? "SkylakeX" : "Haswell", FALSE);
#endif
}

static const struct vb_engine *const *load_plugin(const char *path, struct vb_error *error)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    void *plugin = dlopen(absolute, RTLD_NOW | RTLD_LOCAL);
    if (!plugin) {
        (void)VB_FAIL(error, "cannot load a plug-in: %s", dlerror());
        return NULL;
    }
    const struct vb_engine *const *(*list)(void) = dlsym(plugin, "vb_plugin_engines");
    const struct vb_engine *const *engines = list ? list() : NULL;
    if (!engines || !engines[0]) {
        (void)VB_FAIL(error, "%s: not a vecbench plug-in: no engines from vb_plugin_engines", path);
        return NULL;
    }
    for (size_t i = 0; engines[i]; i++)
        if (!check_engine(engines[i], path, error))
            return NULL;
    void (*use_graphs)(const struct vb_graph_services *) = dlsym(plugin, "vb_plugin_use_graphs");
    if (use_graphs)
        use_graphs(&vb_foreign_graphs);
    return engines;
}

/* Adds the names that it passes over to `seen`. */
static const struct vb_engine *pick(const struct vb_engine *const *engines, const char *name,
                                    GPtrArray *seen)
{
    for (; engines && *engines; engines++) {
        if (g_ascii_strcasecmp((*engines)->name, name) == 0)
            return *engines;
        g_ptr_array_add(seen, (char *)(*engines)->name);
    }
    return NULL;
}

static const struct vb_engine *refuse_name(const char *name, GPtrArray *seen,
                                           struct vb_error *error)
{
    g_ptr_array_add(seen, NULL);
    vb_error_unknown_name(error, "engine", name, (const char *const *)seen->pdata);
    return NULL;
}

static const struct vb_engine *find_by_path(const char *text, struct vb_error *error)
{
    const char *suffix = g_strrstr(text, ".so:");
    g_autofree char *path = suffix ? g_strndup(text, suffix + 3 - text) : g_strdup(text);
    const struct vb_engine *const *engines = load_plugin(path, error);
    if (!engines || !suffix)
        return engines ? engines[0] : NULL;
    g_autoptr(GPtrArray) seen = g_ptr_array_new();
    const struct vb_engine *engine = pick(engines, suffix + 4, seen);
    return engine ? engine : refuse_name(suffix + 4, seen, error);
}

static char *plugin_name(const char *path)
{
    char *name = g_path_get_basename(path);
    name[strlen(name) - strlen(".so")] = '\0';
    return name;
}

/* The file named after the engine, if any, is the only one loaded, and its faults are reported. */
static void keep_namesake(GPtrArray *paths, const char *name, bool *found)
{
    for (unsigned i = 0; i < paths->len && !*found; i++) {
        g_autofree char *stem = plugin_name(paths->pdata[i]);
        if ((*found = g_ascii_strcasecmp(stem, name) == 0)) {
            g_ptr_array_set_size(paths, (int)i + 1);
            g_ptr_array_remove_range(paths, 0, i);
        }
    }
}

static const struct shipped *find_shipped(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(shipped); i++)
        if (g_ascii_strcasecmp(shipped[i].engine, name) == 0)
            return &shipped[i];
    return NULL;
}

const struct vb_engine *vb_engine_find(const char *name, struct vb_error *error)
{
    guide_openblas();
    if (strchr(name, '/') || g_str_has_suffix(name, ".so") || strstr(name, ".so:"))
        return find_by_path(name, error);
    g_autoptr(GPtrArray) seen = g_ptr_array_new();
    const struct vb_engine *engine = pick(built_in, name, seen);
    if (engine)
        return engine;
    g_autoptr(GPtrArray) paths = vb_plugin_paths();
    bool has_namesake = false;
    const struct shipped *own = find_shipped(name);
    keep_namesake(paths, own ? own->plugin : name, &has_namesake);
    for (unsigned i = 0; !engine && i < paths->len; i++) {
        struct vb_error unrelated;
        const struct vb_engine *const *engines =
            load_plugin(paths->pdata[i], has_namesake ? error : &unrelated);
        if (!engines && has_namesake) {
            /* A machine that lacks CUDA's libraries can still run an experiment's other engines. */
            if (own && g_str_equal(own->advice, VB_GPU_ADVICE))
                error->kind = VB_ERROR_UNSUPPORTED;
            return NULL;
        }
        engine = pick(engines, name, seen);
    }
    if (engine)
        return engine;
    if (own) {
        (void)VB_UNSUPPORTED(error, "the %s plug-in is not installed: %s", own->plugin,
                             own->advice);
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(shipped); i++)
        if (!g_ptr_array_find_with_equal_func(seen, shipped[i].engine, g_str_equal, NULL))
            g_ptr_array_add(seen, (char *)shipped[i].engine);
    return refuse_name(name, seen, error);
}

/* The first of a name wins, as it does in vb_engine_find. */
static void note_engine(json_t *by_name, const char *name, const char *summary, const char *plugin,
                        const char *reason)
{
    if (!json_object_get(by_name, name))
        json_object_set_new(by_name, name,
                            json_pack("{so sb so so so}", "name", vb_json_text(name), "available",
                                      !reason, "summary", vb_json_text(summary), "plugin",
                                      vb_json_text(plugin), "reason", vb_json_text(reason)));
}

json_t *vb_engines_describe(void)
{
    guide_openblas();
    json_auto_t *by_name = json_object();
    for (size_t i = 0; built_in[i]; i++)
        note_engine(by_name, built_in[i]->name, built_in[i]->summary, NULL, NULL);
    g_autoptr(GPtrArray) paths = vb_plugin_paths();
    for (unsigned i = 0; i < paths->len; i++) {
        struct vb_error error;
        const char *path = paths->pdata[i];
        const struct vb_engine *const *engines = load_plugin(path, &error);
        g_autofree char *name = plugin_name(path);
        if (!engines)
            note_engine(by_name, name, NULL, path, error.message);
        for (; engines && *engines; engines++)
            note_engine(by_name, (*engines)->name, (*engines)->summary, path, NULL);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(shipped); i++)
        note_engine(by_name, shipped[i].engine, NULL, NULL, shipped[i].advice);
    json_t *list = json_array();
    for (void *at = json_object_iter(by_name); at; at = json_object_iter_next(by_name, at))
        json_array_append(list, json_object_iter_value(at));
    return list;
}
