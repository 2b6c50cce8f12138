/* What each chart shows. svg.h draws it. */
#ifndef VB_REPORT_CHARTS_H
#define VB_REPORT_CHARTS_H

#include "report/study.h"
#include "report/text.h"

/* A member of struct vb_result, as one axis. */
struct vb_quantity {
    const char *label;
    enum vb_unit unit;
    size_t offset;
    bool has_interval; /* the member is a struct vb_figure */
};

struct vb_series {
    char *name;
    unsigned color, dash;
    GPtrArray *line;   /* points, by rising x */
    GPtrArray *beaten; /* points that are off the line, or NULL */
};

/* A labelled vertical line. */
struct vb_mark {
    double x;
    const char *label;
    bool first_panel_only;
};

/* Comparable cases. Each of the chart's panels draws the same series. */
struct vb_view {
    char *context;
    char **caveats;
    GArray *series, *marks;
    GArray *stacks; /* NULL, or of struct vb_stack: a bar each, divided among the series */
};

/* Takes `context`. */
struct vb_view *vb_view_new(char *context);
void vb_view_free(struct vb_view *view);

struct vb_chart {
    const char *id, *title, *caption;
    const char *advice; /* what to run if there is no view; NULL leaves the chart out then */
    struct vb_quantity x, panels[8];
    void (*find_views)(const struct vb_study *study, const struct vb_chart *chart,
                       GPtrArray *views);
    bool shows_costs; /* of an index, whatever its search settings */
};

/* Ends with a row of zeros. */
extern const struct vb_chart vb_charts[];

/* Of struct vb_view, most telling first. */
GPtrArray *vb_chart_views(const struct vb_study *study, const struct vb_chart *chart);

/* NaN if the case has no value that the chart's axes can show. */
struct vb_figure vb_quantity_of(const struct vb_quantity *quantity, const struct vb_point *point);

#endif
