/* What the command line changes in an experiment, so that nobody need edit a shipped one. */
#include "experiment/experiment.h"

#include <string.h>

#include "base/options.h"
#include "base/suggest.h"
#include "experiment/plan.h"

static const struct vb_option *const key_tables[] = {vb_dataset_keys, vb_schedule_keys,
                                                     vb_case_options};

static bool has_name(const struct vb_yaml *entry, const char *const *keys, const char *name,
                     GPtrArray *names)
{
    bool found = false;
    for (; *keys; keys++) {
        const struct vb_yaml *values = vb_yaml_get(entry, *keys);
        for (size_t i = 0; i < vb_yaml_length(values); i++) {
            char *text = vb_yaml_at(values, i)->text;
            found |= text && g_ascii_strcasecmp(text, name) == 0;
            if (text && !g_ptr_array_find_with_equal_func(names, text, g_str_equal, NULL))
                g_ptr_array_add(names, text);
        }
    }
    return found;
}

/* If some of an entry's several names were asked for, the others go. */
static void narrow(struct vb_yaml *names, GPtrArray *asked)
{
    g_autofree bool *kept = g_new0(bool, vb_yaml_length(names));
    size_t count = 0;
    for (size_t i = 0; i < vb_yaml_length(names); i++) {
        const char *text = vb_yaml_at(names, i)->text;
        for (unsigned word = 0; text && word < asked->len; word++)
            kept[i] |= g_ascii_strcasecmp(text, asked->pdata[word]) == 0;
        count += kept[i];
    }
    for (size_t i = vb_yaml_length(names); count && i-- > 0;)
        if (!kept[i])
            vb_yaml_remove(names, i);
}

/* Removes the entries that have none of the wanted names under any of the keys. */
static bool keep_only(struct vb_yaml *list, const char *const *keys,
                      const struct vb_text_list *wanted, const char *what, struct vb_error *error)
{
    g_autofree bool *kept = g_new0(bool, list->count);
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    g_autoptr(GPtrArray) asked = g_ptr_array_new_with_free_func(g_free);
    for (size_t w = 0; w < wanted->count; w++) {
        g_auto(GStrv) words = g_strsplit(*wanted->items[w] ? wanted->items[w] : " ", ",", -1);
        for (char **word = words; *word; word++) {
            bool found = false;
            g_ptr_array_add(asked, g_strdup(g_strstrip(*word)));
            for (size_t i = 0; i < list->count; i++)
                if (has_name(list->items[i], keys, *word, names))
                    found = kept[i] = true;
            if (!found) {
                vb_error_unknown_name(error, what, *word, (const char *const *)names->pdata);
                vb_error_prefix(error, "%s", list->file);
                return false;
            }
        }
    }
    for (size_t i = list->count; wanted->count && i-- > 0;)
        if (!kept[i])
            vb_yaml_remove(list, i);
        else
            narrow(vb_yaml_get(list->items[i], keys[0]), asked);
    return true;
}

static bool remove_key(struct vb_yaml *map, const char *key)
{
    for (size_t i = 0; map && map->kind == VB_YAML_MAP && i < map->count; i++)
        if (vb_same_name(map->items[i]->key, key)) {
            vb_yaml_remove(map, i);
            return true;
        }
    return false;
}

/* A null value removes the key. */
static void put(struct vb_yaml *map, const struct vb_yaml *value)
{
    remove_key(map, value->key);
    if (value->kind != VB_YAML_NULL)
        vb_yaml_append(map, vb_yaml_copy(value));
}

static bool replace(struct vb_yaml *map, const struct vb_yaml *value)
{
    bool present = vb_yaml_get(map, value->key) != NULL;
    if (present)
        put(map, value);
    return present;
}

/* Adds the maps under `key` in each entry of a section, or with no key the entries themselves. */
static void add_maps(GPtrArray *maps, struct vb_yaml *root, const char *section, const char *key)
{
    const struct vb_yaml *list = vb_yaml_get(root, section);
    for (size_t i = 0; i < list->count; i++) {
        struct vb_yaml *map = key ? vb_yaml_get(list->items[i], key) : list->items[i];
        if (map && map->kind == VB_YAML_MAP)
            g_ptr_array_add(maps, map);
    }
}

static bool replace_in_all(const GPtrArray *maps, const struct vb_yaml *value)
{
    bool replaced = false;
    for (size_t i = 0; i < maps->len; i++)
        replaced |= replace(maps->pdata[i], value);
    return replaced;
}

/* A recall target is for the engines that have one: an exact engine has nothing to tune. */
static void change_key(struct vb_yaml *root, const struct vb_yaml *value)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    add_maps(entries, root, "datasets", NULL);
    if (strcmp(value->key, "name") == 0) { /* which at the top is the experiment's */
        for (size_t i = 0; i < entries->len; i++)
            put(entries->pdata[i], value);
        return;
    }
    add_maps(entries, root, "engines", NULL);
    if (replace_in_all(entries, value) && strcmp(value->key, "recall") == 0)
        replace(root, value);
    else
        put(root, value);
}

static bool is_changeable(const struct vb_option *row)
{
    return row->type != VB_OPTION_LIST && strcmp(row->name, "engine") != 0;
}

static bool refuse_name(const char *name, const GPtrArray *maps, struct vb_error *error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (size_t i = 0; i < maps->len; i++) {
        const struct vb_yaml *map = maps->pdata[i];
        for (size_t j = 0; j < map->count; j++)
            if (!g_ptr_array_find_with_equal_func(names, map->items[j]->key, g_str_equal, NULL))
                g_ptr_array_add(names, map->items[j]->key);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(key_tables); i++)
        for (const struct vb_option *row = key_tables[i]; row->name; row++)
            if (is_changeable(row))
                g_ptr_array_add(names, (char *)row->name);
    vb_error_unknown_name(error, "key", name, (const char *const *)names->pdata);
    vb_error_prefix(error, "--with");
    return false;
}

static void forget_lines(struct vb_yaml *node)
{
    node->line = 0;
    for (size_t i = 0; i < node->count; i++)
        forget_lines(node->items[i]);
}

static bool is_list(const char *text, const struct vb_option *row)
{
    g_auto(GStrv) words = g_strsplit(text, ",", -1);
    struct vb_error ignored;
    bool are_numbers = true, are_filters = true;
    for (char **word = words; *word; word++) {
        are_numbers &= g_ascii_isdigit(*g_strstrip(*word));
        are_filters &= vb_filter_check(*word, NULL, &ignored);
    }
    if (!row)
        return are_numbers;
    return row->type != VB_OPTION_TEXT || strcmp(row->name, "change") == 0 ||
           (strcmp(row->name, "filter") == 0 && are_filters);
}

/* Commas make a list, except in text that may hold its own: that takes [a, b]. */
static struct vb_yaml *parse_value(const char *key, const char *text, const struct vb_option *row,
                                   struct vb_error *error)
{
    g_autofree char *origin = g_strconcat("--with ", key, NULL);
    bool splits = strchr(text, ',') && is_list(text, row);
    g_autofree char *yaml = *text == '[' ? g_strdup(text)
                            : splits     ? g_strconcat("[", text, "]", NULL)
                                         : g_strdup("");
    g_autoptr(vb_yaml) value = vb_yaml_parse(origin, yaml, strlen(yaml), error);
    if (!value)
        return NULL;
    if (*text && !*yaml) {
        value->kind = VB_YAML_SCALAR;
        value->text = g_strdup(text);
    }
    value->key = g_strdup(key);
    forget_lines(value);
    return vb_experiment_expand_ranges(value, error) ? g_steal_pointer(&value) : NULL;
}

static bool apply(struct vb_yaml *root, const char *change, struct vb_error *error)
{
    const char *equals = strchr(change, '=');
    if (!equals)
        return VB_BAD_USAGE(error, "--with takes KEY=VALUE, not '%.200s'", change);
    g_autofree char *key = g_strstrip(g_strndup(change, equals - change));
    struct vb_yaml *variables = vb_yaml_get(root, "variables");
    const struct vb_option *row = NULL;
    for (size_t i = 0; !row && !vb_yaml_get(variables, key) && i < G_N_ELEMENTS(key_tables); i++)
        row = vb_option_find(key_tables[i], key);
    if (row && !is_changeable(row))
        return VB_BAD_USAGE(error,
                            "--with %s: pick engines with --engine, and change a parameter "
                            "by its own name, as in --with nprobe=8,16",
                            key);
    g_autoptr(vb_yaml) value = parse_value(key, equals + 1, row, error);
    if (!value)
        return false;
    if (row) {
        change_key(root, value);
        return true;
    }
    g_autoptr(GPtrArray) maps = g_ptr_array_new();
    add_maps(maps, root, "engines", "set");
    add_maps(maps, root, "engines", "search");
    if (replace(variables, value) || replace_in_all(maps, value))
        return true;
    if (variables)
        g_ptr_array_add(maps, variables);
    return refuse_name(key, maps, error);
}

/* With other data, the keys that described the old no longer hold. */
static void forget_keys(struct vb_yaml *root, const char *const *keys)
{
    const struct vb_yaml *datasets = vb_yaml_get(root, "datasets");
    for (size_t k = 0; keys[k]; k++) {
        for (size_t i = 0; i < datasets->count; i++)
            remove_key(datasets->items[i], keys[k]);
        if (strcmp(keys[k], "name") != 0)
            remove_key(root, keys[k]);
    }
}

static void forget_old_data(struct vb_yaml *root, const char *change)
{
    bool is_public = g_str_has_prefix(change, "public=");
    if (is_public || g_str_has_prefix(change, "base="))
        forget_keys(root, (const char *[]){"name", "query", "truth", "generate", "dim",
                                           "attributes", "public", NULL});
    if (is_public)
        forget_keys(root, (const char *[]){"base", "hold-out", "metric", NULL});
}

bool vb_experiment_change(struct vb_experiment *experiment, const struct vb_changes *changes,
                          struct vb_error *error)
{
    struct vb_yaml *root = experiment->root;
    if (!keep_only(vb_yaml_get(root, "engines"), (const char *[]){"engine", "label", NULL},
                   &changes->engines, "engine", error) ||
        !keep_only(vb_yaml_get(root, "datasets"),
                   (const char *[]){"name", "generate", "public", NULL}, &changes->datasets,
                   "dataset", error))
        return false;
    for (size_t i = 0; i < changes->with.count; i++)
        forget_old_data(root, changes->with.items[i]);
    for (size_t i = 0; i < changes->with.count; i++)
        if (!apply(root, changes->with.items[i], error))
            return false;
    if (changes->with.count || changes->engines.count || changes->datasets.count) {
        g_free(experiment->text);
        experiment->text = vb_yaml_format(root);
    }
    return true;
}
