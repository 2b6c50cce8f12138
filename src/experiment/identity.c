/* A case's id is a hash of all that its result depends on: its keys, the content of its files, the
 * code that measures it, and the machine. A result is reused only under the same id. */
#include "experiment/plan.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>

#include "engines/registry.h"
#include "kernels/kernels.h"
#include "measure/cache.h"
#include "probe/machine.h"
#include "results/record.h"

struct identifier {
    json_t *machine;
    GHashTable *known; /* answers that are slow to get: text → json_t */
    const char *cache;
    struct vb_error *error;
};

static json_t *remember(struct identifier *identifier, const char *question, json_t *answer)
{
    g_hash_table_insert(identifier->known, g_strdup(question), answer);
    return answer;
}

static bool add_file(struct identifier *identifier, json_t *inputs, const char *name)
{
    json_t *known = name ? g_hash_table_lookup(identifier->known, name) : json_null();
    if (!known) {
        g_autofree char *hash = vb_hash_named_file(identifier->cache, name, identifier->error);
        if (!hash)
            return false;
        known = remember(identifier, name, vb_json_text(hash));
    }
    json_array_append(inputs, known);
    return true;
}

/* An upgrade of Faiss changes the library behind a plug-in, and leaves the plug-in as it was. */
static json_t *stamp_libraries(const char *plugin)
{
    json_t *stamps = json_array();
    void *handle = dlopen(plugin, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *map = NULL;
    if (!handle)
        return stamps;
    dlinfo(handle, RTLD_DI_LINKMAP, &map);
    const char *names = NULL;
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB) /* which only some loaders relocate */
            names =
                (const char *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < map->l_addr) * map->l_addr);
    for (const ElfW(Dyn) *entry = map->l_ld; names && entry->d_tag != DT_NULL; entry++) {
        void *needed = entry->d_tag == DT_NEEDED
                           ? dlopen(names + entry->d_un.d_val, RTLD_LAZY | RTLD_NOLOAD)
                           : NULL;
        struct link_map *library = NULL;
        struct stat file;
        if (needed && dlinfo(needed, RTLD_DI_LINKMAP, &library) == 0 &&
            stat(library->l_name, &file) == 0)
            json_array_append_new(
                stamps, json_pack("[II]", (json_int_t)file.st_size, (json_int_t)file.st_mtime));
        if (needed)
            dlclose(needed);
    }
    dlclose(handle);
    return stamps;
}

/* Python keeps each installed package's version in the name of a folder on its path. */
static json_t *list_packages(const char *interpreter)
{
    const char *words[] = {interpreter, "-c",
                           "import glob, sys; print(sys.version, "
                           "[sorted(glob.glob(p + '/*-info')) for p in sys.path if p])",
                           NULL};
    g_autofree char *output = NULL;
    g_spawn_sync(NULL, (char **)words, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL,
                 NULL, &output, NULL, NULL, NULL);
    return vb_json_text(output);
}

static void add_answer(struct identifier *identifier, json_t *inputs, json_t *(*ask)(const char *),
                       const char *subject)
{
    g_autofree char *question = g_strconcat("\n", subject, NULL); /* unlike any file's name */
    json_t *known = g_hash_table_lookup(identifier->known, question);
    json_array_append(inputs, known ? known : remember(identifier, question, ask(subject)));
}

static bool add_engine(struct identifier *identifier, json_t *inputs,
                       const struct vb_planned_case *planned)
{
    const struct vb_engine *engine = planned->engine;
    struct vb_error ignored;
    g_autofree char *code = vb_engine_file(vb_engine_find(planned->spec.engine, &ignored));
    add_answer(identifier, inputs, stamp_libraries, code);
    VB_AUTO_SETTINGS settings = {0};
    const char *host[VB_HOST_WORDS] = {0};
    if (engine->host && vb_case_settings(&planned->spec, engine, &settings, &ignored)) {
        struct vb_engine_params params = vb_settings_params(&settings);
        if (engine->host(&params, host, &ignored))
            add_answer(identifier, inputs, list_packages, host[0]);
    }
    /* A parameter may name a file, as class=mine.py:Index does. */
    for (size_t i = 0; i < planned->spec.set.count; i++) {
        const char *value = strchr(planned->spec.set.items[i], '=') + 1;
        g_autofree char *path = g_strndup(value, strcspn(value, ":"));
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR) && !add_file(identifier, inputs, path))
            return false;
    }
    return add_file(identifier, inputs, code);
}

static json_t *describe_machine(void)
{
    g_autofree char *hardware = vb_machine_summary();
    return json_pack("{so ss so}", "hardware", vb_json_text(hardware), "isa", vb_isa_name(vb_isa()),
                     "environment", vb_speed_environment());
}

static char *identify(struct identifier *identifier, struct vb_planned_case *planned)
{
    static const char *const paths[] = {"base", "query", "truth", "attributes", "cache"};
    struct vb_case *spec = &planned->spec;
    identifier->cache = spec->cache;
    if (!vb_data_source_identify(planned->source, identifier->error))
        return NULL;
    spec->base = planned->source->base, spec->query = planned->source->query;
    json_t *keys = vb_planned_case_json(planned);
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        json_object_del(keys, paths[i]);
    json_object_del(keys, "timeout"); /* raising it for one case must not cost all the others */
    /* Two tables may lie in one HDF5 file, so the name counts as well as the bytes. */
    g_autofree char *table =
        g_path_get_basename(spec->filter.attributes ? spec->filter.attributes : "");
    json_auto_t *inputs = json_pack("[o s O o]", keys, planned->source->identity,
                                    identifier->machine, vb_json_text(table));
    g_auto(GStrv) filter_files = vb_filter_inputs(&spec->filter);
    for (char **file = filter_files; *file; file++)
        if (!add_file(identifier, inputs, *file))
            return NULL;
    g_autofree char *program = vb_engine_file(&vb_engine_null);
    bool ok = add_file(identifier, inputs, spec->truth) && add_file(identifier, inputs, program) &&
              (!planned->engine || add_engine(identifier, inputs, planned));
    return ok ? vb_hash_json(inputs) : NULL;
}

bool vb_plan_identify(struct vb_plan *plan, struct vb_error *error)
{
    json_auto_t *machine = describe_machine();
    g_autoptr(GHashTable) known =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)json_decref);
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    struct identifier identifier = {.machine = machine, .known = known, .error = error};
    size_t kept = 0;
    for (size_t i = 0; i < plan->cases->len; i++) {
        struct vb_planned_case *planned = vb_plan_at(plan, i);
        g_autofree char *id = identify(&identifier, planned);
        if (!id)
            return false;
        planned->id = g_string_chunk_insert(plan->text, id);
        if (g_hash_table_add(ids, (char *)planned->id)) /* two copies of a file make one case */
            *vb_plan_at(plan, kept++) = *planned;
    }
    g_array_set_size(plan->cases, kept);
    return true;
}
