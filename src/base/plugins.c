#include "base/plugins.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>

static const char anchor[] = "an address in this program or library";

/* NULL if the address is in the program itself. */
static const char *shared_object_of(const void *address)
{
    Dl_info info;
    struct link_map *map = NULL;
    bool found = dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP);
    return found && map->l_name[0] ? map->l_name : NULL;
}

char *vb_file_of(const void *address)
{
    const char *library = shared_object_of(address);
    return library ? g_canonicalize_filename(library, NULL)
                   : g_file_read_link("/proc/self/exe", NULL);
}

char *vb_library_folder(void)
{
    g_autofree char *file = vb_file_of(anchor), *folder = g_path_get_dirname(file);
    if (shared_object_of(anchor))
        return g_steal_pointer(&folder);
    /* A build tree always has "lib"; an installation may have "lib64" or the like. */
    g_autofree char *in_build = g_build_filename(folder, "../lib/libvecbench.so", NULL);
    if (g_file_test(in_build, G_FILE_TEST_EXISTS))
        return g_canonicalize_filename("../lib", folder);
    return g_canonicalize_filename(VB_BIN_TO_LIB, folder);
}

char *vb_plugin_folder(void)
{
    g_autofree char *libraries = vb_library_folder();
    return g_build_filename(libraries, "vecbench", NULL);
}

char *vb_experiments_folder(void)
{
    g_autofree char *file = vb_file_of(anchor), *folder = g_path_get_dirname(file);
    g_autofree char *usual = g_canonicalize_filename("../share/vecbench/experiments", folder);
    return g_file_test(usual, G_FILE_TEST_IS_DIR)
               ? g_steal_pointer(&usual)
               : g_canonicalize_filename(VB_BIN_TO_DATA "/vecbench/experiments", folder);
}

char *vb_system_path(const char *plugins, const char *name)
{
    const char *systems = g_getenv("VECBENCH_SYSTEMS");
    return systems ? g_build_filename(systems, name, NULL)
                   : g_build_filename(plugins, "systems", name, NULL);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void add_plugins_in(GPtrArray *paths, const char *folder)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    for (const char *name = NULL; listing && (name = g_dir_read_name(listing));)
        if (g_str_has_suffix(name, ".so"))
            g_ptr_array_add(found, g_build_filename(folder, name, NULL));
    g_ptr_array_sort(found, compare_paths);
    g_ptr_array_extend(paths, found, NULL, NULL);
}

GPtrArray *vb_plugin_paths(void)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    const char *setting = g_getenv("VECBENCH_PLUGIN_PATH");
    g_auto(GStrv) folders = g_strsplit(setting ? setting : "", ":", -1);
    for (char **folder = folders; *folder; folder++)
        add_plugins_in(paths, *folder);
    g_autofree char *own = vb_plugin_folder();
    add_plugins_in(paths, own);
    return paths;
}
