/* Expands an experiment into cases. For each dataset and engine, every key is an axis, and the
 * cases are all combinations of their values. */
#include "experiment/plan.h"

#include <string.h>

#include "base/options.h"
#include "base/suggest.h"
#include "engines/registry.h"

enum axis_kind {
    VARIABLE,
    KEY,
    SET,
    SEARCH
};

struct axis {
    enum axis_kind kind;
    const struct vb_yaml *node;
    size_t position;
};

struct matrix {
    const struct vb_experiment *experiment;
    const struct vb_yaml *dataset, *engine;
    GArray *axes;
    struct vb_plan *plan;
    struct vb_error *error;
};

static struct axis *axis_at(const struct matrix *matrix, size_t i)
{
    return &g_array_index(matrix->axes, struct axis, i);
}

static const struct vb_yaml *value_of(const struct axis *axis)
{
    return vb_yaml_at(axis->node, axis->position);
}

/* The present value of a key or a variable, or NULL. */
static const struct vb_yaml *find_value(const struct matrix *matrix, enum axis_kind kind,
                                        const char *name)
{
    for (size_t i = 0; i < matrix->axes->len; i++)
        if (axis_at(matrix, i)->kind == kind && vb_same_name(axis_at(matrix, i)->node->key, name))
            return value_of(axis_at(matrix, i));
    return NULL;
}

/* The name in the next ${name} from `*at`, which moves past it. Release with g_free. */
static char *next_variable(const char **at)
{
    const char *open = strstr(*at, "${"), *close = open ? strchr(open, '}') : NULL;
    if (!close)
        return NULL;
    *at = close + 1;
    return g_strndup(open + 2, close - open - 2);
}

static bool add_axis(struct matrix *matrix, enum axis_kind kind, const struct vb_yaml *node);

static bool add_variables_of(struct matrix *matrix, const struct vb_yaml *value)
{
    const struct vb_yaml *variables = vb_yaml_get(matrix->experiment->root, "variables");
    const char *at = value->text;
    for (;;) {
        g_autofree char *name = next_variable(&at);
        if (!name)
            return true;
        const struct vb_yaml *variable = vb_yaml_get(variables, name);
        if (!variable) {
            g_autofree const char **names =
                g_new0(const char *, variables ? variables->count + 1 : 1);
            for (size_t i = 0; variables && i < variables->count; i++)
                names[i] = variables->items[i]->key;
            vb_error_unknown_name(matrix->error, "variable", name, names);
            return vb_yaml_locate(value, matrix->error);
        }
        if (!add_axis(matrix, VARIABLE, variable))
            return false;
    }
}

static bool add_axis(struct matrix *matrix, enum axis_kind kind, const struct vb_yaml *node)
{
    const unsigned max_axes = 256;
    if (kind <= KEY && find_value(matrix, kind, node->key))
        return true;
    if (node->kind == VB_YAML_NULL || vb_yaml_length(node) == 0)
        return VB_YAML_REFUSE(node, matrix->error,
                              "%.200s has no value; give it one here, or "
                              "with --with %.200s=VALUE",
                              node->key, node->key);
    if (matrix->axes->len == max_axes)
        return VB_YAML_REFUSE(node, matrix->error, "a case has over %u keys", max_axes);
    for (size_t i = 0; i < vb_yaml_length(node); i++)
        if (!vb_yaml_expect(vb_yaml_at(node, i), VB_YAML_SCALAR, matrix->error) ||
            (kind != VARIABLE && !add_variables_of(matrix, vb_yaml_at(node, i))))
            return false;
    struct axis axis = {kind, node, 0};
    g_array_append_val(matrix->axes, axis);
    return true;
}

static bool add_parameters(struct matrix *matrix, enum axis_kind kind, const char *key)
{
    const struct vb_yaml *map = vb_yaml_get(matrix->engine, key);
    if (map && !vb_yaml_expect(map, VB_YAML_MAP, matrix->error))
        return false;
    for (size_t i = 0; map && i < map->count; i++)
        if (!add_axis(matrix, kind, map->items[i]))
            return false;
    return true;
}

/* The row for a key, and where in the case its table's struct lies. NULL for a section. */
static const struct vb_option *find_key(const char *key, size_t *offset)
{
    const struct vb_option *tables[] = {vb_dataset_keys, vb_engine_keys, vb_schedule_keys};
    const struct vb_option *row = vb_option_find(vb_case_options, key);
    *offset =
        row ? offsetof(struct vb_planned_case, spec) : offsetof(struct vb_planned_case, extras);
    for (size_t i = 0; !row && i < G_N_ELEMENTS(tables); i++)
        row = vb_option_find(tables[i], key);
    return row && row->type != VB_OPTION_LIST ? row : NULL;
}

/* The engine's entry overrides the dataset's, and that the top level. */
static bool collect_axes(struct matrix *matrix)
{
    const struct vb_yaml *root = matrix->experiment->root;
    const struct vb_yaml *levels[] = {matrix->engine, matrix->dataset, root};
    g_array_set_size(matrix->axes, 0);
    for (size_t level = 0; level < G_N_ELEMENTS(levels); level++)
        for (size_t i = 0; i < levels[level]->count; i++) {
            const struct vb_yaml *node = levels[level]->items[i];
            size_t offset = 0;
            bool names_experiment = levels[level] == root && strcmp(node->key, "name") == 0;
            if (find_key(node->key, &offset) && !names_experiment && !add_axis(matrix, KEY, node))
                return false;
        }
    return add_parameters(matrix, SET, "set") && add_parameters(matrix, SEARCH, "search");
}

/* `*origin` becomes the node that supplies the start of the text. */
static char *substitute(const struct matrix *matrix, const struct vb_yaml **origin)
{
    GString *text = g_string_new(NULL);
    const char *start = (*origin)->text, *at = start;
    for (;;) {
        const char *from = at;
        g_autofree char *name = next_variable(&at);
        if (!name)
            return g_string_free(g_string_append(text, from), FALSE);
        const struct vb_yaml *value = find_value(matrix, VARIABLE, name);
        const char *open = at - strlen(name) - strlen("${}");
        g_string_append_len(text, from, open - from);
        if (text->len <= VB_YAML_MAX_BYTES)
            g_string_append(text, value->text);
        *origin = open == start ? value : *origin;
    }
}

/* A path in the file counts from the file's folder, and one on the command line from here. */
static char *resolve_path(const struct matrix *matrix, const struct vb_yaml *origin,
                          const char *path)
{
    g_autofree char *folder = g_path_get_dirname(matrix->experiment->path);
    if (g_str_has_prefix(path, "~/"))
        return g_build_filename(g_get_home_dir(), path + 2, NULL);
    if (g_path_is_absolute(path) || origin->line == 0 || strcmp(folder, ".") == 0)
        return g_strdup(path);
    return g_build_filename(folder, path, NULL);
}

static char *resolve_paths(const struct matrix *matrix, const struct vb_option *row,
                           const struct vb_yaml *origin, const char *text)
{
    static const char *const paths[] = {"base", "query", "truth", "attributes", "cache", NULL};
    if (g_strv_contains(paths, row->name) || (!strcmp(row->name, "engine") && strchr(text, '/')))
        return resolve_path(matrix, origin, text);
    g_auto(GStrv) tags = strcmp(row->name, "filter") == 0
                             ? vb_filter_inputs(&(struct vb_filter_spec){.text = text})
                             : NULL;
    if (!tags || !tags[0])
        return g_strdup(text);
    g_autofree char *base = resolve_path(matrix, origin, tags[0]);
    g_autofree char *query = resolve_path(matrix, origin, tags[1]);
    return g_strconcat("tags:", base, ",", query, NULL);
}

static bool set_key(const struct matrix *matrix, const struct axis *axis,
                    struct vb_planned_case *planned)
{
    size_t offset = 0;
    const struct vb_option *row = find_key(axis->node->key, &offset);
    const struct vb_yaml *origin = value_of(axis);
    g_autofree char *written = substitute(matrix, &origin);
    g_autofree char *text = resolve_paths(matrix, row, origin, written);
    struct vb_yaml value = *value_of(axis);
    value.text = g_string_chunk_insert_const(matrix->plan->text, text);
    return vb_yaml_set_option(&value, row, (char *)planned + offset, matrix->error) &&
           (strcmp(row->name, "filter") != 0 || vb_filter_check(text, NULL, matrix->error) ||
            vb_yaml_locate(&value, matrix->error));
}

/* The parameters of an engine that is not installed cannot be checked. */
static bool set_parameter(const struct matrix *matrix, const struct axis *axis,
                          struct vb_planned_case *planned, struct vb_settings *settings)
{
    const struct vb_yaml *origin = value_of(axis);
    g_autofree char *value = substitute(matrix, &origin);
    g_autofree char *setting = g_strconcat(axis->node->key, "=", value, NULL);
    const struct vb_option *row =
        vb_option_find(vb_case_options, axis->kind == SET ? "set" : "search");
    return ((!planned->engine || vb_settings_put(settings, axis->node->key, value,
                                                 axis->kind == SEARCH, matrix->error)) &&
            vb_option_set(row, &planned->spec,
                          g_string_chunk_insert_const(matrix->plan->text, setting),
                          matrix->error)) ||
           vb_yaml_locate(value_of(axis), matrix->error);
}

static bool set_engine(const struct matrix *matrix, struct vb_planned_case *planned)
{
    VB_AUTO_SETTINGS settings = {0};
    struct vb_error *error = matrix->error;
    planned->engine = vb_case_engine(&planned->spec, error);
    if (planned->engine ? !vb_settings_init(&settings, planned->engine, error)
                        : error->kind != VB_ERROR_UNSUPPORTED)
        return vb_yaml_locate(find_value(matrix, KEY, "engine"), error);
    for (size_t i = 0; i < matrix->axes->len; i++)
        if (axis_at(matrix, i)->kind >= SET &&
            !set_parameter(matrix, axis_at(matrix, i), planned, &settings))
            return false;
    return true;
}

static bool set_metric(const struct matrix *matrix, struct vb_planned_case *planned)
{
    enum vb_metric metric = VB_L2;
    if (find_value(matrix, KEY, "metric"))
        return true;
    if (!vb_data_source_metric(planned->source, &metric))
        return VB_BAD_USAGE(matrix->error,
                            "the dataset needs a metric: l2, ip, cosine, l1 or hamming");
    planned->spec.metric = (int)metric;
    return true;
}

static bool add_case(const struct matrix *matrix)
{
    struct vb_error *error = matrix->error;
    struct vb_planned_case planned = {.spec.keep_index = true, .extras.source.generate = -1};
    if (!vb_options_set_defaults(vb_case_options, &planned.spec, error) ||
        !vb_options_set_defaults(vb_dataset_keys, &planned.extras, error) ||
        !vb_options_set_defaults(vb_schedule_keys, &planned.extras, error))
        return false;
    for (size_t i = 0; i < matrix->axes->len; i++)
        if (axis_at(matrix, i)->kind == KEY && !set_key(matrix, axis_at(matrix, i), &planned))
            return false;
    if (!set_engine(matrix, &planned))
        return false;
    if (!vb_plan_find_data(matrix->plan, &planned, error) || !set_metric(matrix, &planned))
        return vb_yaml_locate(matrix->dataset, error);
    return vb_plan_add(matrix->plan, &planned, error) || vb_yaml_locate(matrix->engine, error);
}

static bool add_cases(const struct matrix *matrix)
{
    for (size_t turning = 1; turning > 0;) {
        if (!add_case(matrix))
            return false;
        for (turning = matrix->axes->len; turning > 0; turning--) {
            struct axis *axis = axis_at(matrix, turning - 1);
            axis->position = (axis->position + 1) % vb_yaml_length(axis->node);
            if (axis->position)
                break;
        }
    }
    return true;
}

/* With a `count`, adds no case and only counts them, which is quick however many there are. */
static bool visit_pairs(struct matrix *matrix, double *count)
{
    const struct vb_yaml *datasets = vb_yaml_get(matrix->experiment->root, "datasets");
    const struct vb_yaml *engines = vb_yaml_get(matrix->experiment->root, "engines");
    for (size_t pair = 0; pair < datasets->count * engines->count; pair++) {
        matrix->dataset = datasets->items[pair / engines->count];
        matrix->engine = engines->items[pair % engines->count];
        if (!collect_axes(matrix) || (!count && !add_cases(matrix)))
            return false;
        if (!count)
            continue;
        double cases = 1;
        for (size_t i = 0; i < matrix->axes->len; i++)
            cases *= (double)vb_yaml_length(axis_at(matrix, i)->node);
        if ((*count += cases) > VB_EXPERIMENT_MAX_CASES)
            return VB_YAML_REFUSE(matrix->engine, matrix->error,
                                  "this engine brings the matrix to %.15g cases; the limit is %d",
                                  *count, VB_EXPERIMENT_MAX_CASES);
    }
    return true;
}

bool vb_plan_make(struct vb_plan *plan, const struct vb_experiment *experiment,
                  struct vb_error *error)
{
    g_autoptr(GArray) axes = g_array_new(FALSE, FALSE, sizeof(struct axis));
    struct vb_error own = {0}; /* a case that is merely unsupported leaves no error behind */
    struct matrix matrix = {.experiment = experiment, .axes = axes, .plan = plan, .error = &own};
    double count = 0;
    vb_plan_init(plan);
    if (!visit_pairs(&matrix, &count) || !visit_pairs(&matrix, NULL)) {
        *error = own;
        return false;
    }
    vb_plan_sort(plan);
    return true;
}
