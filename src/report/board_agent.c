#include <math.h>

#include "report/boards.h"
#include "results/record.h"

static void spell_interval(GString *out, const json_t *summary)
{
    double low = vb_json_number(summary, "success_low");
    if (!isnan(low))
        g_string_append_printf(out, "%.4f to %.4f", low, vb_json_number(summary, "success_high"));
}

static void spell_scores(GString *out, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        vb_append_item(out, ", ",
                       vb_format(VB_UNIT_SCORE, json_number_value(json_array_get(list, i))).text);
}

/* clang-format off */
static const struct vb_score_column arms[] = {
    {"Memory", "label", .spell = vb_spell_text},
    {"Tasks", "summary.tasks", .unit = VB_UNIT_COUNT},
    {"Failed", "summary.failures", .unit = VB_UNIT_COUNT},
    {"Compared", "summary.compared", .unit = VB_UNIT_COUNT},
    {"Success", "summary.success", .unit = VB_UNIT_SCORE},
    {"95% interval", "summary", .spell = spell_interval},
    {"Against no memory", "against_no_memory", .spell = vb_spell_difference},
    {"pass^k", "summary.pass_k", .spell = spell_scores},
    {"Tokens in", "summary.prompt_tokens", .unit = VB_UNIT_COUNT},
    {"Tokens out", "summary.completion_tokens", .unit = VB_UNIT_COUNT},
    {"Cost", "summary.cost", .unit = VB_UNIT_PLAIN},
    {"Time", "summary.seconds", .unit = VB_UNIT_SECONDS},
    {"Search p50", "summary.retrieval_us.p50", .unit = VB_UNIT_MICROS},
    {"Failure", "reason", .spell = vb_spell_text}, {0}};

static const struct vb_score_column types[] = {
    {"Memory", "label", .spell = vb_spell_text}, {"Type", "key", .spell = vb_spell_text},
    {"Tasks", "item.tasks", .unit = VB_UNIT_COUNT}, {"Compared", "item.compared", .unit = VB_UNIT_COUNT},
    {"Success", "item.success", .unit = VB_UNIT_SCORE}, {0}};
/* clang-format on */

static void fill(struct vb_score_group *group, GStrvBuilder *caveats)
{
    json_t *skipped = vb_json_find(json_array_get(group->records, 0), "dataset.skipped");
    g_autoptr(GString) text = g_string_new(NULL);
    for (void *at = json_object_iter(skipped); at; at = json_object_iter_next(skipped, at))
        vb_append(text, text->len ? ", " : "not run: ", json_object_iter_key(at), NULL);
    if (text->len)
        g_strv_builder_add(caveats, text->str);
    vb_group_add_table(group, (struct vb_text_table){0}, arms, 0, json_incref(group->records));
    vb_group_add_table(group, (struct vb_text_table){.title = "By task type", .is_detail = true},
                       types, 2, vb_group_spread(group, "by_type", json_array()));
}

const struct vb_board vb_agent_board = {
    .record = "agent",
    .id = "agent-utility",
    .title = "Agent utility",
    .caption = "Does memory help an agent with its tasks, and at what cost?",
    .advice = "Run `vecbench agent TASKS -o DIR --engine E`.",
    .fill = fill};
