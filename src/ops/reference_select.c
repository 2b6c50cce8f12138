/* The references of the operators that choose indices. */
#include <math.h>
#include <stdlib.h>

#include "ops/reference.h"

enum {
    SHORT_LIST = 512
};

/* Gaps that float32 rounding cannot close: between scores near 1, and as a share of a long sum. */
static const double clear_gap = 4e-6, clear_share = 1e-4;

static int compare_ranked(const void *first, const void *second)
{
    const struct vb_ranked *a = first, *b = second;
    return a->value != b->value ? (a->value < b->value ? 1 : -1) : (a->index > b->index ? 1 : -1);
}

void vb_reference_rank(const double *values, int64_t count, int64_t wanted,
                       struct vb_ranked *ranked)
{
    if (wanted > SHORT_LIST) {
        for (int64_t i = 0; i < count; i++)
            ranked[i] = (struct vb_ranked){values[i], i};
        qsort(ranked, (size_t)count, sizeof *ranked, compare_ranked);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        int64_t place = MIN(i, wanted);
        for (; place > 0 && ranked[place - 1].value < values[i]; place--)
            ranked[place] = ranked[place - 1];
        ranked[place] = (struct vb_ranked){values[i], i};
    }
}

/* Whether each of the places from `first` up to `end` is clear of the next. */
static bool are_apart(const struct vb_ranked *ranked, int64_t count, int64_t first, int64_t end)
{
    for (int64_t i = MAX(first, 0); i < MIN(end, count - 1); i++)
        if (!(ranked[i].value - ranked[i + 1].value > clear_gap))
            return false;
    return true;
}

static double sum_of_exponentials(const double *x, int64_t count, double top, double temperature)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += exp((x[i] - top) / temperature);
    return sum;
}

bool vb_reference_sample(const struct vb_attribute *attributes, const double *x, int64_t width,
                         struct vb_ranked *scratch, double *index)
{
    double random = attributes[VB_SAMPLE_RANDOM].value, topp = attributes[VB_SAMPLE_TOPP].value;
    double temperature = attributes[VB_SAMPLE_TEMPERATURE].value;
    int64_t topk = MIN((int64_t)attributes[VB_SAMPLE_TOPK].value, width);
    vb_reference_rank(x, width, topk + 1, scratch);
    *index = (double)scratch[0].index;
    if (random == 0 || topp == 0 || temperature == 0 || topk == 1)
        return true;

    double top = scratch[0].value, head = 0;
    for (int64_t i = 0; i < topk; i++)
        head += exp((scratch[i].value - top) / temperature);
    double limit = random * fmin(head, topp * sum_of_exponentials(x, width, top, temperature));
    double before = 0, through = 1;
    int64_t chosen = 0;
    while (through < limit && chosen + 1 < topk) {
        before = through;
        through += exp((scratch[++chosen].value - top) / temperature);
    }
    *index = (double)scratch[chosen].index;
    return limit - before > clear_share * limit &&
           (through - limit > clear_share * limit || chosen + 1 == topk) &&
           are_apart(scratch, width, chosen - 1, chosen + 1);
}

bool vb_reference_top_softmax(const struct vb_attribute *attributes, const double *x, int64_t width,
                              struct vb_ranked *scratch, double *values, double *indices)
{
    int64_t topk = (int64_t)attributes[VB_TOPK_COUNT].value;
    vb_reference_rank(x, width, topk + 1, scratch);
    double top = scratch[0].value, total = sum_of_exponentials(x, width, top, 1), kept = 0;
    for (int64_t i = 0; i < topk; i++) {
        values[i] = exp(scratch[i].value - top) / total;
        indices[i] = (double)scratch[i].index;
        kept += values[i];
    }
    for (int64_t i = 0; attributes[VB_TOPKSOFTMAX_NORM].value && i < topk; i++)
        values[i] /= kept;
    return are_apart(scratch, width, 0, topk);
}

bool vb_reference_route(const struct vb_attribute *attributes, const double *x, const double *bias,
                        double *values, double *indices)
{
    int64_t topk = (int64_t)attributes[VB_TOPK_COUNT].value;
    double gates[VB_ROUTER_EXPERTS], scores[VB_ROUTER_EXPERTS], group_scores[VB_ROUTER_GROUPS];
    struct vb_ranked ranked[VB_ROUTER_EXPERTS], groups[VB_ROUTER_GROUPS];
    for (int i = 0; i < VB_ROUTER_EXPERTS; i++) {
        gates[i] = 1 / (1 + exp(-x[i]));
        scores[i] = gates[i] + bias[i];
    }
    for (int64_t g = 0; g < VB_ROUTER_GROUPS; g++) {
        double best = -INFINITY, second = -INFINITY;
        for (int64_t i = g * VB_ROUTER_GROUP_SIZE; i < (g + 1) * VB_ROUTER_GROUP_SIZE; i++) {
            double lesser = MIN(best, scores[i]);
            second = MAX(second, lesser);
            best = MAX(best, scores[i]);
        }
        group_scores[g] = best + second;
    }
    vb_reference_rank(group_scores, VB_ROUTER_GROUPS, VB_ROUTER_GROUPS, groups);
    for (int g = VB_ROUTER_KEPT_GROUPS; g < VB_ROUTER_GROUPS; g++)
        for (int i = 0; i < VB_ROUTER_GROUP_SIZE; i++)
            scores[groups[g].index * VB_ROUTER_GROUP_SIZE + i] = 0;

    vb_reference_rank(scores, VB_ROUTER_EXPERTS, topk + 1, ranked);
    double total = 1e-9;
    for (int64_t i = 0; i < topk; i++)
        total += gates[ranked[i].index];
    for (int64_t i = 0; i < topk; i++) {
        values[i] = gates[ranked[i].index] / total * attributes[VB_TOPKROUTER_FACTOR].value;
        indices[i] = (double)ranked[i].index;
    }
    return are_apart(groups, VB_ROUTER_GROUPS, VB_ROUTER_KEPT_GROUPS - 1, VB_ROUTER_KEPT_GROUPS) &&
           are_apart(ranked, VB_ROUTER_EXPERTS, 0, topk);
}
