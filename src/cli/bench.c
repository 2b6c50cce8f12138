#include <string.h>

#include "cli/case_text.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "measure/cache.h"
#include "measure/pass.h"
#include "results/record.h"
#include "results/store.h"

struct values {
    struct vb_case spec;
    uint64_t passes;
    const char *output;
    bool json;
};

static const struct vb_option options[] = {
    {VB_FLAG("passes", COUNT, passes), .fallback = "1", .min = 1, .max = 1000,
     .help = "fresh processes to share the rounds among"},
    {VB_FLAG("output", TEXT, output), .letter = 'o', .placeholder = "FILE",
     .help = "append the records, with provenance and raw latencies, to this .jsonl file"},
    {VB_FLAG("json", SWITCH, json), .help = "print the case record"},
    {0},
};

/* NULL if the input was refused: there is then no result, only a mistake to point out. */
static json_t *measure(const struct values *values, json_t *samples, struct vb_error *error)
{
    json_auto_t *records = json_array();
    for (unsigned number = 0; number < values->passes; number++) {
        __attribute__((cleanup(vb_pass_clear))) struct vb_pass pass = {
            .spec = &values->spec,
            .number = number,
            .count = (unsigned)values->passes,
            .earlier = json_array_get(records, 0)};
        vb_pass_run(&pass, 1, vb_terminal_progress());
        if (pass.refusal.kind != VB_ERROR_NONE && pass.refusal.kind != VB_ERROR_UNSUPPORTED) {
            *error = pass.refusal;
            return NULL;
        }
        json_array_append(records, pass.record);
        json_array_extend(samples, pass.samples);
        if (!vb_case_has_status(pass.record, "ok"))
            break;
    }
    return vb_case_merge(records);
}

static void identify(json_t *record, const json_t *run)
{
    json_auto_t *inputs =
        json_pack("[OO?O?]", json_object_get(run, "options"), json_object_get(record, "dataset"),
                  json_object_get(record, "filter"));
    g_autofree char *id = vb_hash_json(inputs);
    json_object_set_new(record, "id", json_string(id));
    json_object_set(record, "run", json_object_get(run, "id"));
}

static bool append(const char *path, const json_t *record, const json_t *samples,
                   struct vb_error *error)
{
    for (size_t i = 0; i < json_array_size(samples); i++) {
        json_t *round = json_array_get(samples, i);
        json_object_set(round, "run", json_object_get(record, "run"));
        json_object_set(round, "case", json_object_get(record, "id"));
        if (!vb_records_append(path, round, error))
            return false;
    }
    return vb_records_append(path, record, error);
}

/* Appending text to a mistyped name could spoil a file of vectors. */
static bool check_output(const char *path, struct vb_error *error)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    return g_str_has_suffix(lower, ".jsonl") ||
           VB_BAD_USAGE(error, "%s: records go in a file whose name ends in .jsonl", path);
}

static bool run(char **arguments, void *parsed, struct vb_error *error)
{
    struct values *values = parsed;
    values->spec.base = arguments[0];
    values->spec.query = arguments[1];
    if (values->passes > values->spec.rounds)
        return VB_BAD_USAGE(error, "each pass needs a round: raise --rounds to %u",
                            (unsigned)values->passes);
    json_auto_t *samples = json_array();
    json_auto_t *provenance =
        vb_run_record("bench", json_pack("{so}", "options", vb_case_to_json(&values->spec)));
    if (values->output && !(check_output(values->output, error) &&
                            vb_records_append(values->output, provenance, error)))
        return false;
    json_auto_t *record = measure(values, samples, error);
    if (!record)
        return false;
    identify(record, provenance);
    if (values->json)
        vb_print_json(json_incref(record));
    else
        vb_print_case(record);
    vb_note_case_flags(record);
    if (values->output && !append(values->output, record, samples, error))
        return false;
    return vb_case_has_status(record, "ok") ||
           VB_FAIL(error, "%s: %s", json_string_value(json_object_get(record, "status")),
                   json_string_value(json_object_get(record, "reason")));
}

const struct vb_command vb_command_bench = {
    .name = "bench",
    .arguments = "BASE QUERY",
    .summary = "Measure one engine's speed, recall and memory on your vectors.",
    .min_arguments = 2,
    .max_arguments = 2,
    .groups = {{vb_case_options, offsetof(struct values, spec)}, {options, 0}},
    .values_size = sizeof(struct values),
    .run = run,
};
