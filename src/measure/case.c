#include "measure/case.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/matrix.h"
#include "base/options.h"
#include "base/quantity.h"
#include "base/threads.h"
#include "engines/option_json.h"
#include "engines/registry.h"
#include "kernels/kernels.h"
#include "measure/cache.h"
#include "probe/placement.h"
#include "results/record.h"

const char *const vb_arrival_names[] = {"even", "poisson", NULL};
static const char *const dtypes[] = {"stored", "float32", "float16", "float64",
                                     "uint8",  "int8",    NULL};

#define ROW(flag, kind, field) \
    .name = (flag), .type = VB_OPTION_##kind, .offset = offsetof(struct vb_case, field)

/* clang-format off */
const struct vb_option vb_case_options[] = {
    {ROW("engine", TEXT, engine), .fallback = "flat", .placeholder = "E",
     .help = "a name from 'vecbench doctor', or a plug-in's path"},
    {ROW("set", LIST, set), .placeholder = "NAME=VALUE", .help = "an engine parameter; repeat it"},
    {ROW("search", LIST, search), .placeholder = "NAME=VALUE",
     .help = "the same, for one that needs no new build"},
    {ROW("metric", CHOICE, metric), .choices = vb_metric_names, .flags = VB_OPTION_REQUIRED,
     .help = "the distance"},
    {ROW("k", COUNT, k), .fallback = "10", .min = 1, .max = 1 << 20,
     .help = "neighbours for each query"},
    {ROW("rows", COUNT, rows), .min = 1, .help = "use only the first N rows of the base"},
    {ROW("dtype", CHOICE, dtype), .choices = dtypes, .fallback = "stored",
     .help = "the element type given to the engine"},
    {ROW("normalize", SWITCH, normalize), .help = "scale base and queries to unit length first"},
    {ROW("truth", TEXT, truth), .placeholder = "FILE",
     .help = "true neighbours, which are checked (default: computed and cached)"},
    VB_FILTER_OPTIONS(offsetof(struct vb_case, filter)),
    {ROW("layer", CHOICE, layer), .choices = vb_layer_names, .fallback = "index",
     .help = "how much of the stack is timed"},

    {ROW("batch", COUNT, batch), .fallback = "1", .min = 1, .max = 1 << 20,
     .help = "queries in each call"},
    {ROW("threads", COUNT, threads), .fallback = "1", .min = 1, .max = VB_MAX_THREADS,
     .help = "concurrent clients"},
    {ROW("engine-threads", COUNT, engine_threads), .fallback = "1", .min = 1,
     .max = VB_MAX_THREADS, .help = "threads inside one call"},
    {ROW("build-threads", COUNT, build_threads), .min = 1, .max = VB_MAX_THREADS,
     .help = "threads for the build (default: every CPU)"},
    {ROW("rate", REAL, rate), .min = 0.01, .max = 1e9, .placeholder = "QPS",
     .help = "offer this load, and time each call from when it was due"},
    {ROW("arrivals", CHOICE, arrivals), .choices = vb_arrival_names, .fallback = "even",
     .help = "how an offered load is spaced"},
    {ROW("p99-limit", SECONDS, p99_limit), .min = 1e-7,
     .help = "find the highest rate that keeps p99 under this"},
    {ROW("recall", REAL, recall), .min = 0.001, .max = 1, .placeholder = "R",
     .help = "tune to this recall, on other queries than those reported"},
    {ROW("tune", TEXT, tune), .placeholder = "NAME[=LOW..HIGH]",
     .help = "the search parameter to tune (default: the engine's choice)"},

    {ROW("change", TEXT, change), .placeholder = "N|P%",
     .help = "then replace this many rows, and time the write and the next correct answer"},
    {ROW("write-rate", REAL, write_rate), .min = 0.01, .max = 1e6, .placeholder = "W",
     .help = "then search while W writes a second arrive, each of --change rows (default 1)"},
    {ROW("restart", SWITCH, restart), .help = "then reopen the stored data in a new process"},

    {ROW("queries", COUNT, queries), .min = 1, .max = VB_MAX_ROUND_QUERIES,
     .help = "queries in each round (default: 10,000 or more, if time allows)"},
    {ROW("rounds", COUNT, rounds), .fallback = "5", .min = 1, .max = 1000, .help = "timed rounds"},
    {ROW("time", SECONDS, time), .fallback = "20s", .min = 0.001,
     .help = "budget for all the rounds, unless --queries fixes their size"},
    {ROW("timeout", SECONDS, timeout), .fallback = "1h", .min = 0.001,
     .help = "limit on the build, and on each round"},
    {ROW("cpus", TEXT, cpus), .placeholder = "LIST",
     .help = "CPUs to run on, such as 0,4-7 (default: all that it may use)"},
    {ROW("numa", TEXT, numa), .fallback = "local", .placeholder = "local|interleave|NODE",
     .help = "where memory goes"},
    {ROW("seed", COUNT, seed), .fallback = "1", .help = "for the build and for Poisson arrivals"},
    {ROW("keep-index", SWITCH, keep_index), .help = "keep the index in the cache, and reuse it"},
    {ROW("cache", TEXT, cache), .placeholder = "DIR",
     .help = "for truth and indexes (default: $VECBENCH_CACHE or ~/.cache/vecbench)"},
    {0},
};

static const struct vb_option files[] = {
    {ROW("base", TEXT, base)},
    {ROW("query", TEXT, query)},
    {0},
};
/* clang-format on */

const struct vb_engine *vb_case_engine(const struct vb_case *spec, struct vb_error *error)
{
    const struct vb_engine *engine = vb_engine_find(spec->engine, error);
    return engine ? vb_engine_at_layer(engine, spec->layer, error) : NULL;
}

bool vb_case_stores_filter(const struct vb_case *spec)
{
    struct vb_error unused;
    const struct vb_engine *engine = vb_engine_find(spec->engine, &unused);
    return spec->layer != VB_LAYER_INDEX || (engine && vb_engine_has_own_layers(engine));
}

uint64_t vb_case_changed_rows(const struct vb_case *spec, uint64_t rows)
{
    g_autofree char *text = g_strstrip(g_strdup(spec->change ? spec->change : "1"));
    uint64_t count = 0;
    double percent = 0;
    if (!g_str_has_suffix(text, "%"))
        return vb_parse_count(text, &count) ? count : 0;
    text[strlen(text) - 1] = '\0';
    if (!vb_parse_real(g_strchomp(text), &percent) || percent <= 0 || percent > 100)
        return 0;
    return MAX((uint64_t)llround(percent / 100 * (double)rows), 1);
}

bool vb_case_settings(const struct vb_case *spec, const struct vb_engine *engine,
                      struct vb_settings *settings, struct vb_error *error)
{
    return vb_settings_init(settings, engine, error) &&
           vb_settings_put_all(settings, &spec->set, false, error) &&
           vb_settings_put_all(settings, &spec->search, true, error) &&
           vb_settings_check(settings, error);
}

static bool check_combination(const struct vb_case *spec, struct vb_error *error)
{
    if (spec->rate > 0 && spec->p99_limit > 0)
        return VB_BAD_USAGE(error, "p99-limit searches for the rate, so give it or rate, not both");
    if (spec->arrivals && spec->rate <= 0 && spec->p99_limit <= 0)
        return VB_BAD_USAGE(error, "arrivals spaces an offered load: give rate or p99-limit too");
    if (spec->batch * spec->threads > VB_MAX_QUERIES_IN_FLIGHT)
        return VB_BAD_USAGE(error, "batch times threads may be %d at most",
                            VB_MAX_QUERIES_IN_FLIGHT);
    if (!vb_case_changed_rows(spec, 1))
        return VB_BAD_USAGE(
            error, "change: '%.200s' is not a count of rows, or a share such as 1%%", spec->change);
    if (spec->write_rate > 0 && (spec->rate > 0 || spec->p99_limit > 0))
        return VB_BAD_USAGE(error, "write-rate searches in a closed loop: leave out rate and "
                                   "p99-limit");
    if (spec->tune && spec->recall <= 0)
        return VB_BAD_USAGE(error, "tune needs a target: give recall too");
    if (spec->metric == VB_HAMMING && spec->normalize)
        return VB_BAD_USAGE(error, "packed bits cannot be normalised: hamming rules out normalize");
    return true;
}

static bool check_layer(const struct vb_case *spec, const struct vb_engine *engine,
                        enum vb_filter_kind filter, struct vb_error *error)
{
    if (filter == VB_FILTER_TAGS && vb_case_stores_filter(spec))
        return VB_UNSUPPORTED(error, "a filter for each query needs a bare index");
    if (spec->layer == VB_LAYER_SERVICE && spec->batch > 1)
        return VB_UNSUPPORTED(error, "a request carries one query, so the batch must be 1");
    if (vb_case_has_lifecycle(spec) && filter != VB_FILTER_NONE)
        return VB_UNSUPPORTED(error, "writes and restarts are measured without a filter");
    if (spec->layer == VB_LAYER_INDEX && (spec->restart || spec->write_rate > 0))
        return VB_UNSUPPORTED(error, "%s needs the layer collection or service",
                              spec->restart ? "restart" : "write-rate");
    if (vb_case_writes(spec) && !engine->host && !(engine->insert && engine->remove))
        return VB_UNSUPPORTED(error, "%s takes no writes at the %s layer%s", engine->name,
                              vb_layer_names[spec->layer],
                              spec->layer ? "" : "; try the layer 'collection'");
    return true;
}

static bool check_support(const struct vb_case *spec, const struct vb_engine *engine,
                          enum vb_filter_kind filter, struct vb_error *error)
{
    if (!check_layer(spec, engine, filter, error))
        return false;
    enum vb_dtype dtype = spec->dtype - 1;
    if (spec->dtype && vb_engine_dtype(engine, dtype) != dtype)
        return VB_UNSUPPORTED(error, "%s does not take %s", engine->name, vb_dtype_name(dtype));
    if (filter != VB_FILTER_NONE && !(engine->flags & VB_ENGINE_FILTERS))
        return VB_UNSUPPORTED(error, "%s cannot filter", engine->name);
    if (filter == VB_FILTER_TAGS && spec->batch > 1)
        return VB_UNSUPPORTED(error, "each query has its own filter, so the batch must be 1");
    return vb_engine_check_metric(engine, spec->metric, error);
}

bool vb_case_effort(const struct vb_case *spec, struct vb_effort *effort, struct vb_error *error)
{
    *effort = (struct vb_effort){0};
    if (!spec->tune)
        return true;
    size_t length = strcspn(spec->tune, "=");
    g_strlcpy(effort->name, spec->tune, MIN(length + 1, sizeof effort->name));
    bool ok = length > 0 && length < sizeof effort->name;
    if (ok && spec->tune[length]) {
        g_auto(GStrv) ends = g_strsplit(spec->tune + length + 1, "..", 2);
        ok = g_strv_length(ends) == 2 && vb_parse_count(ends[0], &effort->low) &&
             vb_parse_count(ends[1], &effort->high) && effort->low && effort->low <= effort->high &&
             effort->high <= UINT32_MAX;
    }
    return ok || VB_BAD_USAGE(error, "tune: '%.200s' is not a name, or a range such as ef=10..500",
                              spec->tune);
}

/* Tries both ends of the range, or just the name. */
static bool check_effort(const struct vb_case *spec, struct vb_settings *settings,
                         struct vb_error *error)
{
    struct vb_effort effort;
    if (!vb_case_effort(spec, &effort, error))
        return false;
    const struct vb_option *row = vb_option_find(settings->engine->options, effort.name);
    uint64_t least = row ? (uint64_t)MAX(row->min, 1) : 1;
    const uint64_t ends[] = {effort.low ? effort.low : least, effort.high ? effort.high : least};
    return !spec->tune || (vb_settings_put_count(settings, effort.name, ends[0], error) &&
                           vb_settings_put_count(settings, effort.name, ends[1], error));
}

bool vb_case_check(const struct vb_case *spec, struct vb_error *error)
{
    /* The default needs no check, which would read every CPU's topology for each case of a plan. */
    bool is_placed = spec->cpus || g_strcmp0(spec->numa, "local") != 0;
    struct vb_placement placement;
    enum vb_filter_kind filter = VB_FILTER_NONE;
    if (!vb_isa_check(error) || !check_combination(spec, error) ||
        !vb_filter_check(spec->filter.text, &filter, error) ||
        (is_placed && !vb_placement_plan(&placement, spec->cpus, spec->numa, error)))
        return false;
    const struct vb_engine *engine = vb_case_engine(spec, error);
    VB_AUTO_SETTINGS settings = {0};
    return engine && vb_case_settings(spec, engine, &settings, error) &&
           check_effort(spec, &settings, error) && check_support(spec, engine, filter, error);
}

static bool has_value(const struct vb_option *row, const json_t *value)
{
    if (json_is_number(value) && !row->fallback)
        return json_number_value(value) != 0;
    return !json_is_null(value) && !json_is_false(value) &&
           !(json_is_array(value) && !json_array_size(value));
}

static void add_values(json_t *json, const struct vb_option *table, const struct vb_case *spec)
{
    for (const struct vb_option *row = table; row->name; row++) {
        json_auto_t *value = vb_option_to_json(row, spec);
        if (has_value(row, value))
            json_object_set(json, row->name, value);
    }
}

json_t *vb_case_to_json(const struct vb_case *spec)
{
    json_t *json = json_object();
    add_values(json, files, spec);
    add_values(json, vb_case_options, spec);
    return json;
}

char *vb_case_group(const struct vb_case *spec)
{
    static const char *const shaping[] = {
        "base", "query", "rows",  "dtype", "normalize",  "metric",        "engine",        "layer",
        "seed", "cpus",  "cache", "numa",  "keep-index", "build-threads", "engine-threads"};
    json_auto_t *all = vb_case_to_json(spec), *key = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(shaping); i++)
        json_object_set(key, shaping[i], json_object_get(all, shaping[i]));

    struct vb_error error;
    const struct vb_engine *engine = vb_case_engine(spec, &error);
    VB_AUTO_SETTINGS settings = {0};
    if (!engine || !vb_case_settings(spec, engine, &settings, &error) ||
        vb_case_has_lifecycle(spec))
        return vb_hash_json(all);
    static const char *const stored[] = {"filter", "attributes", "columns"};
    bool stores_filter = spec->filter.text && vb_case_stores_filter(spec);
    for (size_t i = 0; stores_filter && i < G_N_ELEMENTS(stored); i++)
        json_object_set(key, stored[i], json_object_get(all, stored[i]));
    /* A search parameter with no default would otherwise linger from one case into the next. */
    for (void *at = json_object_iter(settings.search); at;
         at = json_object_iter_next(settings.search, at))
        json_object_iter_set_new(settings.search, at, json_null());
    json_object_update_new(key, json_pack("{sO sO sb so}", "build", settings.build, "search",
                                          settings.search, "tuned", spec->recall > 0, "tune",
                                          vb_json_text(spec->tune)));
    return vb_hash_json(key);
}

static void add_word(GPtrArray *words, const struct vb_option *row, const char *text)
{
    g_ptr_array_add(words, g_strconcat(row->name, "=", text, NULL));
}

/* Text is copied byte for byte, because a file's name need not be valid UTF-8. */
static void add_words(GPtrArray *words, const struct vb_option *table, const struct vb_case *spec)
{
    for (const struct vb_option *row = table; row->name; row++) {
        const void *slot = (const char *)spec + row->offset;
        json_auto_t *value = vb_option_to_json(row, spec);
        if (!has_value(row, value))
            continue;
        if (row->type == VB_OPTION_TEXT) {
            add_word(words, row, *(const char *const *)slot);
        } else if (row->type == VB_OPTION_LIST) {
            const struct vb_text_list *list = slot;
            for (size_t i = 0; i < list->count; i++)
                add_word(words, row, list->items[i]);
        } else if (json_is_string(value)) {
            add_word(words, row, json_string_value(value));
        } else {
            char number[64] = {0};
            json_dumpb(value, number, sizeof number - 1, JSON_ENCODE_ANY);
            add_word(words, row, number);
        }
    }
}

json_t *vb_case_encode(const struct vb_case *spec)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    add_words(words, files, spec);
    add_words(words, vb_case_options, spec);
    json_t *encoded = json_array();
    for (unsigned i = 0; i < words->len; i++) {
        g_autofree char *escaped = g_strescape(words->pdata[i], NULL);
        json_array_append_new(encoded, json_string(escaped));
    }
    return encoded;
}

bool vb_case_decode(struct vb_case *spec, const json_t *encoded, GStringChunk *text,
                    struct vb_error *error)
{
    *spec = (struct vb_case){0};
    for (size_t i = 0; i < json_array_size(encoded); i++) {
        g_autofree char *word = g_strcompress(json_string_value(json_array_get(encoded, i)));
        g_auto(GStrv) parts = g_strsplit(word, "=", 2);
        const struct vb_option *row = vb_option_find(files, parts[0]);
        row = row ? row : vb_option_require(vb_case_options, "key", parts[0], error);
        if (!row || !vb_option_set(row, spec, g_string_chunk_insert(text, parts[1]), error))
            return false;
    }
    return true;
}
