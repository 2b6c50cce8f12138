#include "base/threads.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "data/generate.h"

struct values {
    struct vb_generate_spec spec;
    uint64_t rows, query_rows;
    const char *queries;
};

#define AT(field) offsetof(struct values, field)

static const struct vb_option options[] = {
    {.name = "rows",
     .type = VB_OPTION_COUNT,
     .flags = VB_OPTION_REQUIRED,
     .offset = AT(rows),
     .min = 1,
     .max = 1e15,
     .help = "vectors to make"},
    {.name = "dim",
     .type = VB_OPTION_COUNT,
     .flags = VB_OPTION_REQUIRED,
     .offset = AT(spec.dim),
     .min = 1,
     .max = VB_GENERATE_MAX_DIM,
     .help = "values in each"},
    {.name = "kind",
     .type = VB_OPTION_CHOICE,
     .offset = AT(spec.kind),
     .choices = vb_data_kind_names,
     .fallback = "embedding",
     .help = "their distribution"},
    {.name = "seed",
     .type = VB_OPTION_COUNT,
     .offset = AT(spec.seed),
     .fallback = "1",
     .help = "the same seed gives the same vectors"},
    {.name = "queries",
     .type = VB_OPTION_TEXT,
     .offset = AT(queries),
     .placeholder = "FILE",
     .help = "also write queries from the same distribution"},
    {.name = "query-rows",
     .type = VB_OPTION_COUNT,
     .offset = AT(query_rows),
     .min = 1,
     .max = 1e15,
     .help = "queries to make (default: 10K)"},
    {.name = "threads",
     .type = VB_OPTION_COUNT,
     .offset = AT(spec.threads),
     .min = 1,
     .max = VB_MAX_THREADS,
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
