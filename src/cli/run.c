#include "base/plugins.h"
#include "cli/commands.h"
#include "cli/experiment.h"
#include "cli/launch.h"
#include "probe/machine.h"

struct values {
    const char *folder;
    bool dry_run;
    uint64_t memory;
    struct vb_changes changes;
};

static const struct vb_option options[] = {
    {VB_FLAG("output", TEXT, folder), .letter = 'o', .placeholder = "DIR",
     .help = "for results.jsonl and report.html; a run there is resumed"},
    {VB_FLAG("dry-run", SWITCH, dry_run),
     .help = "list the cases with the memory and disk that they need, and measure nothing"},
    {VB_FLAG("with", LIST, changes.with), .placeholder = "KEY=VALUE",
     .help = "replace a key, variable or engine parameter: rows=10K,100K"},
    {VB_FLAG("engine", LIST, changes.engines), .placeholder = "A,B,...",
     .help = "run only these engines, by name or label"},
    {VB_FLAG("dataset", LIST, changes.datasets), .placeholder = "A,B,...",
     .help = "run only these datasets"},
    {VB_FLAG("memory", BYTES, memory), .min = 1,
     .help = "a case that needs more is unsupported (default: what is available)"},
    {0},
};

struct totals {
    size_t fitting;
    uint64_t peak_memory, disk;
    double seconds;
    GHashTable *counted; /* the data and indexes so far, by their keys */
};

/* Cases that are tuned and cases that are not run apart, but find one index in the cache. */
static char *index_key(const struct vb_planned_case *planned)
{
    struct vb_case untuned = planned->spec;
    untuned.recall = 0, untuned.tune = NULL, untuned.search.count = 0;
    g_autofree char *group = vb_case_group(&untuned);
    return g_strdup_printf("%u %s", planned->block, group);
}

/* Data and indexes are made once, so their disk goes to the first case that needs them. */
static uint64_t count_case(struct totals *totals, const struct vb_planned_case *planned)
{
    uint64_t disk = 0;
    if (planned->needs.index_disk && g_hash_table_add(totals->counted, index_key(planned)))
        disk += planned->needs.index_disk;
    if (g_hash_table_add(totals->counted, g_strdup_printf("%u", planned->block)))
        disk += vb_data_source_disk(planned->source);
    totals->fitting++;
    totals->peak_memory = MAX(totals->peak_memory, planned->needs.memory);
    totals->disk += disk;
    totals->seconds += planned->spec.time;
    return disk;
}

static char *size_text(uint64_t bytes)
{
    g_autofree char *text = g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);
    return bytes ? g_str_to_ascii(text, "C") : g_strdup("-");
}

static void list_case(const struct vb_planned_case *planned, uint64_t memory, struct totals *totals)
{
    struct vb_error why;
    bool fits = vb_case_fits(planned, memory, false, &why);
    g_autofree char *need = size_text(planned->needs.memory);
    g_autofree char *disk = size_text(fits ? count_case(totals, planned) : 0);
    g_autofree char *data = vb_case_describe_data(planned), *load = vb_case_describe_load(planned);
    g_autofree char *engine = vb_case_describe_engine(planned);
    printf("%10s %10s  %-24s %-32s %s%s%s\n", need, disk, data, load, engine,
           fits ? "" : "  unsupported: ", fits ? "" : why.message);
}

static bool list_cases(const struct vb_experiment *experiment, uint64_t memory,
                       struct vb_error *error)
{
    VB_AUTO_PLAN plan = {0};
    if (!vb_plan_make(&plan, experiment, error))
        return false;
    g_autoptr(GHashTable) counted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct totals totals = {.counted = counted};
    printf("%10s %10s  %s\n", "memory", "disk", "case");
    for (size_t i = 0; i < plan.cases->len; i++)
        list_case(vb_plan_at(&plan, i), memory, &totals);
    g_autofree char *peak = size_text(totals.peak_memory), *disk = size_text(totals.disk);
    printf("\nCases: %u, of which %zu can run here\nMemory: %s at the peak\nDisk: %s in the cache\n"
           "Time: up to %.1f minutes of timed rounds, beside truth, builds and tuning\n",
           plan.cases->len, totals.fitting, peak, disk, totals.seconds / 60);
    return true;
}

/* A name with no suffix, which is no file here, may be that of a shipped experiment. */
static char *find_experiment(const char *name)
{
    g_autofree char *folder = vb_experiments_folder();
    g_autofree char *shipped = g_strdup_printf("%s/%s.yaml", folder, name);
    bool is_shipped = !g_file_test(name, G_FILE_TEST_IS_REGULAR) && !strchr(name, '/') &&
                      g_file_test(shipped, G_FILE_TEST_EXISTS);
    return g_strdup(is_shipped ? shipped : name);
}

static bool run_rank(const struct vb_ranks *ranks, char **arguments, void *parsed,
                     struct vb_error *error)
{
    const struct values *values = parsed;
    VB_AUTO_EXPERIMENT experiment = {0};
    if (!values->folder && !values->dry_run)
        return VB_BAD_USAGE(error, "--output is required: a folder for the results and the report");
    g_autofree char *path = find_experiment(arguments[0]);
    bool loaded = vb_experiment_load(&experiment, path, error) &&
                  vb_experiment_change(&experiment, &values->changes, error);
    if (!vb_ranks_agree(ranks, loaded, error))
        return false;
    if (values->dry_run)
        return ranks->rank ||
               list_cases(&experiment, values->memory ? values->memory : vb_memory_available(),
                          error);
    return vb_cli_run(ranks, &experiment, values->folder, values->memory, error);
}

static bool run(char **arguments, void *parsed, struct vb_error *error)
{
    return vb_cli_launch(run_rank, arguments, parsed, error);
}

const struct vb_command vb_command_run_experiment = {
    .name = "run",
    .arguments = "EXPERIMENT.yaml",
    .summary = "Measure every case of an experiment, and write its report.\n"
               "A name such as smoke means a shipped one; 'vecbench doctor' gives their folder.",
    .min_arguments = 1,
    .max_arguments = 1,
    .groups = {{.options = options}},
    .values_size = sizeof(struct values),
    .run = run,
};
