/* A chart's axis: logarithmic; linear for a score; and for recall stretched towards 1, where the
 * differences matter. */
#ifndef VB_REPORT_AXIS_H
#define VB_REPORT_AXIS_H

#include "report/text.h"

enum {
    VB_MAX_TICKS = 12
};

struct vb_axis {
    enum vb_unit unit;
    double from, to;   /* the ends, on the axis's own scale */
    double start, end; /* the same, in the picture */
    double ticks[VB_MAX_TICKS];
    size_t tick_count;
};

/* From round value to round value around `min` and `max`, which are positive unless recalls
 * or scores. */
struct vb_axis vb_axis_around(enum vb_unit unit, double min, double max, double start, double end);

/* With ticks at as many of the sorted `values` as leave room for their labels. */
struct vb_axis vb_axis_through(enum vb_unit unit, const double *values, size_t count, double start,
                               double end);

/* Clamped to the axis. */
double vb_axis_place(const struct vb_axis *axis, double value);

#endif
