#include <glib.h>
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "data/inspect.h"
#include "formats/neighbors.h"
#include "results/record.h"

static const struct vb_option options[] = {
    {.name = "json", .type = VB_OPTION_SWITCH, .help = "print one JSON object"},
    {0},
};

static void print_table(json_t *facts)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(facts, key, value)
    {
        g_autofree char *label = g_strdelimit(g_strdup(key), "_", ' ');
        if (json_is_integer(value))
            printf("%-17s%" JSON_INTEGER_FORMAT "\n", label, json_integer_value(value));
        else if (json_is_string(value) || json_is_true(value))
            printf("%-17s%s\n", label, json_is_true(value) ? "yes" : json_string_value(value));
    }
    json_decref(facts);
}

static bool run(char **arguments, void *as_json, struct vb_error *error)
{
    struct vb_inspection found;
    if (!vb_inspect(arguments[0], vb_terminal_progress(), &found, error))
        return false;
    vb_progress_clear();
    enum vb_metric metric;
    g_autofree char *hash = g_strdup_printf("%016" PRIx64, found.hash);
    /* clang-format off */
    json_t *facts = json_pack("{s:o, s:s, s:o, s:o, s:I, s:I, s:s, s:s, s:I, s:I, s:I, s:b, s:s?}",
        "file", vb_json_text(arguments[0]),
        "format", found.format,
        "dataset", vb_json_text(*found.dataset ? found.dataset : NULL),
        "all_datasets", vb_json_text(*found.datasets ? found.datasets : NULL),
        "rows", (json_int_t)found.rows,
        "dim", (json_int_t)found.dim,
        "dtype", vb_dtype_name(found.dtype),
        "hash", hash,
        "zero_rows", (json_int_t)found.zero_rows,
        "duplicate_rows", (json_int_t)found.duplicate_rows,
        "non_finite_rows", (json_int_t)found.non_finite_rows,
        "has_distances", found.has_distances,
        "metric", vb_file_metric(arguments[0], &metric) ? vb_metric_name(metric) : NULL);
    /* clang-format on */
    (*(bool *)as_json ? vb_print_json : print_table)(facts);
    return true;
}

const struct vb_command vb_command_data_info = {
    .name = "data info",
    .arguments = "FILE",
    .summary = "Show a file's shape, type and hash; count zero, duplicate and non-finite rows.",
    .min_arguments = 1,
    .max_arguments = 1,
    .groups = {{options, 0}},
    .values_size = sizeof(bool),
    .run = run,
};
