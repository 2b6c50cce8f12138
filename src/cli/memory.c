#include "quality/memory.h"

#include "cli/commands.h"
#include "cli/scoreboard.h"
#include "cli/terminal.h"

struct values {
    struct vb_memory_spec spec;
    bool json;
};

static const struct vb_option options[] = {
    {VB_FLAG("json", SWITCH, json), .help = "print the records, one a line"},
    {0},
};

static bool run(char **arguments, void *parsed, struct vb_error *error)
{
    struct values *values = parsed;
    values->spec.dataset = arguments[0];
    VB_AUTO_SCOREBOARD scoreboard;
    vb_scoreboard_start(&scoreboard, &vb_memory_board, values->spec.folder);
    struct vb_memory_listener listener = {vb_terminal_progress(), vb_scoreboard_add, &scoreboard};
    return vb_memory_run(&values->spec, &listener, error) &&
           vb_scoreboard_finish(&scoreboard, values->json, error);
}

const struct vb_command vb_command_memory = {
    .name = "memory",
    .arguments = "DATASET",
    .summary = "Score what each engine retrieves, and the answers that follow.\n"
               "DATASET is a file of LoCoMo, LongMemEval or MemBench, or your own JSON Lines.",
    .min_arguments = 1,
    .max_arguments = 1,
    .groups = {{vb_contender_options, offsetof(struct values, spec.contenders)},
               {vb_memory_options, offsetof(struct values, spec)},
               {vb_model_options, offsetof(struct values, spec.models)},
               {options, 0}},
    .values_size = sizeof(struct values),
    .run = run,
};
