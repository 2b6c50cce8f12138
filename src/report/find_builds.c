/* What a whole build costs. */
#include <math.h>

#include "report/findings.h"
#include "report/text.h"

static void say_seconds(GString *text, const struct vb_figure *figure)
{
    vb_append(text, vb_format(VB_UNIT_SECONDS, figure->value).text, " (",
              vb_format_interval(VB_UNIT_SECONDS, figure->low, figure->high).text, ")", NULL);
}

static void say_if_measured(GString *text, const char *before, double seconds)
{
    if (!isnan(seconds))
        vb_append(text, before, vb_format(VB_UNIT_SECONDS, seconds).text, ". ", NULL);
}

static bool has_build(const struct vb_point *point)
{
    return point->c->build.value > 0 && point->best_in & ~(1U << VB_BUCKET_BELOW) &&
           vb_is_closed_loop(point) && !vb_is_scalar_faiss(point);
}

static int slower_build_first(gconstpointer left, gconstpointer right)
{
    double a = vb_point_at(*(GPtrArray *const *)left, 0)->c->build.value;
    double b = vb_point_at(*(GPtrArray *const *)right, 0)->c->build.value;
    return (a < b) - (a > b);
}

/* Each family is represented by its index for the plainest workload. */
static struct vb_draft draft_builds(const GPtrArray *group)
{
    g_autoptr(GPtrArray) families = vb_points_group(group, VB_BY(FAMILY));
    g_ptr_array_sort(families, slower_build_first);
    const struct vb_point *slowest = vb_point_at(families->pdata[0], 0);
    const struct vb_result *c = slowest->c;
    struct vb_draft draft = vb_draft_new(slowest);
    vb_append(draft.headline, "Building ", vb_family(slowest), " from scratch takes ", NULL);
    say_seconds(draft.headline, &c->build);
    vb_append(draft.headline, ", as long as about ",
              vb_format_roughly(c->build.value * c->qps.value).text, " of its queries.", NULL);
    if (*slowest->choice)
        vb_append(draft.detail, "That is with ", slowest->choice, ". ", NULL);
    if (c->build_threads > 0)
        vb_append(draft.detail, "It builds on ", vb_format(VB_UNIT_COUNT, c->build_threads).text,
                  c->build_threads == 1 ? " thread. " : " threads. ", NULL);
    say_if_measured(draft.detail, "Its first, cold call takes ", c->first_query_us / 1e6);
    for (size_t i = 1; i < families->len; i++) {
        const struct vb_point *other = vb_point_at(families->pdata[i], 0);
        vb_append(draft.detail, i == 1 ? "The others: " : "; ", vb_family(other), " ", NULL);
        say_seconds(draft.detail, &other->c->build);
    }
    vb_append(draft.detail, families->len > 1 ? "." : "", NULL);
    return draft;
}

void vb_find_builds(const struct vb_study *study, struct vb_topic *topic)
{
    if (!study->lifecycles->len)
        topic->advice =
            "No write was measured, and a build from scratch is only a guide to what one "
            "costs. Run the same cases with `layer: collection` and `change: [1, 1%]`.";
    g_autoptr(GPtrArray) built = vb_points_where(study->searches, has_build);
    g_autoptr(GPtrArray) sets =
        vb_points_group(built, VB_BY(SOURCE) | VB_BY(SIZE) | VB_BY(LAYER) | VB_BY(HARDWARE));
    for (size_t i = 0; i < sets->len; i++) {
        g_autoptr(GPtrArray) workloads = vb_points_group(sets->pdata[i], VB_WORKLOAD);
        struct vb_draft draft = draft_builds(workloads->pdata[0]);
        vb_draft_publish(&draft, study, VB_WORKLOAD, topic);
    }
}
