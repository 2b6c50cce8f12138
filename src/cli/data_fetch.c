#include <inttypes.h>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "experiment/public_source.h"
#include "results/record.h"

struct values {
    const char *parent;
    uint64_t rows;
    bool json;
    struct vb_fetch_params params;
};

static const struct vb_option common_options[] = {
    {VB_FLAG("output", TEXT, parent), .letter = 'o', .placeholder = "DIR",
     .help = "each set is DIR/NAME (default: in the cache, where experiments find it)"},
    {VB_FLAG("json", SWITCH, json), .help = "print a line of JSON for each set"},
    {0},
};

static const struct vb_option prefix_options[] = {
    {VB_FLAG("rows", COUNT, rows), .min = 1,
     .help = "fetch only the first N rows of the base, and no truth"},
    {0},
};

static char *folder_of(const struct vb_public_set *set, uint64_t rows, const struct values *values)
{
    g_autofree char *in_cache = vb_public_sets_folder(NULL);
    return vb_fetch_folder(set, rows, values->parent ? values->parent : in_cache);
}

static json_t *path_in(const char *folder, const char *name)
{
    g_autofree char *path = name ? g_build_filename(folder, name, NULL) : NULL;
    return vb_json_text(path);
}

static json_t *describe(const struct vb_public_set *set, uint64_t rows, const char *folder)
{
    json_t *urls = json_array();
    for (size_t i = 0; i < set->file_count; i++)
        json_array_append_new(urls, vb_json_setting(set->files[i].url));
    /* clang-format off */
    return json_pack("{ss ss sI sI ss sI ss sb sb so so so so}",
        "name", set->name,
        "about", set->about,
        "rows", (json_int_t)rows,
        "dim", (json_int_t)set->dim,
        "dtype", vb_dtype_name(set->dtype),
        "query_rows", (json_int_t)set->query_rows,
        "metric", vb_metric_name(set->metric),
        "prefixes", vb_public_set_has_prefixes(set),
        "fetched", vb_is_fetched(set, rows, folder),
        "base", path_in(folder, set->base),
        "query", path_in(folder, set->query),
        "truth", path_in(folder, rows == set->rows ? set->truth : NULL),
        "urls", urls);
    /* clang-format on */
}

static void print_row(const struct vb_public_set *set, const char *folder)
{
    g_autofree char *size = g_format_size(vb_public_set_bytes(set, set->rows));
    g_autofree char *plain_size = g_str_to_ascii(size, "C");
    printf("%-15s %10" PRIu64 " %5" PRIu64 " %-7s %-7s %9s %-7s %s\n", set->name, set->rows,
           set->dim, vb_dtype_name(set->dtype), vb_metric_name(set->metric), plain_size,
           vb_is_fetched(set, set->rows, folder) ? "yes" : "-", set->about);
}

static bool list(char **arguments, void *parsed, struct vb_error *error)
{
    (void)arguments;
    const struct values *values = parsed;
    VB_AUTO_CATALOGUE catalogue = {0};
    if (!vb_catalogue_load(&catalogue, error))
        return false;
    if (!values->json)
        printf("%-15s %10s %5s %-7s %-7s %9s fetched about\n", "name", "rows", "dim", "dtype",
               "metric", "size");
    for (size_t i = 0; i < catalogue.sets->len; i++) {
        const struct vb_public_set *set = &g_array_index(catalogue.sets, struct vb_public_set, i);
        g_autofree char *folder = folder_of(set, set->rows, values);
        if (values->json)
            vb_print_json(describe(set, set->rows, folder));
        else
            print_row(set, folder);
    }
    return true;
}

static bool fetch(char **arguments, void *parsed, struct vb_error *error)
{
    const struct values *values = parsed;
    VB_AUTO_CATALOGUE catalogue = {0};
    const struct vb_public_set *set = NULL;
    if (!vb_catalogue_load(&catalogue, error) ||
        !(set = vb_catalogue_find(&catalogue, arguments[0], error)))
        return false;
    uint64_t rows = values->rows ? values->rows : set->rows;
    g_autofree char *folder = folder_of(set, rows, values);
    if (!vb_fetch(set, rows, folder, &values->params, vb_terminal_progress(), error))
        return false;
    vb_progress_clear();
    json_auto_t *facts = describe(set, rows, folder);
    if (values->json)
        vb_print_json(json_incref(facts));
    static const char *const shown[] = {"base", "query", "truth", "metric"};
    for (size_t i = 0; !values->json && i < G_N_ELEMENTS(shown); i++) {
        const char *text = json_string_value(json_object_get(facts, shown[i]));
        printf("%-8s%s\n", shown[i], text ? text : "none; 'vecbench truth' computes it");
    }
    return true;
}

const struct vb_command vb_command_data_list = {
    .name = "data list",
    .summary = "List the public datasets that can be fetched.",
    .groups = {{.options = common_options}},
    .values_size = sizeof(struct values),
    .run = list,
};

const struct vb_command vb_command_data_fetch = {
    .name = "data fetch",
    .arguments = "NAME",
    .summary = "Download a public dataset, or resume doing so, and check it.",
    .min_arguments = 1,
    .max_arguments = 1,
    .groups = {{.options = common_options},
               {.options = prefix_options},
               {vb_fetch_options, offsetof(struct values, params)}},
    .values_size = sizeof(struct values),
    .run = fetch,
};
