#include <math.h>

#include "report/boards.h"
#include "results/record.h"

static void spell_verdict(GString *out, const json_t *guardrail)
{
    const json_t *passed = json_object_get(guardrail, "passed");
    if (json_is_boolean(passed))
        g_string_append_printf(out, "%s %g", json_is_true(passed) ? "within" : "FELL beyond",
                               vb_json_number(guardrail, "margin"));
    else
        g_string_append(out, "no score to guard");
}

static void spell_failures(GString *out, const json_t *answering)
{
    static const char *const roles[] = {"reader", "judge"};
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        double failed = vb_json_number(json_object_get(answering, roles[i]), "failed");
        if (failed > 0)
            g_string_append_printf(out, "%s%s %.0f", out->len ? ", " : "", roles[i], failed);
    }
}

/* clang-format off */
#define NAMES {"Engine", "label", .spell = vb_spell_text}, {"Filler", "filler.rows", .unit = VB_UNIT_COUNT}
#define RANKING(at) \
    {"recall_all", at ".recall_all", .unit = VB_UNIT_SCORE}, {"recall_any", at ".recall_any", .unit = VB_UNIT_SCORE}, \
    {"Recall", at ".recall", .unit = VB_UNIT_SCORE}, {"NDCG", at ".ndcg", .unit = VB_UNIT_SCORE}
#define ANSWERS(at) \
    {"F1", at ".f1", .unit = VB_UNIT_SCORE}, {"Right choice", at ".choice_accuracy", .unit = VB_UNIT_SCORE}, \
    {"Model-judged", at ".judged_accuracy", .unit = VB_UNIT_SCORE}, \
    {"Abstention", at ".abstention", .unit = VB_UNIT_SCORE}, \
    {"False abstention", at ".false_abstention", .unit = VB_UNIT_SCORE}
#define DIFFERENCE(title, name) {title, "guardrail.differences." name, .spell = vb_spell_difference}

static const struct vb_score_column retrieval[] = {
    NAMES, RANKING("summary"), {"Official", "summary.official_recall", .unit = VB_UNIT_SCORE},
    {"p50", "summary.latency_us.p50", .unit = VB_UNIT_MICROS},
    {"p95", "summary.latency_us.p95", .unit = VB_UNIT_MICROS},
    {"Builds", "build.seconds", .unit = VB_UNIT_SECONDS},
    {"Peak RSS", "memory.peak_rss_bytes", .unit = VB_UNIT_BYTES},
    {"Isolation", "isolation", .spell = vb_spell_text},
    {"Failure", "reason", .spell = vb_spell_text}, {0}};

static const struct vb_score_column answers[] = {
    NAMES, ANSWERS("summary"), {"Failed replies", "answering", .spell = spell_failures},
    {"Reader's tokens", "answering.reader.input_tokens", .unit = VB_UNIT_COUNT},
    {"Reader's cost", "answering.reader.cost", .unit = VB_UNIT_PLAIN}, {0}};

static const struct vb_score_column guardrail[] = {
    NAMES, {"Guardrail", "guardrail", .spell = spell_verdict},
    DIFFERENCE("recall_all", "recall_all"), DIFFERENCE("F1", "f1"),
    DIFFERENCE("Right choice", "choice_accuracy"), DIFFERENCE("Model-judged", "judged_accuracy"),
    {"Same hits", "guardrail.overlap", .unit = VB_UNIT_RECALL},
    {"Evidence changed", "guardrail.evidence_changed", .unit = VB_UNIT_COUNT},
    {"Answers changed", "guardrail.answers_changed", .unit = VB_UNIT_COUNT}, {0}};

static const struct vb_score_column types[] = {
    NAMES, {"Type", "key", .spell = vb_spell_text}, {"Questions", "item.questions", .unit = VB_UNIT_COUNT},
    RANKING("item"), ANSWERS("item"), {0}};

static const struct vb_score_column cutoffs[] = {
    NAMES, {"Cut-off", "key", .spell = vb_spell_text}, RANKING("item"), {0}};

static const struct vb_score_column changes[] = {
    NAMES, {"Id", "item.id", .spell = vb_spell_text},
    {"Question", "item.question", .spell = vb_spell_text},
    {"Lost", "item.lost", .spell = vb_spell_text}, {"Gained", "item.gained", .spell = vb_spell_text},
    {"Answer", "item.answer", .spell = vb_spell_text},
    {"With exact search", "item.exact_answer", .spell = vb_spell_text}, {0}};
/* clang-format on */

static void note_data(const json_t *record, GStrvBuilder *caveats)
{
    json_t *counts = vb_json_find(record, "dataset.irregularities");
    g_autoptr(GString) text = g_string_new(NULL);
    for (void *at = json_object_iter(counts); at; at = json_object_iter_next(counts, at)) {
        g_autofree char *name = g_strdelimit(g_strdup(json_object_iter_key(at)), "_", ' ');
        g_string_append_printf(text, "%s%s %.0f", text->len ? ", " : "in the data: ", name,
                               json_number_value(json_object_iter_value(at)));
    }
    if (text->len)
        g_strv_builder_add(caveats, text->str);
}

static void add_details(struct vb_score_group *group, const char *title, const char *caption,
                        const struct vb_score_column *columns, const char *path)
{
    vb_group_add_table(group, (struct vb_text_table){title, caption, .is_detail = true}, columns, 3,
                       vb_group_spread(group, path, json_array()));
}

static void fill(struct vb_score_group *group, GStrvBuilder *caveats)
{
    const json_t *first = json_array_get(group->records, 0);
    json_t *guarded = json_array();
    for (size_t i = 0; i < json_array_size(group->records); i++)
        if (json_is_object(json_object_get(json_array_get(group->records, i), "guardrail")))
            json_array_append(guarded, json_array_get(group->records, i));
    g_autofree char *title = group->title;
    group->title =
        g_strdup_printf("%s, %s questions", title,
                        vb_format(VB_UNIT_COUNT, vb_json_number(first, "dataset.questions")).text);
    note_data(first, caveats);
    vb_group_add_table(
        group,
        (struct vb_text_table){.title = "Evidence in the top k",
                               .caption = "recall_all is the share of questions with all their "
                                          "evidence retrieved. Latencies are those of one search."},
        retrieval, 0, json_incref(group->records));
    vb_group_add_table(group, (struct vb_text_table){.title = "Answers"}, answers, 2,
                       json_incref(group->records));
    vb_group_add_table(group,
                       (struct vb_text_table){.title = "Against exact search",
                                              .caption = "Mean differences on the same questions, "
                                                         "with 95% intervals."},
                       guardrail, 2, guarded);
    add_details(group, "By question type", NULL, types, "by_type");
    add_details(group, "By cut-off", NULL, cutoffs, "summary.at");
    add_details(group, "By cut-off, in sessions", "Blank where k memories hold too few sessions.",
                cutoffs, "summary.session_at");
    add_details(group, "Questions that changed",
                "The first 50 for each engine and size. The run's folder has all, under changes/.",
                changes, "guardrail.changes");
}

const struct vb_board vb_memory_board = {
    .record = "memory",
    .id = "memory-quality",
    .title = "Memory quality",
    .caption = "Does the engine change what is found and answered? All else is fixed.",
    .advice = "Run `vecbench memory DATASET -o DIR --engine E`.",
    .fill = fill};
