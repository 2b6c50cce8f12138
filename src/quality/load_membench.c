/* MemBench: type → scenario → trajectories, each a haystack with one question. Its steps are
 * numbered from 0, straight through any sessions. */
#include "quality/loaders.h"

static void append_field(GString *text, const struct vb_node *step, const char *key,
                         const char *before)
{
    const struct vb_node *value = vb_node_get(step, key);
    if (value)
        vb_node_append(g_string_append(g_string_append(text, text->len ? "\n" : ""), before),
                       value);
}

static void add_steps(struct vb_loader *loader, uint32_t haystack, const struct vb_node *steps,
                      unsigned *count)
{
    static const char *const fields[][2] = {{"message", ""},
                                            {"user", "user: "},
                                            {"user_message", "user: "},
                                            {"agent", "assistant: "},
                                            {"assistant", "assistant: "},
                                            {"assistant_message", "assistant: "}};
    VB_EACH_NODE (step, steps) {
        if (vb_node_is(step, VB_A_LIST)) {
            add_steps(loader, haystack, step, count);
            continue;
        }
        GString *text = g_string_truncate(loader->text, 0);
        if (vb_node_is(step, VB_A_TEXT))
            vb_node_append(text, step);
        for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
            append_field(text, step, fields[i][0], fields[i][1]);
        if (!text->len)
            vb_document_fail(loader->document, step->start,
                             "a step must be text, or have 'message' or 'user'");
        append_field(text, step, "place", "place: ");
        append_field(text, step, "time", "time: ");
        struct vb_passage passage = {.haystack = haystack,
                                     .id = vb_loader_format(loader, "%u", (*count)++),
                                     .text = vb_loader_keep(loader, text->str)};
        g_array_append_val(loader->benchmark->passages, passage);
    }
}

static void add_trajectory(struct vb_loader *loader, const char *type, const char *id,
                           const struct vb_node *trajectory)
{
    struct vb_document *document = loader->document;
    const struct vb_node *qa = vb_node_need(document, trajectory, "QA", VB_AN_OBJECT);
    const struct vb_node *choices = vb_node_need(document, qa, "choices", VB_AN_OBJECT);
    const struct vb_node *targets = vb_node_need(document, qa, "target_step_id", VB_A_LIST);
    struct vb_question question = {.haystack = vb_loader_add_haystack(loader, id),
                                   .id = id,
                                   .type = type,
                                   .text = vb_loader_need(loader, qa, "question"),
                                   .answer = vb_loader_need(loader, qa, "ground_truth"),
                                   .date = vb_loader_optional(loader, qa, "time"),
                                   .place = trajectory->start,
                                   .rule = VB_RULE_CHOICE,
                                   .scores_evidence = true};
    VB_EACH_NODE (label, choices) {
        vb_loader_add_word(loader, &question.choices, vb_loader_keep_node(loader, label));
        vb_loader_add_word(loader, &question.choices, vb_loader_keep_node(loader, label + 1));
    }
    /* With sessions, a target is a step and its session's number. */
    VB_EACH_NODE (target, targets) {
        const struct vb_node *step = target->span > 1 ? target + 1 : target;
        if (vb_node_expect(document, step, VB_A_NUMBER, "a step in 'target_step_id'"))
            vb_loader_add_word(loader, &question.evidence, vb_loader_keep_node(loader, step));
    }
    unsigned count = 0;
    add_steps(loader, question.haystack,
              vb_node_need(document, trajectory, "message_list", VB_A_LIST), &count);
    g_array_append_val(loader->benchmark->questions, question);
}

/* A file for one type leaves that level out. */
static void add_level(struct vb_loader *loader, const struct vb_node *level, const char *type)
{
    VB_EACH_NODE (key, level) {
        const char *name = vb_loader_keep_node(loader, key);
        if (!type && vb_node_is(key + 1, VB_AN_OBJECT)) {
            add_level(loader, key + 1, name);
            continue;
        }
        const struct vb_node *list =
            vb_node_expect(loader->document, key + 1, VB_A_LIST, "a MemBench scenario");
        unsigned position = 0;
        VB_EACH_NODE (trajectory, list)
            add_trajectory(loader, type ? type : name,
                           vb_loader_format(loader, "%s%s%s/%u", type ? type : "", type ? "/" : "",
                                            name, position++),
                           trajectory);
    }
}

void vb_load_membench(struct vb_loader *loader, const struct vb_node *types)
{
    add_level(loader, types, NULL);
}
