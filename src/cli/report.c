#include "report/report.h"

#include "cli/commands.h"
#include "cli/terminal.h"

static const char *const schemas[] = {"vecbench", "faiss-suite", NULL};

static const struct vb_option options[] = {
    {.name = "output",
     .letter = 'o',
     .type = VB_OPTION_TEXT,
     .flags = VB_OPTION_REQUIRED,
     .offset = offsetof(struct vb_report_spec, output),
     .placeholder = "FILE",
     .help = "the report: .html, .md, .csv or .sqlite"},
    {.name = "schema",
     .type = VB_OPTION_CHOICE,
     .offset = offsetof(struct vb_report_spec, schema),
     .choices = schemas,
     .fallback = "vecbench",
     .help = "the tables of a .sqlite file"},
    {.name = "table",
     .type = VB_OPTION_TEXT,
     .offset = offsetof(struct vb_report_spec, table),
     .placeholder = "NAME",
     .help = "for .csv, the scores of memory or agent; for faiss-suite, its table's name"},
    {0},
};

static bool run(char **arguments, void *values, struct vb_error *error)
{
    struct vb_report_spec *spec = values;
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) headlines = g_ptr_array_new_with_free_func(g_free);
    spec->notes = notes;
    spec->headlines = headlines;
    if (!vb_report_write((const char *const *)arguments, spec, error))
        return false;
    for (size_t i = 0; i < notes->len; i++)
        vb_note("%s", (const char *)notes->pdata[i]);
    for (size_t i = 0; i < headlines->len; i++)
        puts(headlines->pdata[i]);
    return true;
}

const struct vb_command vb_command_report_records = {
    .name = "report",
    .arguments = "RESULTS...",
    .summary = "Turn records into findings, charts and tables.\n"
               "Each of RESULTS is a file of records, or the folder of a run.",
    .min_arguments = 1,
    .max_arguments = INT_MAX,
    .groups = {{options, 0}},
    .values_size = sizeof(struct vb_report_spec),
    .run = run,
};
