#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "formats/shards.h"

/* VectorDBBench's names, then Hugging Face's and Spark's. The first that match are taken. */
static const char *const folder_patterns[][6] = {
    [VB_CONTENT_BASE] = {"train.parquet", "train-*.parquet", "shuffle_train.parquet",
                         "shuffle_train-*.parquet", "part-*.parquet"},
    [VB_CONTENT_QUERIES] = {"test.parquet", "test-*.parquet"},
    [VB_CONTENT_NEIGHBORS] = {"neighbors.parquet"},
};

static int compare_naturally(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static size_t add_matches(GPtrArray *names, const char *pattern, const char *tail)
{
    glob_t found = {0};
    if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
        qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, compare_naturally);
    size_t count = found.gl_pathc;
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(names, g_strconcat(found.gl_pathv[i], tail, NULL));
    globfree(&found);
    return count;
}

/* The N of a name like train-03-of-N, or else 0. */
static size_t shards_in_set(const char *base_name)
{
    const char *of = strstr(base_name, "-of-");
    return of ? strtoul(of + strlen("-of-"), NULL, 10) : 0;
}

/* A missing shard would move every later row. */
static bool check_complete(const char *name, const char *last, size_t count, struct vb_error *error)
{
    g_autofree char *base_name = g_path_get_basename(last);
    size_t expected = shards_in_set(base_name);
    return !expected || expected == count ||
           VB_FAIL(error, "%s: has %zu of the %zu shards that %s belongs to", name, count, expected,
                   base_name);
}

/* Whether a pattern that found too few of a set would match any number in `last`. One that would
 * not picks some shards on purpose. */
static bool misses_shards(const char *pattern, const char *last, size_t count)
{
    g_autofree char *base_name = g_path_get_basename(last), *wanted = g_path_get_basename(pattern);
    if (count >= shards_in_set(base_name))
        return false;
    for (char *at = strstr(base_name, "-of-"); at > base_name && g_ascii_isdigit(at[-1]); at--)
        at[-1] = at[-1] == '9' ? '8' : '9';
    return fnmatch(wanted, base_name, 0) == 0;
}

static size_t add_usual(GPtrArray *names, const char *folder, enum vb_content content)
{
    g_autoptr(GString) literal = g_string_new(NULL);
    for (const char *at = folder; *at; at++)
        g_string_append_printf(literal, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    size_t count = 0;
    for (const char *const *usual = folder_patterns[content]; !count && *usual; usual++) {
        g_autofree char *pattern = g_build_filename(literal->str, *usual, NULL);
        count = add_matches(names, pattern, "");
    }
    return count;
}

bool vb_shards_has_base(const char *folder)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    return add_usual(names, folder, VB_CONTENT_BASE);
}

static bool add_folder(GPtrArray *names, const char *folder, enum vb_content content,
                       struct vb_error *error)
{
    content = content == VB_CONTENT_ANY ? VB_CONTENT_BASE : content;
    size_t count = add_usual(names, folder, content);
    return count ? check_complete(folder, names->pdata[names->len - 1], count, error)
                 : VB_FAIL(error,
                           "%s: cannot read: Is a directory, with no %s; name a file, or several "
                           "with a quoted pattern such as 'base-*.fvecs'",
                           folder, folder_patterns[content][0]);
}

static bool add_name(GPtrArray *names, const char *name, enum vb_content content,
                     struct vb_error *error)
{
    g_autofree char *path = vb_file_path(name);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return add_folder(names, path, content, error);
    bool is_pattern = strpbrk(path, "*?[") && !g_file_test(path, G_FILE_TEST_EXISTS);
    size_t count = is_pattern ? add_matches(names, path, name + strlen(path)) : 0;
    if (!count) {
        g_ptr_array_add(names, g_strdup(name));
        return true;
    }
    g_autofree char *last = vb_file_path(names->pdata[names->len - 1]);
    return !misses_shards(path, last, count) || check_complete(path, last, count, error);
}

static char **finish_list(GPtrArray *names)
{
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, FALSE);
}

char **vb_shards_find(const char *name, enum vb_content content, struct vb_error *error)
{
    bool is_list = strchr(name, '\n') && !g_file_test(name, G_FILE_TEST_EXISTS);
    g_auto(GStrv) parts =
        is_list ? g_strsplit(name, "\n", -1) : g_strdupv((char *[]){(char *)name, NULL});
    GPtrArray *names = g_ptr_array_new();
    bool ok = true;
    for (char **part = parts; ok && *part; part++)
        ok = add_name(names, *part, content, error);
    g_auto(GStrv) list = finish_list(names);
    return ok ? g_steal_pointer(&list) : NULL;
}

char **vb_file_paths(const char *name, enum vb_content content)
{
    static const enum vb_content roles[] = {VB_CONTENT_BASE, VB_CONTENT_QUERIES,
                                            VB_CONTENT_NEIGHBORS};
    bool every_role = content == VB_CONTENT_ANY && g_file_test(name, G_FILE_TEST_IS_DIR);
    GPtrArray *paths = g_ptr_array_new();
    for (size_t i = 0; i < (every_role ? G_N_ELEMENTS(roles) : 1); i++) {
        g_auto(GStrv) names =
            vb_shards_find(name, every_role ? roles[i] : content, &(struct vb_error){0});
        for (size_t j = 0; names && names[j]; j++)
            g_ptr_array_add(paths, vb_file_path(names[j]));
    }
    if (!paths->len)
        g_ptr_array_add(paths, vb_file_path(name));
    return finish_list(paths);
}
