#include "report/axis.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

static double scale(enum vb_unit unit, double value)
{
    if (unit == VB_UNIT_SCORE)
        return value;
    return unit == VB_UNIT_RECALL ? -log(1.006 - value) : log(value);
}

double vb_axis_place(const struct vb_axis *axis, double value)
{
    double share = (scale(axis->unit, value) - axis->from) / (axis->to - axis->from);
    return axis->start + (share > 0 ? MIN(share, 1) : 0) * (axis->end - axis->start);
}

/* Three rungs to a power of ten: 1, 2, 5, 10. Bytes start again at 1 KiB, 1 MiB and so on. */
static double rung_value(enum vb_unit unit, int rung)
{
    static const double steps[] = {1, 2, 5};
    int decade = (int)floor(rung / 3.0);
    double step = steps[rung - 3 * decade];
    if (unit != VB_UNIT_BYTES || decade < 0)
        return step * pow(10, decade);
    return ldexp(step * pow(10, decade % 3), 10 * (decade / 3));
}

static void add_round_ticks(struct vb_axis *axis, double min, double max)
{
    int low = (int)floor(log10(min)) * 3 - 3, stride = 1;
    while (rung_value(axis->unit, low + 1) <= min)
        low++;
    int high = low + 1;
    while (rung_value(axis->unit, high) < max)
        high++;
    axis->from = log(rung_value(axis->unit, low));
    axis->to = log(rung_value(axis->unit, high));
    while ((high - low) / stride > 7)
        stride = stride == 1 ? 3 : stride * 2;
    for (int rung = low; rung <= high; rung++)
        if (rung % stride == 0)
            axis->ticks[axis->tick_count++] = rung_value(axis->unit, rung);
}

static void add_recall_ticks(struct vb_axis *axis, double min)
{
    static const double recalls[] = {0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 1};
    for (size_t i = 0; i < G_N_ELEMENTS(recalls); i++)
        if (recalls[i] >= 0.9 || recalls[i + 1] > min)
            axis->ticks[axis->tick_count++] = recalls[i];
    axis->from = scale(VB_UNIT_RECALL, axis->ticks[0]);
    axis->to = scale(VB_UNIT_RECALL, 1);
}

static void add_score_ticks(struct vb_axis *axis, double min, double max)
{
    double range = max - min, step = range > 0.4    ? 0.2
                                     : range > 0.2  ? 0.1
                                     : range > 0.05 ? 0.05
                                                    : 0.01;
    int high = MAX((int)ceil(max / step), 1), low = MIN((int)floor(min / step), high - 1);
    for (int tick = low; tick <= high; tick++)
        axis->ticks[axis->tick_count++] = tick * step;
    axis->from = low * step;
    axis->to = high * step;
}

struct vb_axis vb_axis_around(enum vb_unit unit, double min, double max, double start, double end)
{
    struct vb_axis axis = {.unit = unit, .start = start, .end = end};
    if (unit == VB_UNIT_RECALL)
        add_recall_ticks(&axis, min);
    else if (unit == VB_UNIT_SCORE)
        add_score_ticks(&axis, min, max);
    else
        add_round_ticks(&axis, min, max);
    return axis;
}

struct vb_axis vb_axis_through(enum vb_unit unit, const double *values, size_t count, double start,
                               double end)
{
    const double letter_width = 8, gap = 10;
    struct vb_axis axis = {.unit = unit,
                           .from = scale(unit, values[0]),
                           .to = scale(unit, values[count - 1]),
                           .start = start,
                           .end = end};
    double taken = -INFINITY;
    for (size_t i = 0; i < count && axis.tick_count < VB_MAX_TICKS; i++) {
        if (i && values[i] == values[i - 1])
            continue;
        double place = vb_axis_place(&axis, values[i]);
        double half = (double)strlen(vb_format_round(unit, values[i]).text) * letter_width / 2;
        if (place - half >= taken + gap) {
            axis.ticks[axis.tick_count++] = values[i];
            taken = place + half;
        }
    }
    return axis;
}
