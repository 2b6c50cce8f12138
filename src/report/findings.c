#include "report/findings.h"

#include <math.h>

#include "report/duel.h"
#include "report/text.h"

static const struct {
    const char *title;
    void (*find)(const struct vb_study *, struct vb_topic *);
} questions[] = {
    {"One query, layer by layer", vb_find_stacks},
    {"Writes and restarts", vb_find_writes},
    {"Under concurrent clients", vb_find_clients},
    {"Exact search", vb_find_exact},
    {"Approximate search at equal recall", vb_find_approximate},
    {"Under filters", vb_find_filters},
    {"Through the higher layers", vb_find_layers},
    {"Under a fixed load", vb_find_load},
    {"Building", vb_find_builds},
    {"Operators", vb_find_operators},
};

struct vb_draft vb_draft_new(const struct vb_point *subject)
{
    struct vb_draft draft = {g_string_new(NULL), g_string_new(NULL), g_ptr_array_new()};
    vb_draft_cite(&draft, subject);
    return draft;
}

void vb_draft_cite(struct vb_draft *draft, const struct vb_point *point)
{
    g_ptr_array_add(draft->sources, (void *)point);
}

void vb_draft_publish(struct vb_draft *draft, const struct vb_study *study, unsigned facets,
                      struct vb_topic *topic)
{
    struct vb_finding finding = {
        .headline = g_string_free(draft->headline, FALSE),
        .detail = g_strstrip(g_string_free(draft->detail, FALSE)),
        .context = vb_point_describe(study, vb_point_at(draft->sources, 0), facets),
        .caveats =
            vb_caveats((const struct vb_point *const *)draft->sources->pdata, draft->sources->len)};
    g_ptr_array_add(topic->findings, g_memdup2(&finding, sizeof finding));
    g_ptr_array_unref(draft->sources);
}

void vb_say_ratio(GString *text, struct vb_ratio ratio, const char *what, const char *whom)
{
    vb_append(text, vb_format(VB_UNIT_RATIO, ratio.value).text, *what ? " " : "", what,
              *whom ? " " : "", whom, " (",
              vb_format_interval(VB_UNIT_RATIO, ratio.low, ratio.high).text,
              ratio.low <= 1 && ratio.high >= 1 ? ": within the noise)" : ")", NULL);
}

void vb_say_bucket(GString *text, const struct vb_point *point, enum vb_bucket bucket)
{
    bool below = bucket == VB_BUCKET_BELOW;
    double floor = vb_bucket_floors[below ? VB_BUCKET_95 : bucket];
    vb_append(text, "recall", point->c->k > 0 ? "@" : "",
              vb_format(VB_UNIT_COUNT, point->c->k).text, below ? " < " : " ≥ ",
              vb_format_round(VB_UNIT_RECALL, floor).text, NULL);
}

static void free_finding(void *data)
{
    struct vb_finding *finding = data;
    g_free(finding->headline);
    g_free(finding->detail);
    g_free(finding->context);
    g_strfreev(finding->caveats);
    g_free(finding);
}

static void clear_topic(void *topic)
{
    g_ptr_array_unref(((struct vb_topic *)topic)->findings);
}

static int answered_first(gconstpointer left, gconstpointer right)
{
    const struct vb_topic *a = left, *b = right;
    return !a->findings->len - !b->findings->len;
}

static bool has_searches(const struct vb_study *study)
{
    for (size_t i = 0; i < study->cases->items->len; i++)
        if (!vb_text_is(study->points[i].c->layer, "operator"))
            return true;
    return false;
}

GArray *vb_findings(const struct vb_study *study)
{
    GArray *topics = g_array_new(FALSE, FALSE, sizeof(struct vb_topic));
    g_array_set_clear_func(topics, clear_topic);
    bool searches = has_searches(study);
    for (size_t i = 0; i < G_N_ELEMENTS(questions); i++) {
        struct vb_topic topic = {questions[i].title, g_ptr_array_new_with_free_func(free_finding),
                                 NULL};
        questions[i].find(study, &topic);
        if (topic.findings->len || (topic.advice && searches))
            g_array_append_val(topics, topic);
        else
            clear_topic(&topic);
    }
    g_array_sort(topics, answered_first);
    return topics;
}

static void notice_status(const struct vb_study *study, const char *status, const char *outcome,
                          GPtrArray *notices)
{
    const struct vb_point *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < study->cases->items->len; i++)
        if (vb_text_is(study->points[i].c->status, status) && !count++)
            first = &study->points[i];
    if (first)
        g_ptr_array_add(
            notices, g_strdup_printf("%zu case%s %s%s %s: %s", count, count == 1 ? "" : "s",
                                     outcome, count == 1 ? "." : ". The first is", vb_family(first),
                                     first->c->reason ? first->c->reason : "no reason given"));
}

static void notice_interruption(const struct vb_study *study, GPtrArray *notices)
{
    size_t count = 0;
    for (size_t i = 0; i < study->cases->items->len; i++)
        count += strstr(study->points[i].flags, "incomplete") != NULL;
    if (count)
        g_ptr_array_add(notices, g_strdup_printf("The run was interrupted with %zu of these cases "
                                                 "unfinished. Give its command again to resume.",
                                                 count));
}

GPtrArray *vb_notices(const struct vb_study *study)
{
    GPtrArray *notices = g_ptr_array_new_with_free_func(g_free);
    notice_status(study, "wrong", "gave wrong answers", notices);
    notice_status(study, "failed", "failed", notices);
    notice_status(study, "timeout", "ran out of time", notices);
    notice_status(study, "unsupported", "could not run", notices);
    notice_status(study, "recall_not_reached", "fell short of the recall asked for", notices);
    notice_interruption(study, notices);
    for (size_t i = 0; i < study->cases->notes->len; i++)
        g_ptr_array_add(notices, g_utf8_make_valid(study->cases->notes->pdata[i], -1));
    g_autoptr(GPtrArray) scalar = vb_points_where(study->searches, vb_is_scalar_faiss);
    if (scalar->len)
        g_ptr_array_add(notices, g_strdup("Faiss ran without vector instructions, so no finding is "
                                          "drawn from its speed. Run it again with a vectorised "
                                          "build: see 'vecbench doctor'."));
    if (study->several_machines)
        g_ptr_array_add(notices, g_strdup("The records come from different machines. Each finding "
                                          "and chart holds one machine's cases, and names it."));
    if (study->superseded)
        g_ptr_array_add(notices,
                        g_strdup_printf("A later measurement repeated %zu of the cases. Findings "
                                        "and charts use the latest; the table has all.",
                                        study->superseded));
    return notices;
}
