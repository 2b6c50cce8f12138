#include "cli/commands.h"
#include "cli/experiment.h"

static const char experiment_text[] =
    "# Written by 'vecbench demo'. Copy it, change it, and give it to 'vecbench run'.\n"
    "name: demo\n"
    "metric: cosine\n"
    "time: 0.4s\n"
    "\n"
    "datasets:\n"
    "  - generate: embedding\n"
    "    rows: [1K, 10K, 100K]\n"
    "    dim: 128\n"
    "    query-rows: 4K\n"
    "\n"
    "engines:\n"
    "  # Exact search, with and without its int8 screen, against approximate search.\n"
    "  - flat\n"
    "  - {engine: flat, label: flat-float32, set: {screen: off}}\n"
    "  - flat-int8\n"
    "  - {engine: graph, recall: [0.95, 0.99]}\n"
    "\n"
    "  # At the largest size: throughput against recall, filters, and a fixed load.\n"
    "  - {engine: graph, rows: 100K, search: {itopk_size: [10, 16, 32, 64, 128]}}\n"
    "  - engine: flat\n"
    "    rows: 100K\n"
    "    filter: &filters [uniform:10%, uniform:1%, uniform:0.1%, skewed:10%, skewed:1%]\n"
    "  - {engine: graph, rows: 100K, filter: *filters, recall: 0.95}\n"
    "  - {engine: [flat, graph], rows: 100K, rate: [1K, 2K, 4K], arrivals: poisson}\n";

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
    VB_AUTO_EXPERIMENT experiment = {0};
    return vb_cli_write_experiment(&experiment, folder, "demo.yaml", experiment_text, error) &&
           vb_cli_run(&vb_one_rank, &experiment, folder, 0, error);
}

const struct vb_command vb_command_demo = {
    .name = "demo",
    .summary = "Run a small experiment on generated data, and write its report.",
    .groups = {{.options = options}},
    .values_size = sizeof(const char *),
    .run = run,
};
