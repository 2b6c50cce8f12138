/* How much of an engine's lead is left once one facet changes: a filter, or a higher layer. */
#include <string.h>

#include "report/duel.h"
#include "report/findings.h"
#include "report/text.h"

struct change {
    enum vb_facet facet;
    bool (*is_plain)(const struct vb_point *);
    const char *before;  /* the changed facet's text */
    const char *plainly; /* how to speak of the plain workload */
};

/* The lead in the plain workload. */
struct lead {
    const struct vb_point *leader, *baseline; /* no baseline if the leader ran alone */
    enum vb_bucket bucket;
};

static const struct vb_point *find_best(const GPtrArray *cell, const struct vb_point *like,
                                        enum vb_bucket bucket)
{
    for (size_t i = 0; i < cell->len; i++) {
        const struct vb_point *point = vb_point_at(cell, i);
        if (vb_family(point) == vb_family(like) && point->best_in >> bucket & 1)
            return point;
    }
    return NULL;
}

static const struct vb_point *find_best_recall(const GPtrArray *cell, const struct vb_point *like)
{
    const struct vb_point *best = NULL;
    for (size_t i = 0; i < cell->len; i++) {
        const struct vb_point *point = vb_point_at(cell, i);
        if (vb_family(point) == vb_family(like) && point->c->recall >= (best ? best->c->recall : 0))
            best = point;
    }
    return best;
}

static void say_own_change(GString *text, const struct change *change, const struct vb_point *now,
                           const struct vb_point *plain)
{
    vb_append(text, vb_family(now), " has ", NULL);
    vb_say_ratio(text, vb_throughput_gain(now, plain), "its own throughput", change->plainly);
    vb_append(text, ". ", NULL);
}

/* Names the fastest engine at this recall, if it is neither of the two. */
static void say_winner(struct vb_draft *draft, const GPtrArray *cell, const struct lead *lead,
                       const struct vb_point *baseline)
{
    g_autoptr(GPtrArray) contenders = vb_contenders(cell, lead->bucket);
    const struct vb_point *winner = contenders->len ? vb_point_at(contenders, 0) : NULL;
    if (!winner || !baseline || winner == baseline ||
        vb_family(winner) == vb_family(lead->leader) ||
        winner->c->qps.value < baseline->c->qps.value)
        return;
    vb_draft_cite(draft, winner);
    vb_append(draft->detail, "The fastest here is ", vb_family(winner), ", with ", NULL);
    vb_say_ratio(draft->detail, vb_throughput_gain(winner, baseline), "the throughput of",
                 vb_family(baseline));
    vb_append(draft->detail, ".", NULL);
}

static void say_lead(struct vb_draft *draft, const struct change *change, const struct lead *lead,
                     const struct vb_point *leader, const struct vb_point *baseline)
{
    vb_append(draft->headline, vb_family(leader), " has ", NULL);
    vb_say_ratio(draft->headline, vb_throughput_gain(leader, baseline), "the throughput of",
                 vb_family(baseline));
    struct vb_ratio plain = vb_throughput_gain(lead->leader, lead->baseline);
    vb_append(draft->headline, ", against ", NULL);
    vb_say_ratio(draft->headline, plain, change->plainly, "");
    vb_append(draft->headline, ".", NULL);
    say_own_change(draft->detail, change, leader, lead->leader);
    say_own_change(draft->detail, change, baseline, lead->baseline);
}

/* A setting that met a lower target says nothing of whether a higher one can be met. */
static bool was_not_asked(const struct vb_point *best, enum vb_bucket bucket)
{
    return vb_text_is(best->c->status, "ok") && best->c->tuned_parameter &&
           best->c->recall_target < vb_bucket_floors[bucket];
}

static void follow_lead(const struct vb_study *study, const struct change *change,
                        const struct lead *lead, const GPtrArray *cell, struct vb_topic *topic)
{
    const struct vb_point *leader = find_best(cell, lead->leader, lead->bucket);
    const struct vb_point *baseline =
        lead->baseline ? find_best(cell, lead->baseline, VB_BUCKET_EXACT) : NULL;
    const struct vb_point *subject = leader ? leader : find_best_recall(cell, lead->leader);
    if (!leader && (lead->bucket == VB_BUCKET_EXACT || was_not_asked(subject, lead->bucket)))
        return;
    struct vb_draft draft = vb_draft_new(subject);
    vb_draft_cite(&draft, lead->leader);
    if (baseline) {
        vb_draft_cite(&draft, baseline);
        vb_draft_cite(&draft, lead->baseline);
    }
    vb_append(draft.headline, change->before, subject->facets[change->facet], ", ", NULL);
    if (!leader) {
        vb_append(draft.headline, "no setting of ", vb_family(subject), " that was run keeps ",
                  NULL);
        vb_say_bucket(draft.headline, subject, lead->bucket);
        vb_append(draft.headline, ": the best reaches ",
                  vb_format(VB_UNIT_RECALL, subject->c->recall).text, ".", NULL);
    } else {
        if (lead->bucket != VB_BUCKET_EXACT) {
            vb_append(draft.headline, "at ", NULL);
            vb_say_bucket(draft.headline, leader, lead->bucket);
            vb_append(draft.headline, ", ", NULL);
        }
        if (baseline)
            say_lead(&draft, change, lead, leader, baseline);
        else
            say_own_change(draft.headline, change, leader, lead->leader);
    }
    g_string_truncate(draft.headline, strlen(g_strchomp(draft.headline->str)));
    say_winner(&draft, cell, lead, baseline);
    vb_draft_publish(&draft, study, VB_WORKLOAD, topic);
}

/* The fastest of `contenders`, other than `taken`, whose family also ran in `cell`. */
static const struct vb_point *fastest_in_both(const GPtrArray *contenders, const GPtrArray *cell,
                                              const struct vb_point *taken)
{
    for (size_t i = 0; i < contenders->len; i++)
        if (vb_point_at(contenders, i) != taken &&
            find_best_recall(cell, vb_point_at(contenders, i)))
            return vb_point_at(contenders, i);
    return NULL;
}

/* `cells` are workloads that differ in the changing facet alone. The fastest engine is followed
 * first, and then its stand-ins in the cells where it did not run. */
static void follow_bucket(const struct vb_study *study, const struct change *change,
                          const GPtrArray *cells, const GPtrArray *plain, enum vb_bucket bucket,
                          struct vb_topic *topic)
{
    g_autoptr(GPtrArray) exact = vb_contenders(plain, VB_BUCKET_EXACT);
    g_autoptr(GPtrArray) contenders = vb_contenders(plain, bucket);
    for (size_t rank = 0; rank < contenders->len; rank++)
        for (size_t i = 0; i < cells->len; i++) {
            const GPtrArray *cell = cells->pdata[i];
            const struct vb_point *leader = fastest_in_both(contenders, cell, NULL);
            if (cell == plain || !leader || leader != vb_point_at(contenders, rank))
                continue;
            struct lead lead = {leader, fastest_in_both(exact, cell, leader), bucket};
            follow_lead(study, change, &lead, cell, topic);
        }
}

static void find_survival(const struct vb_study *study, const struct change *change,
                          struct vb_topic *topic)
{
    static const enum vb_bucket order[] = {VB_BUCKET_95, VB_BUCKET_99, VB_BUCKET_EXACT};
    unsigned changing = 1U << change->facet;
    g_autoptr(GPtrArray) closed = vb_points_where(study->searches, vb_is_closed_loop);
    g_autoptr(GPtrArray) groups = vb_points_group(closed, VB_WORKLOAD & ~changing);
    for (size_t g = 0; g < groups->len; g++) {
        g_autoptr(GPtrArray) cells = vb_points_group(groups->pdata[g], changing);
        for (size_t i = 0; i < cells->len; i++)
            for (size_t b = 0; b < G_N_ELEMENTS(order); b++)
                if (change->is_plain(vb_point_at(cells->pdata[i], 0)))
                    follow_bucket(study, change, cells, cells->pdata[i], order[b], topic);
    }
}

void vb_find_filters(const struct vb_study *study, struct vb_topic *topic)
{
    static const struct change filter = {VB_FACET_FILTER, vb_is_unfiltered, "With the ",
                                         "unfiltered"};
    find_survival(study, &filter, topic);
    if (!topic->findings->len)
        topic->advice = "To see how much of a lead survives filters, run the same cases both "
                        "without a filter and with `filter: [uniform:0.01, skewed:0.01]`.";
}

void vb_find_layers(const struct vb_study *study, struct vb_topic *topic)
{
    static const struct change layer = {VB_FACET_LAYER, vb_is_bare_index, "At the ",
                                        "as a bare index"};
    find_survival(study, &layer, topic);
    if (!topic->findings->len)
        topic->advice = "A bare index's speed is a ceiling on what an application sees. To learn "
                        "how much is left end to end, run the same cases with `layer: [index, "
                        "collection, service]`.";
}
