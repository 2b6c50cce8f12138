/* Whether each back end's kernels are right, and how the back ends compare in speed. */
#include <math.h>

#include "report/duel.h"
#include "report/findings.h"
#include "report/text.h"

static struct vb_draft draft_verdict(const GPtrArray *tests)
{
    size_t passed = 0, skipped = 0, weak = 0;
    const struct vb_point *first_failure = NULL;
    for (size_t i = 0; i < tests->len; i++) {
        const struct vb_point *test = vb_point_at(tests, i);
        weak += strstr(test->flags, "weak_test") != NULL;
        if (vb_text_is(test->c->status, "ok"))
            passed++;
        else if (vb_text_is(test->c->status, "unsupported"))
            skipped++;
        else if (!first_failure)
            first_failure = test;
    }
    struct vb_draft draft = vb_draft_new(vb_point_at(tests, 0));
    g_string_printf(draft.headline, "The back end %s passes %zu of %u cases.",
                    vb_family(vb_point_at(tests, 0)), passed, tests->len);
    if (first_failure)
        g_string_append_printf(draft.detail, "It fails %zu, first %s. ",
                               tests->len - passed - skipped,
                               first_failure->facets[VB_FACET_OPERATOR]);
    if (skipped)
        g_string_append_printf(draft.detail, "It does not support %zu. ", skipped);
    if (weak)
        g_string_append_printf(draft.detail, "A kernel that does nothing would pass %zu.", weak);
    return draft;
}

static const struct vb_point *timed_by(const GPtrArray *test, const struct vb_point *back_end)
{
    for (size_t i = test->len; i-- > 0;) {
        const struct vb_point *point = vb_point_at(test, i);
        if (vb_family(point) == vb_family(back_end) && vb_result_is_measured(point->c) &&
            point->c->p50.value > 0)
            return point;
    }
    return NULL;
}

/* The cases' errors may all lean one way, so their intervals are averaged, not narrowed. */
static void compare_back_ends(const struct vb_study *study, const GPtrArray *tests,
                              const struct vb_point *a, const struct vb_point *b,
                              struct vb_topic *topic)
{
    struct vb_ratio sum = {0};
    double count = 0;
    for (size_t i = 0; i < tests->len; i++) {
        const struct vb_point *mine = timed_by(tests->pdata[i], a);
        const struct vb_point *theirs = timed_by(tests->pdata[i], b);
        if (!mine || !theirs)
            continue;
        struct vb_ratio gain = vb_latency_gain(mine, theirs);
        sum = (struct vb_ratio){sum.value + log(gain.value), sum.low + log(gain.low),
                                sum.high + log(gain.high)};
        count++;
    }
    if (count == 0)
        return;
    struct vb_draft draft = vb_draft_new(a);
    vb_append(draft.headline, vb_family(a), " is ", NULL);
    struct vb_ratio mean = {exp(sum.value / count), exp(sum.low / count), exp(sum.high / count)};
    vb_say_ratio(draft.headline, mean, "as fast as", vb_family(b));
    vb_append(draft.headline, ".", NULL);
    g_string_printf(draft.detail, "That is the geometric mean of the %.0f cases that both pass.",
                    count);
    vb_draft_publish(&draft, study, VB_BY(LAYER) | VB_BY(HARDWARE), topic);
}

void vb_find_operators(const struct vb_study *study, struct vb_topic *topic)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    for (size_t i = 0; i < study->cases->items->len; i++)
        if (vb_text_is(study->points[i].c->layer, "operator"))
            g_ptr_array_add(all, &study->points[i]);
    g_autoptr(GPtrArray) machines = vb_points_group(all, VB_BY(HARDWARE));
    for (size_t m = 0; m < machines->len; m++) {
        g_autoptr(GPtrArray) back_ends = vb_points_group(machines->pdata[m], VB_BY(FAMILY));
        g_autoptr(GPtrArray) tests = vb_points_group(machines->pdata[m], VB_WORKLOAD);
        for (size_t i = 0; i < back_ends->len; i++) {
            struct vb_draft draft = draft_verdict(back_ends->pdata[i]);
            vb_draft_publish(&draft, study, VB_BY(LAYER) | VB_BY(HARDWARE), topic);
            if (i > 0)
                compare_back_ends(study, tests, vb_point_at(back_ends->pdata[i], 0),
                                  vb_point_at(back_ends->pdata[0], 0), topic);
        }
    }
}
