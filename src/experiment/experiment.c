/* Reads an experiment file, and checks its structure and its keys. */
#include "experiment/experiment.h"

#include <inttypes.h>
#include <string.h>

#include "base/options.h"
#include "base/quantity.h"
#include "data/generate.h"
#include "experiment/plan.h"

#define EXTRA(field) offsetof(struct vb_case_extras, field)

const struct vb_option vb_dataset_keys[] = {
    {.name = "name", .type = VB_OPTION_TEXT, .offset = EXTRA(name), .help = "for the report"},
    {.name = "base", .type = VB_OPTION_TEXT, .offset = EXTRA(source.base), .help = "the vectors"},
    {.name = "query", .type = VB_OPTION_TEXT, .offset = EXTRA(source.query), .help = "the queries"},
    {.name = "public",
     .type = VB_OPTION_TEXT,
     .offset = EXTRA(source.public_set),
     .help = "a set of 'vecbench data list'"},
    {.name = "hold-out",
     .type = VB_OPTION_COUNT,
     .offset = EXTRA(source.hold_out),
     .min = 1,
     .help = "rows to take out of the base, as queries"},
    {.name = "generate",
     .type = VB_OPTION_CHOICE,
     .offset = EXTRA(source.generate),
     .choices = vb_data_kind_names,
     .help = "the kind of vectors to generate"},
    {.name = "dim",
     .type = VB_OPTION_COUNT,
     .offset = EXTRA(source.dim),
     .min = 1,
     .max = VB_GENERATE_MAX_DIM,
     .help = "their dimension"},
    {.name = "query-rows",
     .type = VB_OPTION_COUNT,
     .offset = EXTRA(source.query_rows),
     .min = 1,
     .max = 1e9,
     .fallback = "10K",
     .help = "queries to generate"},
    {.name = "data-seed",
     .type = VB_OPTION_COUNT,
     .offset = EXTRA(source.seed),
     .help = "for generating or holding out"},
    {0}};

const struct vb_option vb_engine_keys[] = {
    {.name = "label", .type = VB_OPTION_TEXT, .offset = EXTRA(label), .help = "for the report"},
    {0},
};

const struct vb_option vb_schedule_keys[] = {
    {.name = "passes",
     .type = VB_OPTION_COUNT,
     .offset = EXTRA(passes),
     .min = 1,
     .max = 1000,
     .fallback = "5",
     .help = "fresh processes that share a case's rounds"},
    {0},
};

enum level {
    TOP,
    DATASET,
    ENGINE
};

static bool is_about_the_engine(const char *key)
{
    return g_strv_contains((const char *[]){"engine", "set", "search", NULL}, key);
}

static bool check_keys(const struct vb_yaml *map, enum level level, struct vb_error *error)
{
    static const char *const sections[] = {"description", "variables", "datasets", "engines", NULL};
    const struct vb_option *tables[] = {level == ENGINE ? vb_engine_keys : vb_dataset_keys,
                                        vb_schedule_keys, vb_case_options};
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        for (const struct vb_option *row = tables[i]; row->name; row++)
            if (level == ENGINE || !is_about_the_engine(row->name))
                g_strv_builder_add(builder, row->name);
    if (level == TOP)
        g_strv_builder_addv(builder, (const char **)sections);
    g_auto(GStrv) keys = g_strv_builder_end(builder);
    return vb_yaml_set_options(map, NULL, NULL, (const char *const *)keys, error);
}

/* "32..512 by 32" becomes a list. Any other text is left as it is. */
static bool expand_range(struct vb_yaml *node, size_t *room, struct vb_error *error)
{
    g_auto(GStrv) parts =
        strstr(node->text, "..") ? g_regex_split_simple("\\.\\.| by ", node->text, 0, 0) : NULL;
    uint64_t first = 0, last = 0, step = 1;
    if (!parts || g_strv_length(parts) > 3 || !vb_parse_count(parts[0], &first) ||
        !vb_parse_count(parts[1], &last))
        return true;
    if ((parts[2] && !vb_parse_count(parts[2], &step)) || !step || last < first)
        return VB_YAML_REFUSE(node, error, "a range rises, as in 32..512 by 32");
    if ((last - first) / step >= *room)
        return VB_YAML_REFUSE(node, error, "ranges hold more than %d values",
                              VB_EXPERIMENT_MAX_CASES);
    node->kind = VB_YAML_LIST;
    g_clear_pointer(&node->text, g_free);
    for (uint64_t i = 0; i <= (last - first) / step; i++, (*room)--) {
        struct vb_yaml *item = vb_yaml_new(VB_YAML_SCALAR, node);
        item->text = g_strdup_printf("%" PRIu64, first + i * step);
        vb_yaml_append(node, item);
    }
    return true;
}

/* These keys take one value that is itself a list, so that a list there is no axis. */
static bool join_items(struct vb_yaml *node, struct vb_error *error)
{
    if (node->kind != VB_YAML_LIST || !node->key ||
        !g_strv_contains((const char *[]){"cpus", "columns", NULL}, node->key))
        return true;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < node->count; i++) {
        if (!vb_yaml_expect(node->items[i], VB_YAML_SCALAR, error))
            return false;
        g_string_append_printf(text, "%s%s", i ? "," : "", node->items[i]->text);
    }
    while (node->count)
        vb_yaml_remove(node, node->count - 1);
    node->kind = VB_YAML_SCALAR;
    node->text = g_strdup(text->str);
    return true;
}

static bool expand_ranges(struct vb_yaml *node, size_t *room, struct vb_error *error)
{
    bool is_literal = !node->key || !strcmp(node->key, "name") || !strcmp(node->key, "label");
    for (size_t i = 0; i < node->count; i++)
        if (!expand_ranges(node->items[i], room, error))
            return false;
    return (!node->text || is_literal || expand_range(node, room, error)) &&
           join_items(node, error);
}

bool vb_experiment_expand_ranges(struct vb_yaml *node, struct vb_error *error)
{
    size_t room = VB_EXPERIMENT_MAX_CASES;
    return expand_ranges(node, &room, error);
}

/* Turns `node` into a list or a map whose only item is what it was, under `key`. */
static void wrap(struct vb_yaml *node, enum vb_yaml_kind kind, const char *key)
{
    struct vb_yaml *inner = vb_yaml_new(kind, node), outer = *inner;
    *inner = *node;
    outer.key = inner->key;
    inner->key = g_strdup(key);
    *node = outer;
    vb_yaml_append(node, inner);
}

/* YAML reads the name of the engine `null` as no value at all. */
static void restore_null_engine(struct vb_yaml *names)
{
    for (size_t i = 0; i < vb_yaml_length(names); i++) {
        struct vb_yaml *name = names->kind == VB_YAML_LIST ? names->items[i] : names;
        if (name->kind == VB_YAML_MAP)
            restore_null_engine(vb_yaml_get(name, "engine"));
        if (name->kind == VB_YAML_NULL && !name->is_blank) {
            name->kind = VB_YAML_SCALAR;
            name->text = g_strdup("null");
        }
    }
}

/* A word with no suffix is no vector file, and so names a public set, unless it is a folder. */
static bool names_public_set(const struct vb_yaml *entry)
{
    g_autofree char *folder = g_path_get_dirname(entry->file);
    g_autofree char *path = g_build_filename(folder, entry->text, NULL);
    return g_regex_match_simple("^[\\w-]+(?<!-ubyte)$", entry->text, 0, 0) &&
           !g_file_test(path, G_FILE_TEST_EXISTS);
}

/* One entry stands for a list of one, and a bare word for `short_key: word`. */
static bool check_entries(struct vb_yaml *root, const char *section, const char *short_key,
                          enum level level, struct vb_error *error)
{
    struct vb_yaml *list = vb_yaml_get(root, section);
    if (!list || (!list->text && !list->count))
        return VB_YAML_REFUSE(list ? list : root, error, "an experiment needs a list of %s",
                              section);
    if (list->kind != VB_YAML_LIST)
        wrap(list, VB_YAML_LIST, NULL);
    for (size_t i = 0; i < list->count; i++) {
        struct vb_yaml *entry = list->items[i];
        if (entry->text)
            wrap(entry, VB_YAML_MAP,
                 level == DATASET && names_public_set(entry) ? "public" : short_key);
        if (level == ENGINE && entry->kind == VB_YAML_MAP && !vb_yaml_get(entry, "engine")) {
            bool known = check_keys(entry, level, error);
            g_autofree char *cause = g_strdup(known ? "" : error->message);
            return VB_YAML_REFUSE(entry, error, "an entry of engines needs 'engine: NAME'%s%s",
                                  known ? "" : "\n", cause);
        }
        if (!check_keys(entry, level, error))
            return false;
    }
    return true;
}

static bool check_structure(struct vb_yaml *root, struct vb_error *error)
{
    const struct vb_yaml *name = vb_yaml_get(root, "name");
    const struct vb_yaml *variables = vb_yaml_get(root, "variables");
    restore_null_engine(vb_yaml_get(root, "engines"));
    return check_keys(root, TOP, error) && (!name || vb_yaml_expect(name, VB_YAML_SCALAR, error)) &&
           (!variables || vb_yaml_expect(variables, VB_YAML_MAP, error)) &&
           check_entries(root, "datasets", "base", DATASET, error) &&
           check_entries(root, "engines", "engine", ENGINE, error);
}

bool vb_experiment_load(struct vb_experiment *experiment, const char *path, struct vb_error *error)
{
    g_autoptr(GBytes) bytes = vb_yaml_read(path, error);
    if (!bytes)
        return false;
    size_t size = g_bytes_get_size(bytes);
    const char *content = size ? g_bytes_get_data(bytes, NULL) : "";
    experiment->path = g_strdup(path);
    experiment->root = vb_yaml_parse(path, content, size, error);
    if (!experiment->root || !check_structure(experiment->root, error))
        return false;
    experiment->text = g_utf8_validate_len(content, size, NULL) ? g_strndup(content, size)
                                                                : vb_yaml_format(experiment->root);
    const struct vb_yaml *name = vb_yaml_get(experiment->root, "name");
    g_autofree char *file = g_path_get_basename(path);
    experiment->name = name ? g_strdup(name->text) : g_strndup(file, strcspn(file, "."));
    return vb_experiment_expand_ranges(experiment->root, error);
}

void vb_experiment_free(struct vb_experiment *experiment)
{
    g_free(experiment->path);
    g_free(experiment->name);
    g_free(experiment->text);
    vb_yaml_free(experiment->root);
    *experiment = (struct vb_experiment){0};
}
