#include <inttypes.h>

#include "base/threads.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "exact/export.h"

#define AT(field) offsetof(struct vb_export_spec, field)

/* The first three of vb_metric: those that the tools share. */
static const char *const metrics[] = {"l2", "ip", "cosine", NULL};

static const struct vb_option options[] = {
    {.name = "for",
     .type = VB_OPTION_CHOICE,
     .flags = VB_OPTION_REQUIRED,
     .offset = AT(tool),
     .choices = vb_export_tool_names,
     .help = "the benchmark that will read it"},
    {.name = "output",
     .letter = 'o',
     .type = VB_OPTION_TEXT,
     .flags = VB_OPTION_REQUIRED,
     .offset = AT(output),
     .placeholder = "PATH",
     .help = "a new .hdf5 file for ann-benchmarks, or a new folder for the others"},
    {.name = "metric",
     .type = VB_OPTION_CHOICE,
     .flags = VB_OPTION_REQUIRED,
     .offset = AT(metric),
     .choices = metrics,
     .help = "of the truth"},
    {.name = "k",
     .type = VB_OPTION_COUNT,
     .offset = AT(k),
     .min = 1,
     .fallback = "100",
     .help = "neighbours per query"},
    {.name = "rows",
     .type = VB_OPTION_COUNT,
     .offset = AT(rows),
     .min = 1,
     .help = "use only the first N rows of the base"},
    {.name = "query-rows",
     .type = VB_OPTION_COUNT,
     .offset = AT(query_rows),
     .min = 1,
     .help = "use only the first N queries"},
    {.name = "threads",
     .type = VB_OPTION_COUNT,
     .offset = AT(threads),
     .min = 1,
     .max = VB_MAX_THREADS,
     .help = "threads for the truth (default: every CPU allowed)"},
    {.name = "memory",
     .type = VB_OPTION_BYTES,
     .offset = AT(memory),
     .min = 1,
     .help = "for the truth (default: what the machine and its cgroup can spare)"},
    {0},
};

static bool run(char **arguments, void *values, struct vb_error *error)
{
    struct vb_export_spec *spec = values;
    uint64_t rounded = 0;
    spec->base = arguments[0];
    spec->queries = arguments[1];
    spec->progress = vb_terminal_progress();
    if (!vb_export(spec, &rounded, error))
        return false;
    vb_progress_clear();
    if (rounded)
        vb_note("%s: %" PRIu64 " value%s rounded to float32, and the truth is of the result",
                spec->output, rounded, rounded == 1 ? " was" : "s were");
    return true;
}

const struct vb_command vb_command_data_export = {
    .name = "data export",
    .arguments = "BASE QUERY",
    .summary = "Write base, queries and exact truth as another benchmark's dataset.",
    .min_arguments = 2,
    .max_arguments = 2,
    .groups = {{options, 0}},
    .values_size = sizeof(struct vb_export_spec),
    .run = run,
};
