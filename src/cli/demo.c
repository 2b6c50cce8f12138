#include "cli/commands.h"
#include "cli/experiment.h"
#include "engines/registry.h"

static const char exact_engines[] =
    "# Written by 'vecbench demo'. Copy it, change it, and give it to 'vecbench run'.\n"
    "name: demo\n"
    "metric: cosine\n"
    "time: 0.4s\n"
    "filter: [none, uniform:1%]\n"
    "datasets:\n"
    "  - generate: embedding\n"
    "    rows: [1K, 10K, 100K]\n"
    "    dim: 128\n"
    "    query-rows: 4K\n"
    "engines:\n"
    "  - flat\n"
    "  - engine: flat\n"
    "    label: flat float32\n"
    "    set: {screen: off}\n"
    "  - flat-int8\n";

/* Each joins the demo if it is installed. */
static const struct {
    const char *name, *entry;
} approximate_engines[] = {
    {"hnswlib", "  - engine: hnswlib\n"
                "    set: {M: 16, ef_construction: 64}\n"
                "    recall: [0.95, 0.99]\n"
                "    filter: none\n"},
};

static const struct vb_option options[] = {
    {.name = "output",
     .letter = 'o',
     .type = VB_OPTION_TEXT,
     .fallback = "vecbench-demo",
     .placeholder = "DIR",
     .help = "for the experiment, its results and the report"},
    {0},
};

static bool run(char **arguments, void *values, struct vb_error *error)
{
    (void)arguments;
    const char *folder = *(const char **)values;
    g_autoptr(GString) text = g_string_new(exact_engines);
    struct vb_error missing;
    for (size_t i = 0; i < G_N_ELEMENTS(approximate_engines); i++)
        if (vb_engine_find(approximate_engines[i].name, &missing))
            g_string_append(text, approximate_engines[i].entry);
    VB_AUTO_EXPERIMENT experiment = {0};
    return vb_cli_write_experiment(&experiment, folder, "demo.yaml", text->str, error) &&
           vb_cli_run(&experiment, folder, 0, error);
}

const struct vb_command vb_command_demo = {
    .name = "demo",
    .summary = "Run a small experiment on generated data, and write its report.",
    .groups = {{.options = options}},
    .values_size = sizeof(const char *),
    .run = run,
};
