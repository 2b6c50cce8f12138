#include "quality/agent_tasks.h"

#include <string.h>

#include "base/error.h"
#include "base/suggest.h"
#include "formats/json_put.h"
#include "measure/cache.h"

#define SPACE " \t\r\n"

enum {
    BYTES_PER_TOKEN = 4
};

struct loader {
    struct vb_agent_tasks *tasks;
    struct vb_document *document;
    const struct vb_agent_selection *selection;
    json_t *sources; /* each that was seen → its questions so far */
};

static const char *keep(struct loader *loader, const struct vb_node *node)
{
    if (!vb_node_is(node, VB_A_NAME))
        return NULL;
    return g_string_chunk_insert(loader->tasks->strings, vb_node_text(loader->document, node));
}

/* Where the benchmark expects a list, it takes a lone value for a list of one. */
static const struct vb_node *item_after(const struct vb_node *list, const struct vb_node *item)
{
    return vb_node_is(list, VB_A_LIST) ? vb_node_after(list, item) : item ? NULL : list;
}

static size_t count_items(const struct vb_node *list)
{
    size_t count = 0;
    for (const struct vb_node *item = NULL; (item = item_after(list, item));)
        count++;
    return count;
}

static void add_references(struct loader *loader, GPtrArray *references, const struct vb_node *node)
{
    for (const struct vb_node *at = node; at < node + node->span; at++)
        if (!vb_node_is(at, VB_A_LIST) &&
            vb_node_expect(loader->document, at, VB_A_NAME, "an answer")) {
            const char *text = keep(loader, at);
            if (text[strspn(text, SPACE)]) /* every reply would contain a blank one */
                g_ptr_array_add(references, (char *)text);
        }
    if (!references->len)
        vb_document_fail(loader->document, node->start, "a question has no answer");
}

static bool is_wanted(const struct vb_text_list *patterns, const char *source)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (g_pattern_match_simple(patterns->items[i], source))
            return true;
    return !patterns->count;
}

static void add_tasks(struct loader *loader, const struct vb_node *row, struct vb_agent_task task)
{
    const struct vb_node *metadata = vb_node_get(row, "metadata");
    const struct vb_node *questions = vb_node_get(row, "questions"), *question = NULL;
    const struct vb_node *answers = vb_node_get(row, "answers"), *answer = NULL;
    struct {
        const struct vb_node *list, *item;
        const char **field;
    } details[] = {{vb_node_get(metadata, "qa_pair_ids"), NULL, &task.id},
                   {vb_node_get(metadata, "question_types"), NULL, &task.type},
                   {vb_node_get(metadata, "question_ids"), NULL, &task.origin_id}};
    size_t count = count_items(questions);
    if (count > 1 && count != count_items(answers))
        vb_document_fail(loader->document, row->start, "there are %zu questions but %zu answers",
                         count, count_items(answers));
    for (size_t i = 0; i < G_N_ELEMENTS(details); i++)
        if (count_items(details[i].list) != count)
            details[i].list = NULL;
    while (!loader->document->failed && (question = item_after(questions, question))) {
        answer = count == 1 ? answers : item_after(answers, answer);
        for (size_t i = 0; i < G_N_ELEMENTS(details); i++)
            *details[i].field =
                keep(loader, details[i].item = item_after(details[i].list, details[i].item));
        task.question =
            keep(loader, vb_node_expect(loader->document, question, VB_A_TEXT, "a question"));
        task.references = g_ptr_array_new();
        add_references(loader, task.references, answer);
        g_array_append_val(loader->tasks->tasks, task);
        task.number++;
    }
}

static void read_row(struct loader *loader, const struct vb_node *row)
{
    struct vb_document *document = loader->document;
    vb_node_expect(document, row, VB_AN_OBJECT, "a row of MemoryAgentBench");
    const struct vb_node *context = vb_node_need(document, row, "context", VB_A_TEXT);
    size_t count = count_items(vb_node_need(document, row, "questions", VB_A_LIST VB_A_TEXT));
    vb_node_need(document, row, "answers", VB_A_LIST VB_A_NAME);
    const struct vb_node *metadata = vb_node_optional(document, row, "metadata", VB_AN_OBJECT);
    const char *source = keep(loader, vb_node_optional(document, metadata, "source", VB_A_TEXT));
    struct vb_agent_task task = {.source = source ? source : "unnamed"};
    task.rule = vb_agent_rule_of(task.source);
    task.number = json_integer_value(json_object_get(loader->sources, task.source));
    json_auto_t *so_far = json_integer((json_int_t)task.number + (json_int_t)count);
    json_object_set(loader->sources, task.source, so_far);
    if (document->failed || !is_wanted(&loader->selection->sources, task.source))
        return;
    if (task.rule->match == VB_MATCH_NONE ||
        (task.rule->match == VB_MATCH_JUDGED && !loader->selection->has_judge)) {
        json_object_set(loader->tasks->skipped, task.source, so_far);
        return;
    }
    task.context = keep(loader, context);
    if (!task.context[strspn(task.context, SPACE)])
        vb_document_fail(document, context->start, "'context' is blank");
    add_tasks(loader, row, task);
}

static bool check_patterns(const struct loader *loader)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (void *at = json_object_iter(loader->sources); at;
         at = json_object_iter_next(loader->sources, at))
        g_ptr_array_add(names, (char *)json_object_iter_key(at));
    g_ptr_array_add(names, NULL);
    const struct vb_text_list *patterns = &loader->selection->sources;
    for (size_t i = 0; i < patterns->count; i++) {
        const char *const *name = (const char *const *)names->pdata;
        while (*name && !g_pattern_match_simple(patterns->items[i], *name))
            name++;
        if (!*name) {
            vb_error_unknown_name(loader->document->error, "source", patterns->items[i],
                                  (const char *const *)names->pdata);
            vb_error_prefix(loader->document->error, "%s", loader->document->path);
            return false;
        }
    }
    return true;
}

static void thin_out(GArray *tasks, uint64_t wanted)
{
    struct vb_agent_task *all = (struct vb_agent_task *)tasks->data;
    if (!wanted || wanted >= tasks->len)
        return;
    for (uint64_t i = 0; i < wanted; i++) {
        struct vb_agent_task *taken = &all[i * tasks->len / wanted], displaced = all[i];
        all[i] = *taken;
        *taken = displaced;
    }
    g_array_set_size(tasks, wanted);
}

/* How good a place the byte at `at` is to end a memory before. "12. " begins a fact. */
static int rank_break(const char *at)
{
    if (*at == '\n')
        return at[1 + (at[1] == '\r')] == '\n' ? 5 : 4;
    if (*at == ' ')
        return strchr(".!?", at[-1]) && !g_ascii_isdigit(at[-2]) ? 3 : 2;
    return (*at & 0xc0) != 0x80;
}

/* Each memory ends at the best break in the later half of its room: a paragraph's end, a line's, a
 * sentence's, a word's or a character's. */
static void add_memories(struct vb_agent_tasks *tasks, const char *text, size_t room)
{
    for (const char *end = text + strlen(text); (text += strspn(text, SPACE)) < end;) {
        const char *cut = (size_t)(end - text) <= room ? end : text + room;
        for (const char *at = cut - 1; cut < end && at >= text + room / 2; at--)
            cut = rank_break(at) > rank_break(cut) ? at : cut;
        g_ptr_array_add(tasks->memories,
                        g_strchomp(g_string_chunk_insert_len(tasks->strings, text, cut - text)));
        text = cut;
    }
}

static void cut_contexts(struct vb_agent_tasks *tasks, size_t room)
{
    struct vb_haystack *haystack = NULL;
    for (unsigned i = 0; i < tasks->tasks->len; i++) {
        struct vb_agent_task *task = vb_agent_task_at(tasks, i);
        if (!i || task->context != task[-1].context) {
            struct vb_haystack next = {.first_member = tasks->memories->len, .first_query = i};
            add_memories(tasks, task->context, room);
            next.members = tasks->memories->len - next.first_member;
            g_array_append_val(tasks->haystacks, next);
            haystack =
                &g_array_index(tasks->haystacks, struct vb_haystack, tasks->haystacks->len - 1);
        }
        haystack->queries++;
        task->first_memory = haystack->first_member;
    }
}

static char *hash_tasks(const struct vb_agent_tasks *tasks)
{
    g_autoptr(GString) all = g_string_new(NULL);
    for (unsigned i = 0; i < tasks->tasks->len; i++) {
        const struct vb_agent_task *task = vb_agent_task_at(tasks, i);
        if (!i || task->context != task[-1].context) {
            g_autofree char *context = vb_hash_bytes(task->context, strlen(task->context));
            g_string_append_printf(all, "%s%s\n", context, task->source);
        }
        vb_json_put_text(all, task->question);
        for (unsigned j = 0; j < task->references->len; j++)
            vb_json_put_text(g_string_append_c(all, ','), task->references->pdata[j]);
    }
    return vb_hash_bytes(all->str, all->len);
}

static void clear_task(void *task)
{
    g_ptr_array_unref(((struct vb_agent_task *)task)->references);
}

bool vb_agent_tasks_load(struct vb_agent_tasks *tasks, struct vb_document *document,
                         const struct vb_node *row, const struct vb_agent_selection *selection)
{
    *tasks = (struct vb_agent_tasks){g_array_new(FALSE, FALSE, sizeof(struct vb_agent_task)),
                                     g_ptr_array_new(),
                                     g_array_new(FALSE, FALSE, sizeof(struct vb_haystack)),
                                     json_object(),
                                     NULL,
                                     g_string_chunk_new(1 << 16)};
    g_array_set_clear_func(tasks->tasks, clear_task);
    json_auto_t *sources = json_object();
    struct loader loader = {tasks, document, selection, sources};
    for (; row; row = vb_document_next(document))
        read_row(&loader, row);
    if (document->failed || !check_patterns(&loader))
        return false;
    thin_out(tasks->tasks, selection->questions);
    cut_contexts(tasks, selection->chunk_tokens * BYTES_PER_TOKEN);
    tasks->hash = hash_tasks(tasks);
    return true;
}

void vb_agent_tasks_free(struct vb_agent_tasks *tasks)
{
    if (!tasks->tasks)
        return;
    g_array_unref(tasks->tasks);
    g_ptr_array_unref(tasks->memories);
    g_array_unref(tasks->haystacks);
    json_decref(tasks->skipped);
    g_free(tasks->hash);
    g_string_chunk_free(tasks->strings);
}
