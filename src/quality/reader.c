#include "quality/reader.h"

#include <math.h>
#include <string.h>

#include "base/ascending.h"
#include "quality/answers.h"
#include "quality/judge.h"
#include "results/record.h"

enum {
    QUESTIONS_A_CALL = 2048 /* bounds the memory that prompts take */
};

struct memory {
    int64_t order;
    const char *date;
    char *line;
};

static int by_order(const void *a, const void *b)
{
    const struct memory *left = a, *right = b;
    int by_date = g_strcmp0(left->date, right->date);
    return by_date ? by_date : VB_COMPARE(left->order, right->order);
}

/* Only LongMemEval's dates sort as text, and only its haystacks may be out of order. */
static struct memory recall(const struct vb_trial *trial, const struct vb_question *question,
                            int64_t hit)
{
    const struct vb_passage *passage = vb_passage_of_hit(trial->benchmark, question, hit);
    if (!passage) {
        uint64_t position = hit - vb_haystack_of(trial->benchmark, question)->members;
        char *text = vb_filler_text(trial->filler, position);
        return (struct memory){INT64_MIN + hit, NULL, text ? text : g_strdup("")};
    }
    const char *text = passage->shown ? passage->shown : passage->text;
    return (struct memory){
        hit, trial->benchmark->format == VB_FORMAT_LONGMEMEVAL ? passage->date : NULL,
        passage->date ? g_strdup_printf("[%s] %s", passage->date, text) : g_strdup(text)};
}

/* The best hits that fit, oldest first. So engines that find the same memories ask the same, and
 * get the same reply from the cache. */
static void append_context(GString *prompt, const struct vb_trial *trial, size_t number,
                           uint64_t room)
{
    const int64_t *hits = vb_trial_hits(trial, number);
    g_autofree struct memory *memories = g_new(struct memory, trial->k);
    size_t count = 0;
    for (; count < trial->k && hits[count] >= 0 && room; count++) {
        memories[count] = recall(trial, vb_question_at(trial->benchmark, number), hits[count]);
        uint64_t length = g_utf8_strlen(memories[count].line, -1);
        if (length > room)
            *g_utf8_offset_to_pointer(memories[count].line, (glong)room) = '\0';
        room -= MIN(room, length);
    }
    qsort(memories, count, sizeof *memories, by_order);
    for (size_t i = 0; i < count; i++) {
        g_string_append_c(g_string_append(prompt, memories[i].line), '\n');
        g_free(memories[i].line);
    }
}

static char *reader_prompt(const struct vb_trial *trial, const struct vb_reading *reading,
                           size_t number)
{
    const struct vb_question *question = vb_question_at(trial->benchmark, number);
    GString *prompt = g_string_new("These memories may help with the question below.\n\n");
    append_context(prompt, trial, number, reading->context_characters);
    g_string_append(prompt,
                    question->choices.count
                        ? "\nReply with the letter of the right choice alone."
                        : "\nAnswer with a short phrase, in the memories' own words where "
                          "you can. If they do not hold the answer, say \"Not mentioned\".");
    if (question->hint)
        g_string_append_printf(prompt, " %s", question->hint);
    if (question->date)
        g_string_append_printf(prompt, "\nCurrent date: %s", question->date);
    g_string_append_printf(prompt, "\nQuestion: %s\n", question->text);
    for (size_t i = 0; i < question->choices.count; i += 2)
        g_string_append_printf(prompt, "(%s) %s\n",
                               vb_word_at(trial->benchmark, question->choices, i),
                               vb_word_at(trial->benchmark, question->choices, i + 1));
    return g_string_free(g_string_append(prompt, "Answer:"), FALSE);
}

/* "b", "(b)", "B. Paris" or the choice's text, but not "a dog". Returns the label's place among
 * the question's choices, or their count. */
static size_t find_choice(const struct vb_benchmark *benchmark, const struct vb_question *question,
                          const char *reply)
{
    const char *start = reply + strspn(reply, "(*[\"' ");
    size_t length = strcspn(start, ")*]\"'.:,\n"), i = 0;
    for (; i < question->choices.count; i += 2) {
        const char *label = vb_word_at(benchmark, question->choices, i);
        if (strlen(label) == length && g_ascii_strncasecmp(start, label, length) == 0)
            return i;
    }
    for (i = 0; i < question->choices.count; i += 2)
        if (vb_answer_equals(reply, vb_word_at(benchmark, question->choices, i + 1)))
            break;
    return i;
}

static double f1_of(const struct vb_question *question, const char *reply)
{
    if (question->rule == VB_RULE_TRAP)
        return vb_answer_abstains(reply);
    if (!question->answer || question->rule == VB_RULE_CHOICE ||
        question->rule == VB_RULE_JUDGED_ONLY)
        return NAN;
    if (question->rule == VB_RULE_LIST)
        return vb_answer_list_f1(reply, question->answer, VB_WORDS_LOCOMO);
    g_autofree char *reference =
        g_strndup(question->answer,
                  strcspn(question->answer, question->rule == VB_RULE_FIRST_PART ? ";" : ""));
    return vb_answer_f1(reply, reference, VB_WORDS_LOCOMO);
}

/* A choice is kept as the scorer reads it: LoCoMo's as its text, and MemBench's as its label. */
static void take_reply(struct vb_trial *trial, size_t number, const struct vb_chat *chat)
{
    const struct vb_question *question = vb_question_at(trial->benchmark, number);
    if (chat->outcome != VB_CHAT_ANSWERED)
        return;
    const char *reply = g_strstrip(chat->reply);
    size_t choice = find_choice(trial->benchmark, question, reply);
    if (choice < question->choices.count)
        reply = vb_word_at(trial->benchmark, question->choices,
                           choice + (question->rule == VB_RULE_TRAP));
    trial->replies[number] = g_strdup(reply);
    trial->scores[VB_SCORE_F1][number] = f1_of(question, reply);
    if (question->rule == VB_RULE_CHOICE)
        trial->scores[VB_SCORE_CHOICE][number] = strcmp(reply, question->answer) == 0;
    else
        trial->scores[question->unanswerable ? VB_SCORE_ABSTENTION : VB_SCORE_FALSE_ABSTENTION]
                     [number] = vb_answer_abstains(reply);
}

static char *judge_prompt(const struct vb_trial *trial, size_t number)
{
    const struct vb_question *question = vb_question_at(trial->benchmark, number);
    if (!trial->replies[number] || question->rule == VB_RULE_CHOICE ||
        !(question->answer || question->unanswerable))
        return NULL;
    return vb_judge_prompt(&(struct vb_judged_reply){question->type, question->text,
                                                     question->answer, trial->replies[number],
                                                     question->unanswerable});
}

struct usage {
    json_int_t asked, failed, cut_off;
    int64_t input_tokens, output_tokens; /* negative if unknown */
    json_t *first_failure;
};

static void count_chat(struct usage *usage, const struct vb_chat *chat, bool is_usable)
{
    usage->asked++;
    usage->cut_off += chat->outcome == VB_CHAT_CUT_OFF;
    usage->failed += !is_usable;
    if (!is_usable && !usage->first_failure)
        usage->first_failure = vb_json_text(vb_why_unscored(chat));
    usage->input_tokens = vb_add_tokens(usage->input_tokens, chat->input_tokens);
    usage->output_tokens = vb_add_tokens(usage->output_tokens, chat->output_tokens);
}

static json_t *describe_usage(const struct usage *usage, const struct vb_model *model)
{
    return json_pack("{sI sI sI so? so so so}", "asked", usage->asked, "failed", usage->failed,
                     "cut_off", usage->cut_off, "first_failure", usage->first_failure,
                     "input_tokens", vb_json_tokens(usage->input_tokens), "output_tokens",
                     vb_json_tokens(usage->output_tokens), "cost",
                     vb_json_real(vb_model_cost(model, usage->input_tokens, usage->output_tokens)));
}

static bool ask_all(struct vb_trial *trial, const struct vb_reading *reading, bool judging,
                    const struct vb_progress *progress, struct vb_error *error)
{
    struct vb_model *model = judging ? reading->judge : reading->reader;
    g_autofree struct vb_chat *chats = g_new0(struct vb_chat, QUESTIONS_A_CALL);
    g_autofree size_t *numbers = g_new0(size_t, QUESTIONS_A_CALL);
    struct usage usage = {0};
    bool ok = true;
    for (size_t next = 0; ok && next < trial->benchmark->questions->len;) {
        g_autoptr(GPtrArray) prompts = g_ptr_array_new_with_free_func(g_free);
        for (; next < trial->benchmark->questions->len && prompts->len < QUESTIONS_A_CALL; next++) {
            char *prompt =
                judging ? judge_prompt(trial, next) : reader_prompt(trial, reading, next);
            if (!prompt)
                continue;
            numbers[prompts->len] = next;
            chats[prompts->len] = (struct vb_chat){
                .user = prompt, .max_tokens = judging ? VB_JUDGE_TOKENS : reading->answer_tokens};
            g_ptr_array_add(prompts, prompt);
        }
        ok = !prompts->len || vb_model_chat(model, chats, prompts->len, progress, error);
        for (size_t i = 0; ok && i < prompts->len; i++) {
            double *verdict = &trial->scores[VB_SCORE_JUDGED][numbers[i]];
            if (judging)
                *verdict = vb_judge_verdict(&chats[i]);
            else
                take_reply(trial, numbers[i], &chats[i]);
            count_chat(&usage, &chats[i],
                       judging ? !isnan(*verdict) : trial->replies[numbers[i]] != NULL);
            g_free(chats[i].reply);
        }
    }
    json_object_set_new(trial->answering, judging ? "judge" : "reader",
                        describe_usage(&usage, model));
    return ok;
}

bool vb_trial_answer(struct vb_trial *trial, const struct vb_reading *reading,
                     const struct vb_progress *progress, struct vb_error *error)
{
    trial->replies = g_new0(char *, trial->benchmark->questions->len);
    trial->answering = json_pack("{sn sn}", "reader", "judge");
    return ask_all(trial, reading, false, progress, error) &&
           (!reading->judge || ask_all(trial, reading, true, progress, error));
}
