#include "quality/agent_tau2.h"

#include <math.h>
#include <string.h>

#include "measure/cache.h"
#include "results/record.h"
#include "service/model.h"

enum {
    MAX_TRIALS = 10000
};

struct task {
    size_t tries, scored, solved;
};

struct run {
    char *path, *label;
    bool has_memory;
    json_t *board;
    json_t *memory; /* what the adapter says of itself, or NULL */
    GTree *tasks;   /* id → struct task, so that runs of the same tasks have one order */
    GArray *retrieval_ns;
    double *success;
    struct vb_agent_score score;
};

static void free_run(void *item)
{
    struct run *run = item;
    g_free(run->path);
    g_free(run->label);
    json_decref(run->board);
    json_decref(run->memory);
    g_tree_unref(run->tasks);
    g_array_unref(run->retrieval_ns);
    g_free(run->success);
    g_free(run);
}

GPtrArray *vb_tau2_runs_new(void)
{
    return g_ptr_array_new_with_free_func(free_run);
}

bool vb_is_tau2(const struct vb_node *first)
{
    return vb_node_get(vb_node_get(first, "info"), "agent_info") != NULL;
}

/* NaN if it is absent. */
static double amount(struct vb_document *document, const struct vb_node *object, const char *key)
{
    const struct vb_node *node = vb_node_optional(document, object, key, VB_A_NUMBER);
    double value = node ? g_ascii_strtod(vb_node_text(document, node), NULL) : NAN;
    if (!node || (value >= 0 && value <= INT32_MAX))
        return value;
    vb_document_fail(document, node->start, "'%s' is negative, or too large", key);
    return NAN;
}

static void add_tokens(int64_t *sum, double count)
{
    *sum = vb_add_tokens(*sum, isnan(count) ? -1 : (int64_t)count);
}

static void read_note(struct run *run, struct vb_document *document, const struct vb_node *note)
{
    double microseconds = amount(document, note, "retrieval_us");
    if (!isnan(microseconds))
        g_array_append_vals(run->retrieval_ns, &(uint64_t){llround(microseconds * 1e3)}, 1);
    if (run->memory)
        return;
    vb_node_need(document, note, "label", VB_A_TEXT);
    vb_node_need(document, note, "embedder", VB_A_TEXT);
    run->memory = json_loadb(note->start, note->length, 0, NULL);
    json_object_del(run->memory, "retrieval_us");
    json_object_del(run->memory, "tasks");
}

static void read_messages(struct run *run, struct vb_document *document,
                          const struct vb_node *messages)
{
    VB_EACH_NODE (message, messages) {
        const struct vb_node *usage = vb_node_get(message, "usage");
        bool is_agents =
            g_str_equal(vb_node_text(document, vb_node_get(message, "role")), "assistant");
        if (is_agents && (usage || vb_node_get(message, "raw_data"))) { /* not the set greeting */
            add_tokens(&run->score.prompt_tokens, amount(document, usage, "prompt_tokens"));
            add_tokens(&run->score.completion_tokens, amount(document, usage, "completion_tokens"));
        }
        const struct vb_node *note = vb_node_get(vb_node_get(message, "raw_data"), "vecbench");
        if (note)
            read_note(run, document, note);
    }
}

static void read_simulation(struct run *run, struct vb_document *document,
                            const struct vb_node *simulation)
{
    const struct vb_node *id = vb_node_need(document, simulation, "task_id", VB_A_NAME);
    struct task *task = g_tree_lookup(run->tasks, vb_node_text(document, id));
    if (!task) {
        vb_document_fail(document, simulation->start, "the task is not among the file's 'tasks'");
        return;
    }
    task->tries++;
    const struct vb_node *ending = vb_node_get(simulation, "termination_reason");
    if (g_str_equal(vb_node_text(document, ending), "infrastructure_error"))
        return;
    double reward = amount(document, vb_node_get(simulation, "reward_info"), "reward");
    task->scored += !isnan(reward);
    task->solved += fabs(reward - 1) <= 1e-6;
    run->score.cost += amount(document, simulation, "agent_cost");
    run->score.seconds += amount(document, simulation, "duration");
    read_messages(run, document, vb_node_optional(document, simulation, "messages", VB_A_LIST));
}

static json_t *text_of(struct vb_document *document, const struct vb_node *info, const char *part,
                       const char *key)
{
    const struct vb_node *node = vb_node_get(vb_node_get(info, part), key);
    return node ? vb_json_text(vb_node_text(document, node)) : json_null();
}

static void score_tasks(struct run *run, json_t *ids, size_t trials)
{
    struct vb_agent_score *score = &run->score;
    run->success = g_new(double, g_tree_nnodes(run->tasks));
    for (GTreeNode *at = g_tree_node_first(run->tasks); at; at = g_tree_node_next(at)) {
        const struct task *task = g_tree_node_value(at);
        json_array_append_new(ids, vb_json_text(g_tree_node_key(at)));
        run->success[score->count++] = task->scored ? (double)task->solved / task->scored : NAN;
        score->tries += MAX(task->tries, trials); /* an interrupted run lacks some */
        score->scored += task->scored;
    }
    score->success = run->success;
    score->retrieval_ns = (uint64_t *)run->retrieval_ns->data;
    score->retrievals = run->retrieval_ns->len;
    if (score->cost == 0) /* TAU-2's word for a model without a price */
        score->cost = NAN;
    if (!score->prompt_tokens)
        score->prompt_tokens = score->completion_tokens = -1;
}

static void name_run(struct run *run, struct vb_document *document, const struct vb_node *info)
{
    const struct vb_node *kind = vb_node_get(vb_node_get(info, "agent_info"), "implementation");
    g_autofree char *agent = g_strdup(vb_node_text(document, kind));
    const char *retrieval = vb_node_text(document, vb_node_get(info, "retrieval_config"));
    bool retrieves = *retrieval && !g_str_equal(retrieval, "no_knowledge");
    run->has_memory = run->memory || retrieves || !g_str_equal(agent, "llm_agent");
    GString *label = g_string_new(run->has_memory ? agent : VB_NO_MEMORY);
    if (run->memory)
        g_string_printf(label, "%s (%s, k=%g)",
                        json_string_value(json_object_get(run->memory, "label")),
                        json_string_value(json_object_get(run->memory, "embedder")),
                        vb_json_number(run->memory, "k"));
    if (retrieves)
        g_string_append_printf(label, " with %s", retrieval);
    run->label = g_string_free(label, FALSE);
}

static int compare_ids(const void *a, const void *b, void *unused)
{
    (void)unused;
    return strcmp(a, b);
}

bool vb_tau2_add(GPtrArray *runs, struct vb_document *document, const struct vb_node *results)
{
    struct run *run = g_new(struct run, 1);
    *run = (struct run){.path = g_utf8_make_valid(document->path, -1),
                        .tasks = g_tree_new_full(compare_ids, NULL, g_free, g_free),
                        .retrieval_ns = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    g_ptr_array_add(runs, run);
    const struct vb_node *info = vb_node_get(results, "info");
    const struct vb_node *tasks = vb_node_need(document, results, "tasks", VB_A_LIST);
    const struct vb_node *simulations =
        vb_node_optional(document, results, "simulations", VB_A_LIST);
    VB_EACH_NODE (task, tasks) {
        const char *id = vb_node_text(document, vb_node_need(document, task, "id", VB_A_NAME));
        g_tree_insert(run->tasks, g_strdup(id), g_new0(struct task, 1));
    }
    VB_EACH_NODE (simulation, simulations)
        read_simulation(run, document, simulation);
    double trials = amount(document, info, "num_trials");
    if (!vb_node_after(simulations, NULL))
        vb_document_fail(document, results->start,
                         "there are no 'simulations'; a run that keeps them in a folder of that "
                         "name must first be saved as one file");
    if (!(trials >= 1 && trials <= MAX_TRIALS))
        vb_document_fail(document, info->start, "'num_trials' must be from 1 to %d", MAX_TRIALS);
    if (document->failed)
        return false;
    json_auto_t *ids = json_array();
    score_tasks(run, ids, (size_t)trials);
    g_autofree char *hash = vb_hash_json(ids);
    run->board =
        json_pack("{ss s{so ss} s{so so sI}}", "benchmark", "TAU-2", "dataset", "name",
                  text_of(document, info, "environment_info", "domain_name"), "hash", hash, "setup",
                  "reader", text_of(document, info, "agent_info", "llm"), "user",
                  text_of(document, info, "user_info", "llm"), "trials", (json_int_t)trials);
    name_run(run, document, info);
    const struct vb_node *more = vb_document_next(document);
    if (more)
        vb_document_fail(document, more->start, "a file may hold the results of one run only");
    return !document->failed;
}

/* For each k that every scored task has tries for: the chance that k of them all succeed. */
static json_t *pass_k(const struct run *run)
{
    size_t most = MAX_TRIALS, tasks = 0;
    g_autofree double *sums = g_new0(double, most);
    for (GTreeNode *at = g_tree_node_first(run->tasks); at; at = g_tree_node_next(at)) {
        const struct task *task = g_tree_node_value(at);
        if (!task->scored)
            continue;
        tasks++;
        most = MIN(most, task->scored);
        double chance = 1;
        for (size_t k = 0; k < MIN(most, task->solved); k++)
            sums[k] += chance *= (double)(task->solved - k) / (double)(task->scored - k);
    }
    json_t *chances = json_array();
    for (size_t k = 0; tasks && k < most; k++)
        json_array_append_new(chances, json_real(sums[k] / (double)tasks));
    return chances;
}

bool vb_tau2_report(GPtrArray *runs, vb_agent_sink *sink, void *context, struct vb_error *error)
{
    for (unsigned i = 0; i < runs->len; i++) {
        struct run *run = runs->pdata[i];
        bool has_twin = false;
        for (unsigned j = 0; j < runs->len; j++) {
            const struct run *other = runs->pdata[j];
            if (j == i || !json_equal(run->board, other->board))
                continue;
            has_twin |= g_str_equal(run->label, other->label);
            if (run->has_memory && !other->has_memory && !run->score.no_memory)
                run->score.no_memory = other->success;
        }
        g_autofree char *label = g_strconcat(run->label, has_twin ? ", " : NULL, run->path, NULL);
        json_auto_t *record = vb_agent_record(run->board, label);
        vb_agent_summarize(record, &run->score);
        json_object_set_new(json_object_get(record, "summary"), "pass_k", pass_k(run));
        if (run->memory)
            json_object_update_new(record, json_pack("{sO? ss sO}", "engine",
                                                     json_object_get(run->memory, "engine"),
                                                     "layer", "service", "adapter", run->memory));
        if (!sink(context, record, error))
            return false;
    }
    return true;
}
