#include "data/catalogue.h"

#include <string.h>

#include "base/matrix.h"
#include "base/options.h"
#include "base/suggest.h"
#include "catalogue_text.h"

#define SET(key, kind, field) \
    .name = (key), .type = VB_OPTION_##kind, .offset = offsetof(struct vb_public_set, field)
#define REMOTE(key, kind, field) \
    .name = (key), .type = VB_OPTION_##kind, .offset = offsetof(struct vb_remote_file, field)
#define REQUIRED(text) .flags = VB_OPTION_REQUIRED, .help = text

static const struct vb_option set_keys[] = {
    {SET("name", TEXT, name), REQUIRED("what to fetch it by")},
    {SET("about", TEXT, about), .fallback = ""},
    {SET("rows", COUNT, rows), .min = 1, .max = 1e12, REQUIRED("the rows of the base")},
    {SET("dim", COUNT, dim), .min = 1, .max = 65536, REQUIRED("the values in a row")},
    {SET("dtype", CHOICE, dtype), .choices = vb_dtype_names, .fallback = "float32"},
    {SET("query-rows", COUNT, query_rows), .min = 1, .max = 1e9, .fallback = "10K"},
    {SET("metric", CHOICE, metric), .choices = vb_metric_names,
     REQUIRED("l2, ip, cosine, l1 or hamming")},
    {SET("base", TEXT, base), REQUIRED("the file that holds the vectors")},
    {SET("query", TEXT, query)},
    {SET("truth", TEXT, truth)},
    {0}};

static const struct vb_option file_keys[] = {
    {REMOTE("url", TEXT, url), REQUIRED("where the file is")},
    {REMOTE("as", TEXT, name)},
    {REMOTE("md5", TEXT, md5)},
    {REMOTE("sha256", TEXT, sha256)},
    {REMOTE("bytes", COUNT, bytes)},
    {REMOTE("prefix", SWITCH, prefix)},
    {REMOTE("members", LIST, members)},
    {0}};

/* Names become paths, so none may lead out of its folder. */
static bool check_name(const char *name, const struct vb_yaml *place, struct vb_error *error)
{
    return g_regex_match_simple("^\\w[\\w.+-]{0,199}\\z", name, 0, 0) ||
           VB_YAML_REFUSE(place, error,
                          "'%.200s' is no plain name: use letters, digits and . _ + -", name);
}

static bool read_file(struct vb_remote_file *file, const struct vb_yaml *node,
                      struct vb_error *error)
{
    if (!vb_yaml_set_options(node, file_keys, file, NULL, error))
        return false;
    if (!g_regex_match_simple("^(https?|ftp|file)://[^/]*/", file->url, 0, 0))
        return VB_YAML_REFUSE(node, error, "a url is http, https, ftp or file, and has a path");
    if (file->prefix && (file->md5 || file->sha256 || file->bytes || file->members.count))
        return VB_YAML_REFUSE(node, error, "a prefix has no checksum, size or members");
    if (!file->name)
        file->name = strrchr(file->url, '/') + 1;
    for (size_t i = 0; i < file->members.count; i++)
        if (!check_name(file->members.items[i], node, error))
            return false;
    return check_name(file->name, node, error);
}

static bool read_set(struct vb_public_set *set, const struct vb_yaml *node, struct vb_error *error)
{
    if (!vb_options_set_defaults(set_keys, set, error) ||
        !vb_yaml_set_options(node, set_keys, set, (const char *[]){"files", NULL}, error) ||
        !check_name(set->name, node, error))
        return false;
    if (!set->query) { /* as in HDF5 */
        set->query = set->base;
        set->truth = set->truth ? set->truth : set->base;
    }
    const struct vb_yaml *files = vb_yaml_get(node, "files");
    set->file_count = vb_yaml_length(files);
    set->files = g_new0(struct vb_remote_file, set->file_count);
    for (size_t i = 0; i < set->file_count; i++)
        if (!read_file(&set->files[i], vb_yaml_at(files, i), error))
            return false;
    return set->file_count || VB_YAML_REFUSE(node, error, "a set needs a list of files");
}

/* Takes over `tree`, which is NULL if it could not be read. */
static bool add_sets(struct vb_catalogue *catalogue, struct vb_yaml *tree, struct vb_error *error)
{
    if (!tree)
        return false;
    g_ptr_array_add(catalogue->trees, tree);
    for (size_t i = 0; i < vb_yaml_length(tree); i++) {
        GArray *sets = g_array_set_size(catalogue->sets, catalogue->sets->len + 1);
        struct vb_public_set *set = &g_array_index(sets, struct vb_public_set, sets->len - 1);
        if (!read_set(set, vb_yaml_at(tree, i), error))
            return false;
        if (vb_catalogue_find(catalogue, set->name, error) != set)
            return VB_YAML_REFUSE(vb_yaml_at(tree, i), error, "there is already a set named %s",
                                  set->name);
    }
    return true;
}

bool vb_catalogue_load(struct vb_catalogue *catalogue, struct vb_error *error)
{
    const char *own = g_getenv("VECBENCH_CATALOGUE");
    catalogue->sets = g_array_new(FALSE, TRUE, sizeof(struct vb_public_set));
    catalogue->trees = g_ptr_array_new_with_free_func((GDestroyNotify)vb_yaml_free);
    struct vb_yaml *built_in =
        vb_yaml_parse("catalogue.yaml", catalogue_text, strlen(catalogue_text), error);
    return add_sets(catalogue, built_in, error) &&
           (!own || !*own || add_sets(catalogue, vb_yaml_load(own, error), error));
}

void vb_catalogue_free(struct vb_catalogue *catalogue)
{
    if (!catalogue->sets)
        return;
    for (size_t i = 0; i < catalogue->sets->len; i++)
        g_free(g_array_index(catalogue->sets, struct vb_public_set, i).files);
    g_array_unref(catalogue->sets);
    g_ptr_array_unref(catalogue->trees);
    *catalogue = (struct vb_catalogue){0};
}

const struct vb_public_set *vb_catalogue_find(const struct vb_catalogue *catalogue,
                                              const char *name, struct vb_error *error)
{
    g_autofree const char **names = g_new0(const char *, catalogue->sets->len + 1);
    for (size_t i = 0; i < catalogue->sets->len; i++) {
        const struct vb_public_set *set = &g_array_index(catalogue->sets, struct vb_public_set, i);
        if (g_ascii_strcasecmp(set->name, name) == 0)
            return set;
        names[i] = set->name;
    }
    vb_error_unknown_name(error, "dataset", name, names);
    return NULL;
}

bool vb_public_set_has_prefixes(const struct vb_public_set *set)
{
    for (size_t i = 0; i < set->file_count; i++)
        if (set->files[i].prefix)
            return true;
    return false;
}

uint64_t vb_public_set_bytes(const struct vb_public_set *set, uint64_t rows)
{
    return (rows + set->query_rows) * set->dim * vb_dtype_size(set->dtype);
}
