#include "quality/agent_run.h"

#include <inttypes.h>
#include <math.h>

#include "base/matrix.h"
#include "probe/machine.h"
#include "quality/agent_answers.h"
#include "quality/contender.h"
#include "results/record.h"

struct run {
    const struct vb_agent_spec *spec;
    const struct vb_agent_tasks *tasks;
    size_t count;
    struct vb_model *embedder, *reader, *judge;
    struct vb_corpus corpus;
    json_t *embedding; /* the embedder's account */
    double *no_memory;
};

static bool embed(struct run *run, struct vb_error *error)
{
    const struct vb_agent_tasks *tasks = run->tasks;
    const struct vb_progress *progress = run->spec->progress;
    g_autofree const char **questions = g_new(const char *, run->count);
    for (size_t i = 0; i < run->count; i++)
        questions[i] = vb_agent_task_at(tasks, i)->question;
    VB_AUTO_MATRIX memories = {0};
    VB_AUTO_MATRIX queries = {0};
    struct vb_corpus_spec corpus = {.passages = &memories,
                                    .queries = &queries,
                                    .member_count = tasks->memories->len,
                                    .haystacks = (struct vb_haystack *)tasks->haystacks->data,
                                    .haystack_count = tasks->haystacks->len};
    if (!vb_model_embed(run->embedder, (const char *const *)tasks->memories->pdata,
                        tasks->memories->len, &memories, progress, error) ||
        !vb_model_embed(run->embedder, questions, run->count, &queries, progress, error))
        return false;
    run->embedding = vb_model_describe(run->embedder);
    return vb_corpus_open(&run->corpus, &corpus, error);
}

static char *prompt_of(const struct run *run, size_t number, const int64_t *hits)
{
    const struct vb_agent_task *task = vb_agent_task_at(run->tasks, number);
    GString *prompt = g_string_new(NULL);
    for (uint64_t rank = 0; hits && rank < run->spec->k; rank++) {
        int64_t hit = hits[number * run->spec->k + rank];
        if (hit >= 0)
            g_string_append_printf(prompt, "Memory %" PRIu64 ":\n%s\n\n", rank + 1,
                                   (char *)run->tasks->memories->pdata[task->first_memory + hit]);
    }
    g_string_append_printf(prompt, "%s\n\nQuestion: %s", task->rule->instruction, task->question);
    return g_string_free(prompt, FALSE);
}

/* In blocks, as each prompt may hold a hundred kilobytes of memories. */
static bool ask(const struct run *run, const int64_t *hits, struct vb_chat *chats,
                struct vb_error *error)
{
    const size_t block = 1024;
    for (size_t first = 0; first < run->count; first += block) {
        g_autoptr(GPtrArray) prompts = g_ptr_array_new_with_free_func(g_free);
        for (size_t i = first; i < MIN(first + block, run->count); i++) {
            uint64_t usual = vb_agent_task_at(run->tasks, i)->rule->max_tokens;
            g_ptr_array_add(prompts, prompt_of(run, i, hits));
            chats[i].user = prompts->pdata[i - first];
            chats[i].max_tokens = run->spec->max_tokens ? run->spec->max_tokens : usual;
        }
        if (!vb_model_chat(run->reader, chats + first, prompts->len, run->spec->progress, error))
            return false;
    }
    return true;
}

static void add_spending(struct vb_agent_score *score, const struct run *run,
                         const struct vb_chat *chats)
{
    for (size_t i = 0; i < run->count; i++) {
        score->prompt_tokens = vb_add_tokens(score->prompt_tokens, chats[i].input_tokens);
        score->completion_tokens = vb_add_tokens(score->completion_tokens, chats[i].output_tokens);
        score->seconds += chats[i].seconds;
    }
    score->cost = vb_model_cost(run->reader, score->prompt_tokens, score->completion_tokens);
}

static void add_memory_spending(struct vb_agent_score *score, const struct run *run,
                                const struct vb_retrieved *retrieved)
{
    score->retrieval_ns = retrieved->latency_ns;
    score->retrievals = run->count;
    score->seconds += vb_json_number(retrieved->record, "build.seconds");
    for (size_t i = 0; i < run->count; i++)
        score->seconds += (double)retrieved->latency_ns[i] * 1e-9;
    if (run->spec->models->roles[VB_EMBEDDER].input_price > 0)
        score->cost += vb_json_number(run->embedding, "cost");
}

/* `retrieved` is NULL for no memory. */
static bool answer_all(struct run *run, const struct vb_retrieved *retrieved, json_t *record,
                       struct vb_error *error)
{
    const struct vb_agent_spec *spec = run->spec;
    VB_AUTO_AGENT_ANSWERS answers = vb_agent_answers_new(run->tasks);
    answers.hits = retrieved ? retrieved->hits : NULL;
    answers.k = spec->k;
    if (!ask(run, answers.hits, answers.chats, error) ||
        !vb_agent_answers_score(&answers, run->judge, spec->progress, error) ||
        !vb_agent_answers_save(&answers, spec->answers, record, error))
        return false;
    g_autofree const char **sources = g_new(const char *, run->count);
    struct vb_agent_score score = {.count = run->count,
                                   .success = answers.success,
                                   .no_memory = run->no_memory,
                                   .types = sources,
                                   .tries = run->count};
    for (size_t i = 0; i < run->count; i++) {
        sources[i] = vb_agent_task_at(run->tasks, i)->source;
        score.scored += !isnan(answers.success[i]);
    }
    add_spending(&score, run, answers.chats);
    if (retrieved)
        add_memory_spending(&score, run, retrieved);
    vb_agent_summarize(record, &score);
    json_object_set_new(record, "failed_replies", vb_agent_answers_failures(&answers));
    json_object_set(record, "embedding", retrieved ? run->embedding : json_null());
    if (!retrieved)
        run->no_memory = g_steal_pointer(&answers.success);
    return true;
}

static json_t *board_of(const struct run *run)
{
    const struct vb_agent_spec *spec = run->spec;
    const struct vb_model_choice *roles = spec->models->roles;
    const struct vb_case *first = &g_array_index(spec->contenders, struct vb_contender, 0).spec;
    json_t *setup = json_pack(
        "{sO sO ss ss* sI sI ss}", "embedder", json_object_get(run->embedding, "model"), "dim",
        json_object_get(run->embedding, "dim"), "reader", roles[VB_READER].name, "judge",
        run->judge ? roles[VB_JUDGE].name : NULL, "k", (json_int_t)spec->k, "chunk_tokens",
        (json_int_t)spec->chunk_tokens, "metric", vb_metric_name(first->metric));
    vb_models_describe_reasoning(spec->models, setup);
    if (spec->max_tokens)
        json_object_set_new(setup, "max_tokens", json_integer((json_int_t)spec->max_tokens));
    return json_pack("{ss s{so ss sI sO} so}", "benchmark", "MemoryAgentBench", "dataset", "name",
                     vb_json_text(spec->name), "hash", run->tasks->hash, "memories",
                     (json_int_t)run->tasks->memories->len, "skipped", run->tasks->skipped, "setup",
                     setup);
}

static bool run_rows(struct run *run, vb_agent_sink *sink, void *context, struct vb_error *error)
{
    const struct vb_agent_spec *spec = run->spec;
    json_auto_t *board = board_of(run);
    json_auto_t *without = vb_agent_record(board, VB_NO_MEMORY);
    g_autofree char *hardware = vb_machine_summary();
    json_object_set_new(without, "hardware",
                        vb_json_text(hardware)); /* as the engines' rows have */
    bool ok = answer_all(run, NULL, without, error) && sink(context, without, error);
    for (unsigned i = 0; ok && i < spec->contenders->len; i++) {
        const struct vb_contender *engine =
            &g_array_index(spec->contenders, struct vb_contender, i);
        json_auto_t *record = vb_agent_record(board, engine->label);
        VB_AUTO_RETRIEVED retrieved = {0};
        bool found = vb_retrieve(&run->corpus, &engine->spec, NULL, spec->progress, &retrieved);
        json_object_update(record, retrieved.record);
        ok = (!found || answer_all(run, &retrieved, record, error)) && sink(context, record, error);
    }
    return ok;
}

static bool needs_judge(const struct vb_agent_tasks *tasks)
{
    for (unsigned i = 0; i < tasks->tasks->len; i++)
        if (vb_agent_task_at(tasks, i)->rule->match == VB_MATCH_JUDGED)
            return true;
    return false;
}

bool vb_agent_run(const struct vb_agent_spec *spec, const struct vb_agent_tasks *tasks,
                  vb_agent_sink *sink, void *context, struct vb_error *error)
{
    const struct vb_model_params *models = spec->models;
    g_autoptr(vb_model) reader = vb_model_open(models, VB_READER, spec->cache, error);
    g_autoptr(vb_model) embedder =
        reader ? vb_model_open(models, VB_EMBEDDER, spec->cache, error) : NULL;
    g_autoptr(vb_model) judge = NULL;
    if (!embedder ||
        (needs_judge(tasks) && !(judge = vb_model_open(models, VB_JUDGE, spec->cache, error))))
        return false;
    struct run run = {.spec = spec,
                      .tasks = tasks,
                      .count = tasks->tasks->len,
                      .embedder = embedder,
                      .reader = reader,
                      .judge = judge};
    bool ok = embed(&run, error) && run_rows(&run, sink, context, error);
    vb_corpus_close(&run.corpus);
    json_decref(run.embedding);
    g_free(run.no_memory);
    return ok;
}
