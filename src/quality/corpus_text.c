#include "quality/corpus_text.h"

#include <string.h>

#include "quality/benchmark.h"

struct walk {
    vb_passage_visitor *visit;
    void *context;
    enum vb_visit state;
};

static bool goes_on(struct walk *walk, const char *text)
{
    if (walk->state == VB_VISIT_ON && text[strspn(text, " \t\r\n")])
        walk->state = walk->visit(walk->context, text);
    return walk->state == VB_VISIT_ON;
}

static void walk_benchmark(struct walk *walk, const char *path, struct vb_error *error)
{
    VB_AUTO_BENCHMARK benchmark = {0};
    if (!vb_benchmark_load(&benchmark, &(struct vb_benchmark_spec){.path = path}, error))
        walk->state = VB_VISIT_FAILED;
    for (size_t i = 0; i < benchmark.row_texts->len; i++)
        if (!goes_on(walk, benchmark.row_texts->pdata[i]))
            break;
}

/* As in the benchmark's haystacks, only what the user said counts. */
static void walk_value(struct walk *walk, struct vb_document *document, const struct vb_node *value)
{
    const struct vb_node *turns = vb_node_get(value, "session");
    if (vb_node_is(turns, VB_A_LIST)) {
        VB_EACH_NODE (turn, turns)
            if (strcmp(vb_node_text(document, vb_node_get(turn, "role")), "user") == 0)
                goes_on(walk,
                        vb_node_text(document, vb_node_need(document, turn, "content", VB_A_TEXT)));
    } else if (vb_node_is(value, VB_A_TEXT)) {
        goes_on(walk, vb_node_text(document, value));
    } else {
        goes_on(walk, vb_node_text(document, vb_node_need(document, value, "text", VB_A_TEXT)));
    }
}

bool vb_is_json_name(const char *path)
{
    g_autofree char *name = g_ascii_strdown(path, -1);
    return g_str_has_suffix(name, ".json") || g_str_has_suffix(name, ".jsonl") ||
           g_str_has_suffix(name, ".ndjson");
}

static void walk_file(struct walk *walk, const char *path, struct vb_error *error)
{
    VB_AUTO_DOCUMENT document = {0};
    if (!vb_document_open(&document, path, error)) {
        document.failed = true;
    } else if (vb_is_json_name(path)) {
        const struct vb_node *value = vb_document_next(&document);
        if (vb_benchmark_format_of(value) != VB_FORMAT_PLAIN)
            walk_benchmark(walk, path, error);
        else
            for (; value && walk->state == VB_VISIT_ON; value = vb_document_next(&document))
                walk_value(walk, &document, value);
    } else {
        for (const char *line = NULL; (line = vb_document_next_line(&document));)
            if (!goes_on(walk, line))
                break;
    }
    if (document.failed)
        walk->state = VB_VISIT_FAILED;
}

enum vb_visit vb_visit_passages(const struct vb_text_list *files, vb_passage_visitor *visit,
                                void *context, struct vb_error *error)
{
    struct walk walk = {visit, context, VB_VISIT_ON};
    for (size_t i = 0; i < files->count && walk.state == VB_VISIT_ON; i++)
        walk_file(&walk, files->items[i], error);
    return walk.state;
}
