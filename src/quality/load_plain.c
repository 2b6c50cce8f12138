/* The user's own data: one object for each memory and each question. docs/memory.md has the keys.
 */
#include <string.h>

#include "quality/loaders.h"

/* A name matches however its accents were composed. "" for NULL. */
static const char *keep_name(struct vb_loader *loader, const struct vb_node *node)
{
    g_autofree char *name =
        g_utf8_normalize(vb_node_text(loader->document, node), -1, G_NORMALIZE_NFC);
    return vb_loader_keep(loader, name);
}

static uint32_t haystack_of(struct vb_loader *loader, const struct vb_node *line)
{
    const char *name =
        keep_name(loader, vb_node_optional(loader->document, line, "haystack", VB_A_NAME));
    void *number = NULL;
    if (!g_hash_table_lookup_extended(loader->known, name, NULL, &number)) {
        number = GUINT_TO_POINTER(vb_loader_add_haystack(loader, name));
        g_hash_table_insert(loader->known, (void *)name, number);
    }
    return GPOINTER_TO_UINT(number);
}

static const char *need_words(struct vb_loader *loader, const struct vb_node *line, const char *key)
{
    const char *text = vb_loader_need(loader, line, key);
    if (!text[strspn(text, " \t\r\n")])
        vb_document_fail(loader->document, line->start, "'%s' is blank", key);
    return text;
}

static void add_memory(struct vb_loader *loader, const struct vb_node *line)
{
    struct vb_passage passage = {
        .haystack = haystack_of(loader, line),
        .id = keep_name(loader, vb_node_need(loader->document, line, "id", VB_A_NAME)),
        .text = need_words(loader, line, "text"),
        .date = vb_loader_optional(loader, line, "date"),
        .session = vb_loader_optional(loader, line, "session")};
    g_array_append_val(loader->benchmark->passages, passage);
}

static void add_question(struct vb_loader *loader, const struct vb_node *line)
{
    struct vb_document *document = loader->document;
    GArray *questions = loader->benchmark->questions;
    const char *id = vb_loader_optional(loader, line, "id");
    const char *type = vb_loader_optional(loader, line, "type");
    bool unanswerable = vb_node_is(vb_node_optional(document, line, "unanswerable", "tf"), "t");
    struct vb_question question = {.haystack = haystack_of(loader, line),
                                   .id = id ? id
                                            : vb_loader_format(loader, "q%u", questions->len + 1),
                                   .type = type ? type : vb_loader_keep(loader, "untyped"),
                                   .text = need_words(loader, line, "question"),
                                   .answer = vb_loader_optional(loader, line, "answer"),
                                   .date = vb_loader_optional(loader, line, "date"),
                                   .place = line->start,
                                   .rule = unanswerable ? VB_RULE_JUDGED_ONLY : VB_RULE_WORDS,
                                   .unanswerable = unanswerable,
                                   .scores_evidence = !unanswerable};
    const struct vb_node *evidence =
        vb_node_optional(document, line, "evidence", VB_A_LIST VB_A_NAME);
    if (vb_node_is(evidence, VB_A_NAME))
        vb_loader_add_word(loader, &question.evidence, keep_name(loader, evidence));
    VB_EACH_NODE (item, evidence)
        if (vb_node_expect(document, item, VB_A_NAME, "an id in 'evidence'"))
            vb_loader_add_word(loader, &question.evidence, keep_name(loader, item));
    g_array_append_val(questions, question);
}

/* Other keys are the user's own, but one that is a known key mistyped would change the scores. */
static void check_keys(struct vb_loader *loader, const struct vb_node *line)
{
    static const char *const keys[] = {"text",    "question", "answer",       "evidence",
                                       "session", "haystack", "unanswerable", "type"};
    VB_EACH_NODE (key, line) {
        const char *given = vb_node_text(loader->document, key);
        for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
            size_t length = strlen(keys[i]);
            if (g_ascii_strncasecmp(given, keys[i], length) == 0 && strcmp(given, keys[i]) != 0 &&
                (!given[length] || strcmp(given + length, "s") == 0) && !vb_node_get(line, keys[i]))
                vb_document_fail(loader->document, key->start, "write '%s' as '%s'", given,
                                 keys[i]);
        }
    }
}

void vb_load_plain(struct vb_loader *loader, const struct vb_node *line)
{
    check_keys(loader, line);
    if (vb_node_get(line, "question"))
        add_question(loader, line);
    else if (vb_node_get(line, "text"))
        add_memory(loader, line);
    else
        vb_document_fail(loader->document, line->start,
                         "expected a memory, with 'id' and 'text', or a 'question'; or a file of "
                         "LoCoMo, LongMemEval or MemBench");
}
