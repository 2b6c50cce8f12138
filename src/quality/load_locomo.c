/* LoCoMo: each sample is a conversation, and the questions about it. */
#include <string.h>

#include "quality/loaders.h"

struct session {
    uint64_t number;
    const struct vb_node *turns;
    const char *date;
};

static int by_number(const void *a, const void *b)
{
    const struct session *left = a, *right = b;
    return (left->number > right->number) - (left->number < right->number);
}

/* A session and its date are separate entries, which sorting brings together. */
static GArray *list_sessions(struct vb_loader *loader, const struct vb_node *conversation)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct session));
    VB_EACH_NODE (key, conversation) {
        const char *name = vb_node_text(loader->document, key);
        char *rest = NULL;
        if (!g_str_has_prefix(name, "session_") || !g_ascii_isdigit(name[strlen("session_")]))
            continue;
        struct session entry = {.number = g_ascii_strtoull(name + strlen("session_"), &rest, 10)};
        if (!*rest)
            entry.turns = vb_node_expect(loader->document, key + 1, VB_A_LIST, "a session");
        else if (strcmp(rest, "_date_time") == 0)
            entry.date = vb_loader_keep_node(loader, key + 1);
        if (entry.turns || entry.date)
            g_array_append_val(entries, entry);
    }
    g_array_sort(entries, by_number);
    return entries;
}

/* For what is neither compared nor shared between haystacks, and so is not worth interning. */
static const char *copy(struct vb_loader *loader, const char *text, size_t length)
{
    return g_string_chunk_insert_len(loader->benchmark->strings, text, (gssize)length);
}

/* The key is worded as in the benchmark's own retrieval. */
static void add_turn(struct vb_loader *loader, uint32_t haystack, const struct vb_node *turn,
                     const char *date)
{
    struct vb_document *document = loader->document;
    const struct vb_node *caption = vb_node_optional(document, turn, "blip_caption", VB_A_TEXT);
    GString *text = g_string_truncate(loader->text, 0);
    vb_node_append(text, vb_node_need(document, turn, "speaker", VB_A_TEXT));
    vb_node_append(g_string_append(text, " said, \""),
                   vb_node_need(document, turn, "text", VB_A_TEXT));
    vb_node_append(g_string_append(text, caption ? "\" and shared " : "\""), caption);
    struct vb_passage passage = {.haystack = haystack,
                                 .id = vb_loader_need(loader, turn, "dia_id"),
                                 .text = copy(loader, text->str, text->len),
                                 .date = date};
    g_array_append_val(loader->benchmark->passages, passage);
}

static void add_turns(struct vb_loader *loader, uint32_t haystack,
                      const struct vb_node *conversation)
{
    g_autoptr(GArray) entries = list_sessions(loader, conversation);
    const struct session *all = (const struct session *)entries->data;
    for (size_t i = 0; i < entries->len; i++) {
        struct session session = all[i];
        for (; i + 1 < entries->len && all[i + 1].number == session.number; i++) {
            session.turns = all[i + 1].turns ? all[i + 1].turns : session.turns;
            session.date = all[i + 1].date ? all[i + 1].date : session.date;
        }
        if (!session.turns)
            vb_loader_count(loader, "dates_without_a_session");
        VB_EACH_NODE (turn, session.turns)
            add_turn(loader, haystack, turn, session.date);
    }
}

/* "D:11:26" and "D30:05" are D11:26 and D30:5. NULL if the id is not of such a shape. */
static const char *mend_id(struct vb_loader *loader, const char *id)
{
    const char *at = id + (id[0] == 'D') + (id[0] == 'D' && id[1] == ':');
    char *rest = NULL;
    if (at == id || !g_ascii_isdigit(*at))
        return NULL;
    guint64 session = g_ascii_strtoull(at, &rest, 10);
    if (*rest != ':' || !g_ascii_isdigit(rest[1]))
        return NULL;
    guint64 turn = g_ascii_strtoull(rest + 1, &rest, 10);
    return *rest ? NULL
                 : vb_loader_format(loader, "D%" G_GUINT64_FORMAT ":%" G_GUINT64_FORMAT, session,
                                    turn);
}

static void add_evidence(struct vb_loader *loader, struct vb_question *question,
                         const struct vb_node *evidence)
{
    VB_EACH_NODE (item, evidence)
        if (vb_node_expect(loader->document, item, VB_A_TEXT, "an id in 'evidence'"))
            vb_loader_add_word(loader, &question->as_released, vb_loader_keep_node(loader, item));
    for (size_t i = 0; i < question->as_released.count; i++) {
        const char *released = vb_word_at(loader->benchmark, question->as_released, i);
        g_auto(GStrv) parts = g_strsplit_set(released, ";, ", -1);
        bool mended = false;
        for (char **part = parts; *part; part++) {
            const char *id = mend_id(loader, *part);
            mended |= id && id != released;
            if (**part)
                vb_loader_add_word(loader, &question->evidence,
                                   id ? id : vb_loader_keep(loader, *part));
        }
        if (mended)
            vb_loader_count(loader, "evidence_strings_mended");
    }
}

/* The benchmark tosses a coin for the order. Here the question decides, so that a rerun repeats. */
static void add_choices(struct vb_loader *loader, struct vb_question *question, const char *trap)
{
    const char *texts[] = {vb_loader_keep(loader, "Not mentioned in the conversation"), trap};
    size_t first = strlen(question->text) % 2;
    vb_loader_add_word(loader, &question->choices, vb_loader_keep(loader, "a"));
    vb_loader_add_word(loader, &question->choices, texts[first]);
    vb_loader_add_word(loader, &question->choices, vb_loader_keep(loader, "b"));
    vb_loader_add_word(loader, &question->choices, texts[!first]);
    question->answer = texts[0];
}

static void add_question(struct vb_loader *loader, uint32_t haystack, const char *id,
                         const struct vb_node *item)
{
    static const struct {
        const char *type;
        enum vb_answer_rule rule;
        const char *hint;
    } categories[] = {
        {"multi-hop", VB_RULE_LIST, NULL},
        {"temporal", VB_RULE_WORDS, "Use the memories' dates to give an approximate date."},
        {"open-domain", VB_RULE_FIRST_PART, NULL},
        {"single-hop", VB_RULE_WORDS, NULL},
        {"adversarial", VB_RULE_TRAP, NULL}};
    struct vb_document *document = loader->document;
    const struct vb_node *number = vb_node_need(document, item, "category", VB_A_NUMBER);
    size_t category = number && number->length == 1 ? (size_t)(*number->start - '1') : SIZE_MAX;
    if (category >= G_N_ELEMENTS(categories)) {
        vb_document_fail(document, item->start, "'category' must be 1 to 5");
        return;
    }
    struct vb_question question = {.haystack = haystack,
                                   .id = id,
                                   .type = vb_loader_keep(loader, categories[category].type),
                                   .text = vb_loader_need(loader, item, "question"),
                                   .hint = categories[category].hint,
                                   .source = copy(loader, item->start, item->length),
                                   .place = item->start,
                                   .rule = categories[category].rule,
                                   .unanswerable = categories[category].rule == VB_RULE_TRAP,
                                   .scores_evidence = true};
    if (question.unanswerable)
        add_choices(loader, &question, vb_loader_need(loader, item, "adversarial_answer"));
    else
        question.answer = vb_loader_need(loader, item, "answer");
    const struct vb_node *answer = vb_node_get(item, "answer");
    if (!vb_node_is(answer, VB_A_TEXT))
        vb_loader_count(loader, answer ? "numeric_answers" : "adversarial_without_answer");
    if (!answer) /* the official scorer reads it all the same */
        question.source = vb_loader_format(loader, "%.*s,\"answer\":\"%s\"}", (int)item->length - 1,
                                           question.source, question.answer);
    add_evidence(loader, &question, vb_node_need(document, item, "evidence", VB_A_LIST));
    g_array_append_val(loader->benchmark->questions, question);
}

void vb_load_locomo(struct vb_loader *loader, const struct vb_node *sample)
{
    const char *name = vb_loader_need(loader, sample, "sample_id");
    uint32_t haystack = vb_loader_add_haystack(loader, name), position = 0;
    add_turns(loader, haystack,
              vb_node_need(loader->document, sample, "conversation", VB_AN_OBJECT));
    const struct vb_node *questions = vb_node_need(loader->document, sample, "qa", VB_A_LIST);
    VB_EACH_NODE (item, questions)
        add_question(loader, haystack, vb_loader_format(loader, "%s/%u", name, position++), item);
}
