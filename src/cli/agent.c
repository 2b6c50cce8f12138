#include "cli/commands.h"
#include "cli/scoreboard.h"
#include "cli/terminal.h"
#include "measure/cache.h"
#include "quality/agent_parquet.h"
#include "quality/agent_run.h"
#include "quality/agent_tau2.h"
#include "quality/contender.h"
#include "results/record.h"

struct values {
    struct vb_contender_params contenders;
    struct vb_model_params models;
    struct vb_agent_selection selection;
    const char *folder, *cache;
    uint64_t k, max_tokens;
    bool json;
};

static const struct vb_option options[] = {
    {VB_FLAG("output", TEXT, folder), .letter = 'o', .flags = VB_OPTION_REQUIRED,
     .placeholder = "DIR", .help = "for results.jsonl, report.html and the answers"},
    {VB_FLAG("k", COUNT, k), .fallback = "10", .min = 1, .max = 1000, .placeholder = "K",
     .help = "memories for each question"},
    {VB_FLAG("chunk-tokens", COUNT, selection.chunk_tokens), .fallback = "4096", .min = 4,
     .max = 1e6, .help = "the most in one memory, at 4 bytes a token"},
    {VB_FLAG("source", LIST, selection.sources), .placeholder = "PATTERN",
     .help = "take only these sources, such as 'eventqa_*'; repeat it"},
    {VB_FLAG("questions", COUNT, selection.questions), .min = 1,
     .help = "take only so many, evenly spaced"},
    {VB_FLAG("max-tokens", COUNT, max_tokens), .min = 1, .max = 1e6,
     .help = "the limit on a reply (default: by source)"},
    {VB_FLAG("cache", TEXT, cache), .placeholder = "DIR",
     .help = "for the models' replies (default: $VECBENCH_CACHE, or ~/.cache/vecbench)"},
    {VB_FLAG("json", SWITCH, json), .help = "print the records, one a line"},
    {0},
};

struct task_file {
    const char *path;
    struct vb_agent_tasks tasks;
};

static void clear_file(void *file)
{
    vb_agent_tasks_free(&((struct task_file *)file)->tasks);
}

static void note_skipped(const struct task_file *file)
{
    const char *source = NULL;
    json_t *count = NULL;
    json_object_foreach (file->tasks.skipped, source, count)
        vb_note("%s: skipped the %" JSON_INTEGER_FORMAT " questions of %s: %s", file->path,
                json_integer_value(count), source,
                vb_agent_rule_of(source)->match == VB_MATCH_JUDGED
                    ? "they need --judge MODEL"
                    : "their measure is not a success rate");
}

static bool load(const char *path, const struct values *values, GArray *files, GPtrArray *tau2,
                 struct vb_error *error)
{
    VB_AUTO_DOCUMENT document = {0};
    if (!vb_agent_document_open(&document, path, error))
        return false;
    const struct vb_node *first = vb_document_next(&document);
    if (vb_is_tau2(first))
        return vb_tau2_add(tau2, &document, first);
    g_array_set_size(files, files->len + 1);
    struct task_file *file = &g_array_index(files, struct task_file, files->len - 1);
    file->path = path;
    if (!vb_agent_tasks_load(&file->tasks, &document, first, &values->selection))
        return false;
    note_skipped(file);
    return file->tasks.tasks->len || VB_BAD_USAGE(error, "%s: no task is left to run", path);
}

static bool take_record(void *scoreboard, json_t *record, struct vb_error *error)
{
    const char *cause = json_string_value(vb_json_find(record, "failed_replies.first"));
    if (cause)
        vb_note("%s: %.0f of %.0f tasks were not scored; the first: %s",
                json_string_value(json_object_get(record, "label")),
                vb_json_number(record, "summary.failures"), vb_json_number(record, "summary.tasks"),
                cause);
    return vb_scoreboard_add(scoreboard, record, error);
}

static bool run_files(const struct values *values, const GArray *files,
                      struct vb_scoreboard *scoreboard, struct vb_error *error)
{
    g_autoptr(GArray) contenders =
        vb_contenders_parse(&values->contenders, values->k, false, error);
    g_autofree char *cache = vb_cache_folder(values->cache);
    g_autofree char *answers = g_build_filename(values->folder, "answers", NULL);
    bool ok = contenders != NULL;
    for (unsigned i = 0; ok && i < files->len; i++) {
        const struct task_file *file = &g_array_index(files, struct task_file, i);
        g_autofree char *name = g_path_get_basename(file->path);
        struct vb_agent_spec spec = {.models = &values->models,
                                     .contenders = contenders,
                                     .cache = cache,
                                     .name = name,
                                     .answers = answers,
                                     .k = values->k,
                                     .chunk_tokens = values->selection.chunk_tokens,
                                     .max_tokens = values->max_tokens,
                                     .progress = vb_terminal_progress()};
        ok = vb_agent_run(&spec, &file->tasks, take_record, scoreboard, error);
    }
    return ok;
}

static bool run(char **arguments, void *parsed, struct vb_error *error)
{
    struct values *values = parsed;
    if (!vb_models_check_endpoints(&values->models, error))
        return false;
    values->selection.has_judge = values->models.roles[VB_JUDGE].name != NULL;
    g_autoptr(GPtrArray) tau2 = vb_tau2_runs_new();
    g_autoptr(GArray) files = g_array_new(FALSE, TRUE, sizeof(struct task_file));
    g_array_set_clear_func(files, clear_file);
    for (char **path = arguments; *path; path++)
        if (!load(*path, values, files, tau2, error))
            return false;
    if (!files->len && (values->contenders.engines.count || values->selection.questions ||
                        values->models.roles[VB_READER].name))
        return VB_BAD_USAGE(error, "TAU-2's results are taken as they are: leave out --engine, "
                                   "--reader and --questions");
    VB_AUTO_SCOREBOARD scoreboard;
    vb_scoreboard_start(&scoreboard, &vb_agent_board, values->folder);
    return (!files->len || run_files(values, files, &scoreboard, error)) &&
           vb_tau2_report(tau2, take_record, &scoreboard, error) &&
           vb_scoreboard_finish(&scoreboard, values->json, error);
}

const struct vb_command vb_command_agent = {
    .name = "agent",
    .arguments = "TASKS...",
    .summary = "Score an agent's tasks with no memory, and with a memory on each engine.\n"
               "TASKS are MemoryAgentBench's files, to be run, or TAU-2's results, to be imported.",
    .min_arguments = 1,
    .max_arguments = INT_MAX,
    .groups = {{options, 0},
               {vb_contender_options, offsetof(struct values, contenders)},
               {vb_model_options, offsetof(struct values, models)}},
    .values_size = sizeof(struct values),
    .run = run,
};
