#include "base/threads.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "data/generate.h"

struct values {
    struct vb_generate_spec spec;
    uint64_t rows, query_rows;
    const char *queries;
};

static const struct vb_option options[] = {
    {VB_FLAG("rows", COUNT, rows), .flags = VB_OPTION_REQUIRED, .min = 1, .max = 1e15,
     .help = "vectors to make"},
    {VB_FLAG("dim", COUNT, spec.dim), .flags = VB_OPTION_REQUIRED, .min = 1,
     .max = VB_GENERATE_MAX_DIM, .help = "values in each"},
    {VB_FLAG("kind", CHOICE, spec.kind), .choices = vb_data_kind_names, .fallback = "embedding",
     .help = "their distribution"},
    {VB_FLAG("seed", COUNT, spec.seed), .fallback = "1",
     .help = "the same seed gives the same vectors"},
    {VB_FLAG("queries", TEXT, queries), .placeholder = "FILE",
     .help = "also write queries from the same distribution"},
    {VB_FLAG("query-rows", COUNT, query_rows), .min = 1, .max = 1e15,
     .help = "queries to make (default: 10K)"},
    {VB_FLAG("threads", COUNT, spec.threads), .min = 1, .max = VB_MAX_THREADS,
     .help = "does not change the vectors (default: every CPU)"},
    {0},
};

static bool run(char **arguments, void *untyped, struct vb_error *error)
{
    const uint64_t default_query_rows = 10000;
    struct values *values = untyped;
    if (values->query_rows && !values->queries)
        return VB_BAD_USAGE(error, "--query-rows needs --queries FILE");
    values->spec.progress = vb_terminal_progress();
    return vb_generate_files(&values->spec, arguments[0], values->rows, values->queries,
                             values->query_rows ? values->query_rows : default_query_rows, error);
}

const struct vb_command vb_command_data_generate = {
    .name = "data generate",
    .arguments = "DST",
    .summary = "Write seeded random vectors; by default they behave like sentence embeddings.",
    .min_arguments = 1,
    .max_arguments = 1,
    .groups = {{options, 0}},
    .values_size = sizeof(struct values),
    .run = run,
};
