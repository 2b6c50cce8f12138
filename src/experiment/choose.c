#include "experiment/choose.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/matrix.h"
#include "engines/readiness.h"
#include "engines/registry.h"
#include "formats/neighbors.h"
#include "formats/rows.h"
#include "results/record.h"
#include "service/stack.h"

enum {
    MIN_ROWS = 100,
    HELD_OUT = 4000
};

/* The likeliest winners come first, because the time may run out. */
static const struct {
    const char *engine, *settings;
    double value_bytes; /* what it keeps of each value at the least, for floats */
    uint64_t min_rows;  /* that it can be trained on */
    bool is_tuned;
} recipes[] = {
    {"flat", "{}", 4, 0, false},
    {"flat-int8", "{}", 1, 0, false},
    {"graph", "{graph_degree: 32}", 4, 0, true},
    {"hnswlib", "{M: 16, ef_construction: 128}", 4, 0, true},
    {"faiss", "{key: 'IVF${lists},Flat', train_ratio: '${sample}'}", 4, 1000, true},
    {"faiss", "{key: 'IVF${lists},PQ${pairs}x4fs,RFlat', train_ratio: '${sample}', k_factor_rf: 8}",
     4, 1000, true},
    {"graph", "{graph_degree: 64}", 4, 0, true},
    {"faiss", "{key: 'IVF${lists},SQ8', train_ratio: '${sample}'}", 1, 1000, true},
    {"faiss", "{key: 'HNSW16,SQ8', efConstruction: 128}", 1, 0, true},
    {"python", "{class: scann, interpreter: '${python}'}", 4, 1000, true},
    {"faiss", "{key: HNSW32, efConstruction: 128}", 4, 0, true},
    {"python", "{class: usearch, interpreter: '${python}'}", 4, 0, true},
    {"hnswlib", "{M: 32, ef_construction: 200}", 4, 0, true},
    {"faiss", "{key: 'IVF${lists},SQ4', train_ratio: '${sample}'}", 0.5, 1000, true},
    {"faiss", "{key: 'IVF${lists},PQ${pairs}x4fs', train_ratio: '${sample}'}", 0.25, 1000, true},
};

static struct vb_yaml *parse_own(const char *text)
{
    struct vb_error error;
    struct vb_yaml *node = vb_yaml_parse("choose", text, strlen(text), &error);
    g_assert(node);
    return node;
}

static void put(struct vb_yaml *map, const char *key, struct vb_yaml *value)
{
    value->key = g_strdup(key);
    vb_yaml_append(map, value);
}

G_GNUC_PRINTF(3, 4)
static void put_text(struct vb_yaml *map, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct vb_yaml *value = vb_yaml_new(VB_YAML_SCALAR, map);
    value->text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    put(map, key, value);
}

static struct vb_yaml *add_engine(struct vb_yaml *engines, const char *name, struct vb_yaml *set)
{
    struct vb_yaml *entry = vb_yaml_new(VB_YAML_MAP, engines);
    put_text(entry, "engine", "%s", name);
    if (set->count)
        put(entry, "set", set);
    else
        vb_yaml_free(set);
    vb_yaml_append(engines, entry);
    return entry;
}

static bool needs_a_recipe(const char *name)
{
    struct vb_error ignored;
    const struct vb_engine *engine = vb_engine_find(name, &ignored);
    if (!engine || engine == &vb_engine_null)
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++)
        if (strcmp(recipes[i].engine, name) == 0)
            return true;
    for (const struct vb_option *row = engine->options; row && row->name; row++)
        if (row->flags & VB_OPTION_REQUIRED)
            return true;
    return false;
}

static bool can_run_here(const char *name, const char *plugin)
{
    struct vb_error ignored;
    return vb_engine_at_layer(vb_engine_find(name, &ignored), VB_LAYER_INDEX, &ignored) &&
           vb_engine_is_ready(name, plugin, &ignored);
}

/* Any other engine that can run here as an index is tried with its defaults. */
static void add_engines(struct vb_yaml *engines, const struct vb_choice_spec *spec,
                        const struct vb_reader *file)
{
    double values = (double)file->rows * (double)file->dim * 0.9; /* at least, beside the queries */
    for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++) {
        double bytes = values * MIN(recipes[i].value_bytes, (double)vb_dtype_size(file->dtype));
        bool is_too_big = spec->memory && bytes > (double)spec->memory;
        if (file->rows < recipes[i].min_rows || (is_too_big && recipes[i].is_tuned))
            continue;
        struct vb_yaml *entry =
            add_engine(engines, recipes[i].engine, parse_own(recipes[i].settings));
        if (recipes[i].is_tuned)
            put_text(entry, "recall", "%.15g", spec->recall);
    }
    json_auto_t *installed = vb_engines_describe();
    for (size_t i = 0; i < json_array_size(installed); i++) {
        const json_t *engine = json_array_get(installed, i);
        const char *name = json_string_value(json_object_get(engine, "name"));
        if (!needs_a_recipe(name) &&
            can_run_here(name, json_string_value(json_object_get(engine, "plugin"))))
            put_text(add_engine(engines, name, parse_own("{}")), "recall", "%.15g", spec->recall);
    }
}

/* Faiss wants about the root of the row count in lists, 40 training rows or more for each, and
 * sub-vectors that divide the dimension. */
static void add_variables(struct vb_yaml *variables, const struct vb_choice_spec *spec,
                          const struct vb_reader *file)
{
    const double rows_a_list = 64, least_sample = 20000;
    double rows = (double)file->rows;
    double lists = exp2(floor(log2(MIN(2 * sqrt(rows), rows / rows_a_list))));
    size_t width = 2;
    while (width < file->dim && file->dim % width)
        width++;
    put_text(variables, "lists", "%.0f", lists);
    put_text(variables, "sample", "%.2g", MIN(1, MAX(rows_a_list * lists, least_sample) / rows));
    put_text(variables, "pairs", "%zu", MAX(file->dim / width, 1));
    put_text(variables, "python", "%s", spec->interpreter);
}

static const char *pick_metric(const struct vb_choice_spec *spec, enum vb_dtype dtype)
{
    enum vb_metric metric = VB_L2;
    if (spec->metric)
        return spec->metric;
    if (!vb_file_metric(spec->file, &metric))
        metric = vb_dtype_is_integer(dtype) ? VB_L2 : VB_COSINE;
    return vb_metric_name(metric);
}

char *vb_choice_candidates(const struct vb_choice_spec *spec, struct vb_error *error)
{
    VB_AUTO_READER file = {0};
    if (!vb_reader_open(&file, spec->file, VB_CONTENT_BASE, 0, error) ||
        !vb_reader_count(&file, error))
        return NULL;
    uint64_t least = MAX(MIN_ROWS, 2 * spec->k);
    if (file.rows < least) {
        vb_error_set(error, VB_ERROR_FAILED,
                     "%s: has %" PRIu64 " rows; holding queries out needs %" PRIu64, spec->file,
                     file.rows, least);
        return NULL;
    }
    g_autoptr(vb_yaml) root = parse_own("name: choose");
    g_autofree char *path = g_canonicalize_filename(spec->file, NULL);
    if (!g_utf8_validate(path, -1, NULL)) {
        vb_error_set(error, VB_ERROR_FAILED,
                     "%s: an experiment file holds only UTF-8, and this path is not; rename it",
                     path);
        return NULL;
    }
    put_text(root, "metric", "%s", pick_metric(spec, file.dtype));
    put_text(root, "k", "%" PRIu64, spec->k);
    put_text(root, "threads", "%" PRIu64, spec->threads);
    put_text(root, "time", "%.2gs", CLAMP(spec->seconds / 100, 0.05, 10));
    put_text(root, "timeout", "%gs", spec->seconds);
    put(root, "variables", vb_yaml_new(VB_YAML_MAP, root));
    add_variables(vb_yaml_get(root, "variables"), spec, &file);
    put(root, "datasets", parse_own("- {}"));
    struct vb_yaml *dataset = vb_yaml_get(root, "datasets")->items[0];
    put_text(dataset, "base", "%s", path);
    put_text(dataset, "hold-out", "%" PRIu64, MIN(HELD_OUT, file.rows / 10));
    put(root, "engines", vb_yaml_new(VB_YAML_LIST, root));
    add_engines(vb_yaml_get(root, "engines"), spec, &file);
    return vb_yaml_format(root);
}

static struct vb_candidate judge(const struct vb_choice_spec *spec,
                                 const struct vb_planned_case *planned, const json_t *record)
{
    struct vb_candidate candidate = {planned,
                                     record,
                                     vb_json_number(record, "summary.qps"),
                                     vb_json_number(record, "summary.recall"),
                                     vb_json_number(record, "build.index_bytes"),
                                     json_string_value(json_object_get(record, "reason"))};
    if (isnan(candidate.bytes))
        candidate.bytes = vb_json_number(record, "memory.index_rss_bytes");
    if (!candidate.objection && !(candidate.recall >= spec->recall))
        candidate.objection = "its recall is too low";
    if (!candidate.objection && spec->memory && !(candidate.bytes <= (double)spec->memory))
        candidate.objection = "its index is too large";
    return candidate;
}

static int compare_candidates(const void *a, const void *b)
{
    const struct vb_candidate *x = a, *y = b;
    if (!x->objection != !y->objection)
        return x->objection ? 1 : -1;
    double x_qps = fmax(x->qps, 0), y_qps = fmax(y->qps, 0); /* NaN goes last */
    return (x_qps < y_qps) - (x_qps > y_qps);
}

GArray *vb_choice_rank(const struct vb_choice_spec *spec, const struct vb_plan *plan,
                       const struct vb_journal *journal)
{
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(struct vb_candidate));
    for (size_t i = 0; i < plan->cases->len; i++) {
        const struct vb_planned_case *planned = vb_plan_at(plan, i);
        struct vb_candidate one =
            judge(spec, planned, json_object_get(journal->cases, planned->id));
        g_array_append_val(candidates, one);
    }
    g_array_sort(candidates, compare_candidates);
    return candidates;
}

char **vb_candidate_settings(const struct vb_candidate *candidate, size_t *search_from)
{
    const struct vb_text_list *set = &candidate->planned->spec.set;
    const char *tuned = json_string_value(vb_json_find(candidate->record, "tuning.parameter"));
    const json_t *value = json_object_get(json_object_get(candidate->record, "params"), tuned);
    char **settings = g_new0(char *, set->count + 2);
    for (size_t i = 0; i < set->count; i++)
        settings[i] = g_strdup(set->items[i]);
    if (json_is_string(value))
        settings[set->count] = g_strdup_printf("%s=%s", tuned, json_string_value(value));
    else if (value)
        settings[set->count] = g_strdup_printf("%s=%.0f", tuned, json_number_value(value));
    *search_from = set->count;
    return settings;
}

char *vb_choice_experiment(const struct vb_experiment *candidates,
                           const struct vb_candidate *candidate)
{
    static const char *const kept[] = {"metric", "k", "threads", "datasets"};
    g_autoptr(vb_yaml) root = parse_own("name: choice");
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        vb_yaml_append(root, vb_yaml_copy(vb_yaml_get(candidates->root, kept[i])));
    size_t search_from = 0;
    g_auto(GStrv) settings = vb_candidate_settings(candidate, &search_from);
    struct vb_yaml *set = parse_own("{}");
    g_autoptr(vb_yaml) search = parse_own("{}");
    for (size_t i = 0; settings[i]; i++) {
        g_auto(GStrv) parts = g_strsplit(settings[i], "=", 2);
        put_text(i < search_from ? set : search, parts[0], "%s", parts[1]);
    }
    put(root, "engines", vb_yaml_new(VB_YAML_LIST, root));
    struct vb_yaml *entry =
        add_engine(vb_yaml_get(root, "engines"), candidate->planned->spec.engine, set);
    if (search->count)
        put(entry, "search", g_steal_pointer(&search));
    return vb_yaml_format(root);
}
