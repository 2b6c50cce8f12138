#include "report/stacks.h"

#include <jansson.h>
#include <math.h>

const char *const vb_part_names[] = {"index", "collection", "service", "embedding",
                                     "layers not measured apart"};

static int layer_of(const struct vb_point *point)
{
    int layer = VB_PART_SERVICE;
    while (layer && !vb_text_is(point->c->layer, vb_part_names[layer]))
        layer--;
    return layer;
}

static bool is_one_query(const struct vb_point *point)
{
    return vb_is_closed_loop(point) && point->c->threads == 1 && point->c->batch == 1 &&
           point->c->p50.value > 0;
}

/* Of the parameters that both have. Each layer tunes for itself, so there the target counts. */
static bool has_same_settings(const struct vb_result *a, const struct vb_result *b)
{
    json_auto_t *ours = json_loads(a->params, 0, NULL), *theirs = json_loads(b->params, 0, NULL);
    if (a->tuned_parameter && a->recall_target == b->recall_target)
        json_object_del(ours, a->tuned_parameter);
    return vb_params_agree(ours, theirs);
}

/* With other settings, the difference in time would not be the layer's. Only where a system changes
 * its element type between layers does such a case stand in, and the finding then says so. */
static const struct vb_point *find_below(const GPtrArray *points, const struct vb_point *top,
                                         int layer)
{
    const struct vb_point *best = NULL;
    int best_likeness = 0;
    for (size_t i = 0; i < points->len; i++) {
        const struct vb_point *point = vb_point_at(points, i);
        if (layer_of(point) != layer || vb_base_name(point->c) != vb_base_name(top->c))
            continue;
        int likeness = has_same_settings(point->c, top->c)
                           ? 2 + (vb_family(point) == vb_family(top))
                           : point->c->scanned != top->c->scanned;
        if (likeness > best_likeness) {
            best = point;
            best_likeness = likeness;
        }
    }
    return best;
}

/* A layer costs the difference between its median and that of the layer below. Where there is no
 * case for the index or the embedding, the top case's own account of them stands in. */
static void divide_time(struct vb_stack *stack)
{
    const struct vb_result *top = stack->top->c;
    double to_median = top->p50.value / top->latency_mean;
    stack->us[VB_PART_EMBEDDING] = CLAMP(fmax(top->embedding_us * to_median, 0), 0, top->p50.value);
    double above = top->p50.value - stack->us[VB_PART_EMBEDDING];
    for (int layer = layer_of(stack->top); layer >= 0; layer--) {
        int lower = layer - 1;
        while (lower > 0 && !stack->layers[lower])
            lower--;
        double below = lower < 0              ? 0
                       : stack->layers[lower] ? stack->layers[lower]->c->p50.value
                                              : top->index_us * to_median;
        bool apart = lower == layer - 1 && !isnan(below);
        below = isnan(below) ? 0 : fmin(below, above);
        stack->us[apart ? layer : VB_PART_UNDIVIDED] += above - below;
        above = below;
        layer = lower + 1;
    }
}

static bool is_inside(const GArray *stacks, const struct vb_point *point)
{
    for (size_t i = 0; i < stacks->len; i++)
        if (g_array_index(stacks, struct vb_stack, i).layers[layer_of(point)] == point)
            return true;
    return false;
}

static int faster_first(gconstpointer left, gconstpointer right)
{
    double a = ((const struct vb_stack *)left)->top->c->p50.value;
    double b = ((const struct vb_stack *)right)->top->c->p50.value;
    return (a > b) - (a < b);
}

static GArray *stacks_of(const GPtrArray *points)
{
    GArray *stacks = g_array_new(FALSE, FALSE, sizeof(struct vb_stack));
    for (int layer = VB_PART_SERVICE; layer > VB_PART_INDEX; layer--)
        for (size_t i = 0; i < points->len; i++) {
            struct vb_stack stack = {.top = vb_point_at(points, i)};
            if (layer_of(stack.top) != layer || !vb_stands_for_family(stack.top) ||
                is_inside(stacks, stack.top))
                continue;
            stack.layers[layer] = stack.top;
            for (int lower = 0; lower < layer; lower++)
                stack.layers[lower] = find_below(points, stack.top, lower);
            divide_time(&stack);
            g_array_append_val(stacks, stack);
        }
    g_array_sort(stacks, faster_first);
    return stacks;
}

GPtrArray *vb_stacks(const struct vb_study *study)
{
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GPtrArray) single = vb_points_where(study->searches, is_one_query);
    g_autoptr(GPtrArray) workloads = vb_points_group(single, VB_WORKLOAD & ~VB_BY(LAYER));
    for (size_t i = 0; i < workloads->len; i++) {
        g_autoptr(GArray) stacks = stacks_of(workloads->pdata[i]);
        if (stacks->len)
            g_ptr_array_add(all, g_steal_pointer(&stacks));
    }
    return all;
}

char *vb_stack_name(const struct vb_stack *stack)
{
    return g_strconcat(vb_family(stack->top),
                       stack->us[VB_PART_EMBEDDING] > 0 ? " with embedding" : "", NULL);
}
