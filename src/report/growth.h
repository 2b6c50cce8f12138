/* The chart of memory quality and latency against size. */
#ifndef VB_REPORT_GROWTH_H
#define VB_REPORT_GROWTH_H

#include "report/boards.h"
#include "report/charts.h"

extern const struct vb_chart vb_growth_chart;

struct vb_growth {
    struct vb_view *view;
    struct vb_growth_point *points;
};

/* A series for each engine; false unless there are several sizes. Free it either way. */
bool vb_growth_init(struct vb_growth *growth, const struct vb_score_group *group);
void vb_growth_free(struct vb_growth *growth);

#define VB_AUTO_GROWTH __attribute__((cleanup(vb_growth_free))) struct vb_growth

#endif
