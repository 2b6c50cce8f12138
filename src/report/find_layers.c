/* What is left of an index's speed above it: one query's time, and what more clients gain. */
#include <math.h>

#include "report/duel.h"
#include "report/findings.h"
#include "report/stacks.h"
#include "report/text.h"

static void say_kept(GString *text, const struct vb_stack *stack)
{
    const struct vb_point *index = stack->layers[VB_PART_INDEX];
    const char *before = "keeps ";
    for (int layer = VB_PART_COLLECTION; layer <= VB_PART_SERVICE; layer++) {
        if (!stack->layers[layer])
            continue;
        vb_append(text, before, NULL);
        vb_say_ratio(text, vb_throughput_gain(stack->layers[layer], index),
                     *before == 'k' ? "its index's throughput as a" : "as a", vb_part_names[layer]);
        before = " and ";
    }
}

/* Recall stands beside the times, because a layer may search other numbers than the one below. */
static void say_recalls(GString *text, const struct vb_stack *stack)
{
    const char *before = "Recall: ";
    bool differ = false;
    for (int layer = 0; layer <= VB_PART_SERVICE; layer++) {
        const struct vb_result *c = stack->layers[layer] ? stack->layers[layer]->c : NULL;
        if (!c)
            continue;
        vb_append(text, before, vb_format(VB_UNIT_RECALL, c->recall).text, " as ",
                  layer ? "a " : "an ", c->layer, NULL);
        if (c->scanned)
            vb_append(text, " (", c->scanned, ")", NULL);
        differ |= c->scanned != stack->top->c->scanned;
        before = ", ";
    }
    vb_append(text, differ ? ". The element types differ, so this is not like for like." : ".",
              NULL);
}

static void find_stack(const struct vb_study *study, const struct vb_stack *stack,
                       struct vb_topic *topic)
{
    struct vb_draft draft = vb_draft_new(stack->top);
    g_autofree char *name = vb_stack_name(stack);
    GString *split = stack->layers[VB_PART_INDEX] ? draft.detail : draft.headline;
    if (split == draft.detail) {
        vb_append(draft.headline, name, " ", NULL);
        say_kept(draft.headline, stack);
        vb_append(draft.headline, ".", NULL);
    }
    vb_append(split, "One query of ", name, " takes ",
              vb_format(VB_UNIT_MICROS, stack->top->c->p50.value).text, NULL);
    const char *before = ": ";
    for (int part = 0; part < VB_PART_COUNT; part++) {
        if (part <= VB_PART_SERVICE && stack->layers[part])
            vb_draft_cite(&draft, stack->layers[part]);
        if (stack->us[part] > 0)
            vb_append(split, g_steal_pointer(&before),
                      vb_format(VB_UNIT_MICROS, stack->us[part]).text, " in the ",
                      vb_part_names[part], NULL);
        before = before ? before : ", ";
    }
    vb_append(split, split == draft.detail ? ". " : ".", NULL);
    say_recalls(draft.detail, stack);
    vb_draft_publish(&draft, study, VB_WORKLOAD & ~VB_BY(LAYER), topic);
}

static bool scans_rounded_values(const struct vb_point *point)
{
    return !vb_is_exact(point) && point->c->scanned && point->c->scanned != point->c->dtype;
}

static void compare_at(const struct vb_study *study, const GArray *stacks, int layer,
                       struct vb_topic *topic)
{
    g_autoptr(GPtrArray) points = g_ptr_array_new();
    for (size_t i = 0; i < stacks->len; i++) {
        const struct vb_point *point = g_array_index(stacks, struct vb_stack, i).layers[layer];
        if (point && !(point->c->embedding_us > 0) && !g_ptr_array_find(points, point, NULL))
            g_ptr_array_add(points, (void *)point);
    }
    if (points->len < 2)
        return;
    vb_points_sort(points, offsetof(struct vb_result, p50));
    struct vb_draft draft = vb_draft_new(vb_point_at(points, 0));
    vb_append(draft.headline, "At the ", vb_part_names[layer], " layer, one query takes ", NULL);
    size_t rounded = 0;
    for (size_t i = 0; i < points->len; i++) {
        const struct vb_point *point = vb_point_at(points, i);
        vb_draft_cite(&draft, point);
        vb_append(draft.headline, i ? "; " : "",
                  vb_format(VB_UNIT_MICROS, point->c->p50.value).text, " with ", vb_family(point),
                  NULL);
        vb_append(draft.detail, i ? "; " : "Recall: ", vb_family(point), " ",
                  vb_format(VB_UNIT_RECALL, point->c->recall).text, NULL);
        if (scans_rounded_values(point))
            vb_append(draft.detail, " (", point->c->scanned, ")", NULL);
        rounded += scans_rounded_values(point);
    }
    vb_append(draft.headline, ".", NULL);
    vb_append(draft.detail, ".", NULL);
    if (rounded && rounded < points->len)
        vb_append(draft.detail,
                  " Quantised values against float32 is not a like-for-like "
                  "comparison: read the times with the recall.",
                  NULL);
    vb_draft_publish(&draft, study, VB_WORKLOAD, topic);
}

void vb_find_stacks(const struct vb_study *study, struct vb_topic *topic)
{
    g_autoptr(GPtrArray) workloads = vb_stacks(study);
    for (size_t w = 0; w < workloads->len; w++) {
        const GArray *stacks = workloads->pdata[w];
        compare_at(study, stacks, VB_PART_COLLECTION, topic);
        compare_at(study, stacks, VB_PART_SERVICE, topic);
        for (size_t i = 0; i < stacks->len; i++)
            find_stack(study, &g_array_index(stacks, struct vb_stack, i), topic);
    }
}

static bool has_speedup(const struct vb_point *point)
{
    return point->c->speedup > 0 && vb_stands_for_family(point);
}

static void say_clients(struct vb_draft *draft, const struct vb_point *point)
{
    const struct vb_result *c = point->c;
    vb_draft_cite(draft, point);
    vb_append(draft->detail, vb_family(point), ": ", vb_format(VB_UNIT_PLAIN, c->qps.value).text,
              " queries/s, ", vb_format(VB_UNIT_RATIO, c->speedup).text, " one client's, p99 ",
              vb_format(VB_UNIT_MICROS, c->p99.value).text, NULL);
    if (c->errors > 0)
        vb_append(draft->detail, ", ", vb_format(VB_UNIT_COUNT, c->errors).text, " failed", NULL);
    vb_append(draft->detail, ". ", NULL);
}

static void find_concurrency(const struct vb_study *study, const GPtrArray *points,
                             struct vb_topic *topic)
{
    static const char *const verdicts[] = {
        "requests are served one at a time by ", "requests overlap in ",
        "the measurements cannot tell whether requests overlap in "};
    const struct vb_point *first = vb_point_at(points, 0);
    struct vb_draft draft = vb_draft_new(first);
    vb_append(draft.headline, "With ", vb_format(VB_UNIT_COUNT, first->c->threads).text,
              " clients at the ", first->c->layer, " layer", NULL);
    for (size_t verdict = 0; verdict < G_N_ELEMENTS(verdicts); verdict++)
        for (size_t i = 0, named = 0; i < points->len; i++) {
            const struct vb_point *point = vb_point_at(points, i);
            if (verdict != (isnan(point->c->serialised) ? 2 : point->c->serialised == 0))
                continue;
            vb_append(draft.headline, named || !draft.detail->len ? ", " : "; ",
                      named ? "" : verdicts[verdict], vb_family(point), NULL);
            say_clients(&draft, point);
            named++;
        }
    vb_append(draft.headline, ".", NULL);
    vb_draft_publish(&draft, study, VB_WORKLOAD, topic);
}

/* The most clients come first. */
void vb_find_clients(const struct vb_study *study, struct vb_topic *topic)
{
    g_autoptr(GPtrArray) tested = vb_points_where(study->searches, has_speedup);
    g_autoptr(GPtrArray) counts = vb_points_by(tested, offsetof(struct vb_result, threads));
    for (size_t c = counts->len; c--;) {
        g_autoptr(GPtrArray) workloads = vb_points_group(counts->pdata[c], VB_WORKLOAD);
        for (size_t w = 0; w < workloads->len; w++)
            find_concurrency(study, workloads->pdata[w], topic);
    }
}
