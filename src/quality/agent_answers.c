#include "quality/agent_answers.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/output.h"
#include "quality/judge.h"
#include "results/record.h"

static const char *const measures[] = {[VB_MATCH_SUBSTRING] = "substring_exact_match",
                                       [VB_MATCH_EXACT] = "exact_match",
                                       [VB_MATCH_JUDGED] = "model_judged"};

struct vb_agent_answers vb_agent_answers_new(const struct vb_agent_tasks *tasks)
{
    size_t count = tasks->tasks->len;
    return (struct vb_agent_answers){.tasks = tasks,
                                     .chats = g_new0(struct vb_chat, count),
                                     .success = g_new(double, count),
                                     .failures = g_new0(char *, count)};
}

void vb_agent_answers_free(struct vb_agent_answers *answers)
{
    for (size_t i = 0; i < answers->tasks->tasks->len; i++) {
        g_free(answers->chats[i].reply);
        g_free(answers->failures[i]);
    }
    g_free(answers->chats);
    g_free(answers->success);
    g_free(answers->failures);
}

static bool ask_judge(struct vb_agent_answers *answers, const size_t *numbers, size_t count,
                      struct vb_model *judge, const struct vb_progress *progress,
                      struct vb_error *error)
{
    g_autoptr(GPtrArray) prompts = g_ptr_array_new_with_free_func(g_free);
    g_autofree struct vb_chat *chats = g_new(struct vb_chat, count);
    for (size_t i = 0; i < count; i++) {
        const struct vb_agent_task *task = vb_agent_task_at(answers->tasks, numbers[i]);
        struct vb_judged_reply item = {task->type, task->question, task->references->pdata[0],
                                       answers->chats[numbers[i]].reply,
                                       task->origin_id && strstr(task->origin_id, "_abs")};
        g_ptr_array_add(prompts, vb_judge_prompt(&item));
        chats[i] = (struct vb_chat){.user = prompts->pdata[i], .max_tokens = VB_JUDGE_TOKENS};
    }
    if (!vb_model_chat(judge, chats, count, progress, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (isnan(answers->success[numbers[i]] = vb_judge_verdict(&chats[i])))
            answers->failures[numbers[i]] =
                g_strconcat("the judge: ", vb_why_unscored(&chats[i]), NULL);
        g_free(chats[i].reply);
    }
    return true;
}

bool vb_agent_answers_score(struct vb_agent_answers *answers, struct vb_model *judge,
                            const struct vb_progress *progress, struct vb_error *error)
{
    g_autoptr(GArray) judged = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t i = 0; i < answers->tasks->tasks->len; i++) {
        const struct vb_agent_task *task = vb_agent_task_at(answers->tasks, i);
        const struct vb_chat *chat = &answers->chats[i];
        answers->success[i] = NAN;
        if (chat->outcome != VB_CHAT_ANSWERED)
            answers->failures[i] = g_strdup(vb_why_unscored(chat));
        else if (task->rule->match == VB_MATCH_JUDGED)
            g_array_append_val(judged, i);
        else
            answers->success[i] = vb_agent_is_right(task->rule, chat->reply, task->references);
    }
    return !judged->len ||
           ask_judge(answers, (size_t *)judged->data, judged->len, judge, progress, error);
}

json_t *vb_agent_answers_failures(const struct vb_agent_answers *answers)
{
    json_int_t cut_off = 0;
    const char *first = NULL;
    for (size_t i = 0; i < answers->tasks->tasks->len; i++) {
        cut_off += answers->chats[i].outcome == VB_CHAT_CUT_OFF;
        first = first ? first : answers->failures[i];
    }
    return json_pack("{sI ss?}", "cut_off", cut_off, "first", first);
}

static json_t *row_of(const struct vb_agent_answers *answers, size_t number)
{
    const struct vb_agent_task *task = vb_agent_task_at(answers->tasks, number);
    const struct vb_chat *chat = &answers->chats[number];
    const char *output = chat->outcome == VB_CHAT_FAILED ? NULL : chat->reply;
    g_autofree char *parsed = output ? vb_agent_parse_reply(output) : NULL;
    json_t *references = json_array(), *memories = json_array();
    for (unsigned i = 0; i < task->references->len; i++)
        json_array_append_new(references, json_string(task->references->pdata[i]));
    for (uint64_t at = number * answers->k; answers->hits && at < (number + 1) * answers->k; at++)
        if (answers->hits[at] >= 0)
            json_array_append_new(memories, json_integer(answers->hits[at]));
    json_t *row = json_pack("{ss so ss? ss? ss? so so sf so}", "query", task->question, "answer",
                            references, "output", output, "parsed_output", parsed, "qa_pair_id",
                            task->id, "input_len", vb_json_tokens(chat->input_tokens), "output_len",
                            vb_json_tokens(chat->output_tokens), "query_time_len", chat->seconds,
                            "memories", memories);
    json_object_set_new(row, "query_id", json_integer((json_int_t)task->number));
    if (answers->failures[number])
        json_object_set_new(row, "failure", json_string(answers->failures[number]));
    else
        json_object_set_new(row, measures[task->rule->match],
                            json_boolean(answers->success[number] == 1));
    return row;
}

static json_t *results_of(const struct vb_agent_answers *answers, const char *source,
                          const json_t *record)
{
    json_t *data = json_array(), *failed = json_array(), *scores = json_array();
    double right = 0;
    for (size_t i = 0; i < answers->tasks->tasks->len; i++) {
        if (strcmp(vb_agent_task_at(answers->tasks, i)->source, source) != 0)
            continue;
        json_array_append_new(answers->failures[i] ? failed : data, row_of(answers, i));
        if (!answers->failures[i]) {
            json_array_append_new(scores, json_boolean(answers->success[i] == 1));
            right += answers->success[i];
        }
    }
    const char *measure = measures[vb_agent_rule_of(source)->match];
    json_t *agent = json_copy(json_object_get(record, "setup"));
    json_object_set(agent, "agent_name", json_object_get(record, "label"));
    return json_pack("{so s{ss} s{so} s{so} so so}", "agent_config", agent, "dataset_config",
                     "sub_dataset", source, "averaged_metrics", measure,
                     vb_json_real(100 * right / (double)json_array_size(data)), "metrics", measure,
                     scores, "data", data, "failed", failed);
}

/* The record's id keeps apart the rows whose labels differ only in what a name cannot hold. */
static char *file_name(const json_t *record, const char *source, size_t number)
{
    char *name = g_strdup_printf("%.60s-%.60s-%.8s-%zu.json", source,
                                 json_string_value(json_object_get(record, "label")),
                                 json_string_value(json_object_get(record, "id")), number);
    return g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-.=", '_');
}

bool vb_agent_answers_save(const struct vb_agent_answers *answers, const char *folder,
                           json_t *record, struct vb_error *error)
{
    if (!vb_output_folder(folder, error))
        return false;
    json_t *names = json_object();
    json_object_set_new(record, "answers", names);
    for (size_t i = 0; i < answers->tasks->tasks->len; i++) {
        const char *source = vb_agent_task_at(answers->tasks, i)->source;
        if (json_object_get(names, source))
            continue;
        g_autofree char *name = file_name(record, source, json_object_size(names) + 1);
        g_autofree char *path = g_build_filename(folder, name, NULL);
        json_auto_t *results = results_of(answers, source, record);
        g_autofree char *text = json_dumps(results, JSON_INDENT(1) | JSON_REAL_PRECISION(10));
        if (!vb_output_save(path, text, strlen(text), error))
            return false;
        json_object_set_new(names, source, json_string(name));
    }
    return true;
}
