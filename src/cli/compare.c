#include "report/compare.h"

#include "cli/commands.h"
#include "cli/terminal.h"
#include "report/text.h"
#include "results/record.h"

struct values {
    double threshold;
    bool json;
};

static const struct vb_option options[] = {
    {VB_FLAG("threshold", REAL, threshold), .max = 0.99, .fallback = "0.05",
     .help = "the least share by which speed must change to count"},
    {VB_FLAG("json", SWITCH, json), .help = "print the verdicts as JSON"},
    {0},
};

static void print_rows(const json_t *rows)
{
    g_autoptr(GString) out = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        g_string_printf(out, "%-14s", vb_json_string(row, "verdict"));
        vb_append_plain(out, vb_json_string(row, "name"));
        g_string_append_printf(out, "\n%14s", "");
        vb_append_plain(out, vb_json_string(row, "text"));
        puts(out->str);
    }
}

static bool run(char **arguments, void *context, struct vb_error *error)
{
    const struct values *values = context;
    json_auto_t *result = vb_compare(arguments[0], arguments[1], values->threshold, error);
    if (!result)
        return false;
    const json_t *notes = json_object_get(result, "notes"),
                 *rows = json_object_get(result, "cases");
    for (size_t i = 0; i < json_array_size(notes); i++)
        vb_note("%s", json_string_value(json_array_get(notes, i)));
    long long regressions = json_integer_value(json_object_get(result, "regressions"));
    long long compared = json_integer_value(json_object_get(result, "compared"));
    if (values->json) {
        vb_print_json(json_incref(result));
    } else {
        print_rows(rows);
        printf("\n%lld regression%s; %lld of %zu cases compared\n", regressions,
               regressions == 1 ? "" : "s", compared, json_array_size(rows));
    }
    if (!compared)
        return VB_FAIL(error,
                       "%s and %s have no case that can be compared: that takes the same "
                       "parameters, data and hardware, and more than one round",
                       arguments[0], arguments[1]);
    return !regressions;
}

const struct vb_command vb_command_compare = {
    .name = "compare",
    .arguments = "OLD NEW",
    .summary = "Tell real changes between two runs from noise.\n"
               "Exits with 1 if a case is slower, has less recall or no longer works.",
    .min_arguments = 2,
    .max_arguments = 2,
    .groups = {{options, 0}},
    .values_size = sizeof(struct values),
    .run = run,
};
