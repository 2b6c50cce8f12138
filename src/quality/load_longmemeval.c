/* LongMemEval: each item is a question with a haystack of its own. Only what the user said is
 * searched, and an id that holds "answer" marks the evidence. */
#include <string.h>

#include "quality/loaders.h"

static bool is_users(struct vb_loader *loader, const struct vb_node *turn)
{
    const struct vb_node *role = vb_node_need(loader->document, turn, "role", VB_A_TEXT);
    return strcmp(vb_node_text(loader->document, role), "user") == 0;
}

/* A role such as "User" is passed over, as the benchmark's own code does, but not in silence. */
static bool is_searched(struct vb_loader *loader, const struct vb_node *turn)
{
    if (is_users(loader, turn))
        return true;
    if (strcmp(vb_node_text(loader->document, vb_node_get(turn, "role")), "assistant") != 0)
        vb_loader_count(loader, "turns_of_neither_user_nor_assistant");
    return false;
}

static void append_turn(struct vb_loader *loader, GString *out, const struct vb_node *turn)
{
    vb_node_append(g_string_append(out, out->len ? "\n" : ""), vb_node_get(turn, "role"));
    vb_node_append(g_string_append(out, ": "),
                   vb_node_need(loader->document, turn, "content", VB_A_TEXT));
}

/* `turn` is the number that follows the session's in the id, or 0 for a whole session. */
static void add_passage(struct vb_loader *loader, struct vb_question *question,
                        struct vb_passage passage, const char *session, unsigned turn,
                        bool has_answer)
{
    g_autoptr(GString) id = g_string_new(session);
    if (!has_answer)
        g_string_replace(id, "answer", "noans", 0);
    if (turn) {
        passage.session = vb_loader_keep(loader, id->str);
        g_string_append_printf(id, "_%u", turn);
    }
    passage.haystack = question->haystack;
    passage.id = vb_loader_keep(loader, id->str);
    if (!passage.text[strspn(passage.text, " \t\r\n")])
        vb_loader_count(loader, "blank_memories");
    if (strstr(passage.id, "answer"))
        vb_loader_add_word(loader, &question->evidence, passage.id);
    g_array_append_val(loader->benchmark->passages, passage);
}

/* The reader sees a turn with its reply. */
static void add_turns(struct vb_loader *loader, struct vb_question *question,
                      const struct vb_node *turns, const char *session, const char *date)
{
    unsigned number = 0;
    VB_EACH_NODE (turn, turns) {
        number++;
        if (!is_searched(loader, turn))
            continue;
        const struct vb_node *reply = vb_node_after(turns, turn);
        append_turn(loader, g_string_truncate(loader->text, 0), turn);
        if (reply && !is_users(loader, reply))
            append_turn(loader, loader->text, reply);
        struct vb_passage passage = {.text = vb_loader_need(loader, turn, "content"),
                                     .shown = vb_loader_keep(loader, loader->text->str),
                                     .date = date};
        add_passage(loader, question, passage, session, number,
                    vb_node_is(vb_node_get(turn, "has_answer"), "t"));
    }
}

static void add_session(struct vb_loader *loader, struct vb_question *question,
                        const struct vb_node *turns, const char *session, const char *date)
{
    g_autoptr(GString) key = g_string_new(NULL);
    GString *shown = g_string_truncate(loader->text, 0);
    bool has_answer = false, is_first = true;
    VB_EACH_NODE (turn, turns) {
        append_turn(loader, shown, turn);
        if (!is_searched(loader, turn))
            continue;
        vb_node_append(g_string_append(key, is_first ? "" : " "), vb_node_get(turn, "content"));
        has_answer |= vb_node_is(vb_node_get(turn, "has_answer"), "t");
        is_first = false;
    }
    struct vb_passage passage = {.text = vb_loader_keep(loader, key->str),
                                 .shown = vb_loader_keep(loader, shown->str),
                                 .date = date};
    add_passage(loader, question, passage, session, 0, has_answer);
}

static void add_haystack(struct vb_loader *loader, struct vb_question *question,
                         const struct vb_node *item)
{
    struct vb_document *document = loader->document;
    const struct vb_node *ids = vb_node_need(document, item, "haystack_session_ids", VB_A_LIST);
    const struct vb_node *dates = vb_node_need(document, item, "haystack_dates", VB_A_LIST);
    const struct vb_node *sessions = vb_node_need(document, item, "haystack_sessions", VB_A_LIST);
    const struct vb_node *id = vb_node_after(ids, NULL), *date = vb_node_after(dates, NULL);
    const struct vb_node *turns = vb_node_after(sessions, NULL);
    for (; id && date && turns; turns = vb_node_after(sessions, turns)) {
        (loader->benchmark->whole_sessions ? add_session : add_turns)(
            loader, question, vb_node_expect(document, turns, VB_A_LIST, "a session"),
            vb_loader_keep_node(loader, id), vb_loader_keep_node(loader, date));
        id = vb_node_after(ids, id);
        date = vb_node_after(dates, date);
    }
    if (id || date || turns)
        vb_document_fail(document, item->start,
                         "haystack_session_ids, haystack_dates and haystack_sessions differ in "
                         "length");
}

void vb_load_longmemeval(struct vb_loader *loader, const struct vb_node *item)
{
    const char *id = vb_loader_need(loader, item, "question_id");
    struct vb_question question = {.haystack = vb_loader_add_haystack(loader, id),
                                   .id = id,
                                   .type = vb_loader_need(loader, item, "question_type"),
                                   .text = vb_loader_need(loader, item, "question"),
                                   .answer = vb_loader_need(loader, item, "answer"),
                                   .date = vb_loader_optional(loader, item, "question_date"),
                                   .place = item->start,
                                   .unanswerable = strstr(id, "_abs") != NULL};
    question.scores_evidence = !question.unanswerable;
    if (vb_node_is(vb_node_get(item, "answer"), VB_A_NUMBER))
        vb_loader_count(loader, "numeric_answers");
    if (strcmp(question.type, "single-session-preference") == 0)
        question.hint = "Here a few sentences are wanted, which suit what is known of the user.";
    question.rule = question.unanswerable || question.hint ? VB_RULE_JUDGED_ONLY : VB_RULE_WORDS;
    add_haystack(loader, &question, item);
    g_array_append_val(loader->benchmark->questions, question);
}
