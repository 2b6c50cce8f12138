/* LongMemEval-V2: the document maps each question to its trajectories, and the folder above it
 * holds those and the questions. Each state of a trajectory is one memory, without its screenshot.
 * No evidence is marked. */
#include "measure/cache.h"
#include "quality/loaders.h"

enum {
    KEY_CHARACTERS = 2000 /* a page's whole tree is beyond most embedders */
};

static void append_line(GString *text, const char *name, const struct vb_node *value)
{
    if (!value)
        return;
    vb_node_append(g_string_append(text, name), value);
    g_string_append_c(text, '\n');
}

static void add_states(struct vb_loader *loader, const struct vb_node *trajectory, GHashTable *all)
{
    const char *id = vb_loader_need(loader, trajectory, "id");
    const struct vb_node *states = vb_node_need(loader->document, trajectory, "states", VB_A_LIST);
    const struct vb_node *goal = vb_node_get(trajectory, "goal");
    GArray *passages = g_array_new(FALSE, FALSE, sizeof(struct vb_passage));
    VB_EACH_NODE (state, states) {
        GString *text = g_string_truncate(loader->text, 0);
        append_line(text, "goal: ", goal);
        append_line(text, "url: ", vb_node_need(loader->document, state, "url", VB_A_TEXT));
        append_line(text, "thought: ", vb_node_get(state, "thought"));
        append_line(text, "action: ", vb_node_get(state, "action"));
        append_line(text, "page: ", vb_node_get(state, "accessibility_tree"));
        struct vb_passage passage = {.id = vb_loader_format(loader, "%s:%u", id, passages->len),
                                     .shown = vb_loader_keep(loader, text->str)};
        if (g_utf8_strlen(text->str, -1) > KEY_CHARACTERS)
            *g_utf8_offset_to_pointer(text->str, KEY_CHARACTERS) = '\0';
        passage.text = vb_loader_keep(loader, text->str);
        g_array_append_val(passages, passage);
    }
    g_hash_table_insert(all, (void *)id, passages);
}

/* `all` gets an array of one, to be placed in a haystack later. */
static void add_question(struct vb_loader *loader, const struct vb_node *item, GHashTable *all)
{
    const char *type = vb_loader_optional(loader, item, "question_type");
    struct vb_question question = {.id = vb_loader_need(loader, item, "id"),
                                   .type = type ? type : vb_loader_need(loader, item, "domain"),
                                   .text = vb_loader_need(loader, item, "question"),
                                   .answer =
                                       vb_loader_keep_node(loader, vb_node_get(item, "answer"))};
    if (vb_node_get(item, "image"))
        vb_loader_count(loader, "questions_asked_without_their_image");
    g_hash_table_insert(all, (void *)question.id,
                        g_array_append_val(g_array_new(FALSE, FALSE, sizeof question), question));
}

/* Returns arrays by id. */
static GHashTable *read_beside(struct vb_loader *loader, const char *name,
                               void (*add)(struct vb_loader *, const struct vb_node *,
                                           GHashTable *))
{
    GHashTable *all = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autofree char *folder = g_path_get_dirname(loader->document->path);
    g_autofree char *path = g_build_filename(folder, "..", name, NULL);
    VB_AUTO_DOCUMENT document = {0};
    struct vb_loader beside = *loader;
    beside.document = &document;
    if (loader->document->failed || !vb_document_open(&document, path, loader->document->error)) {
        loader->document->failed = true;
        return all;
    }
    g_autofree char *own =
        vb_hash_bytes(document.text.start, document.text.end - document.text.start);
    g_autofree char *earlier = loader->benchmark->hash;
    json_auto_t *both = json_pack("[ss]", earlier, own);
    loader->benchmark->hash = vb_hash_json(both);
    for (const struct vb_node *item = NULL; (item = vb_document_next(&document));)
        add(&beside, item, all);
    loader->document->failed = document.failed;
    return all;
}

static const GArray *look_up(struct vb_loader *loader, GHashTable *all, const struct vb_node *id,
                             const char *file)
{
    const char *name = vb_loader_keep_node(loader, id);
    const GArray *found = g_hash_table_lookup(all, name);
    if (!found)
        vb_document_fail(loader->document, id->start, "%s has no id '%.200s'", file, name);
    return found;
}

/* Questions with the same list share one haystack. */
static uint32_t haystack_of(struct vb_loader *loader, const struct vb_node *list,
                            GHashTable *trajectories)
{
    const char *name = vb_loader_keep_node(loader, list);
    void *known = NULL;
    if (g_hash_table_lookup_extended(loader->known, name, NULL, &known))
        return GPOINTER_TO_UINT(known);
    uint32_t haystack = vb_loader_add_haystack(loader, name);
    g_hash_table_insert(loader->known, (void *)name, GUINT_TO_POINTER(haystack));
    VB_EACH_NODE (id, list) {
        const GArray *states = look_up(loader, trajectories, id, "trajectories.jsonl");
        for (size_t i = 0; states && i < states->len; i++) {
            struct vb_passage passage = g_array_index(states, struct vb_passage, i);
            passage.haystack = haystack;
            g_array_append_val(loader->benchmark->passages, passage);
        }
    }
    return haystack;
}

void vb_load_longmemeval_v2(struct vb_loader *loader, const struct vb_node *haystacks)
{
    g_autoptr(GHashTable) questions = read_beside(loader, "questions.jsonl", add_question);
    g_autoptr(GHashTable) trajectories = read_beside(loader, "trajectories.jsonl", add_states);
    VB_EACH_NODE (id, haystacks) {
        const GArray *found = look_up(loader, questions, id, "questions.jsonl");
        if (!found || !vb_node_expect(loader->document, id + 1, VB_A_LIST, "a haystack"))
            return;
        struct vb_question question = g_array_index(found, struct vb_question, 0);
        question.haystack = haystack_of(loader, id + 1, trajectories);
        question.place = id->start;
        g_array_append_val(loader->benchmark->questions, question);
    }
}
