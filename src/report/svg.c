#include "report/svg.h"

#include <math.h>

#include "report/axis.h"
#include "report/stacks.h"

/* In the picture's own units, which are about a pixel on a desktop. */
enum {
    WIDTH = 480,
    HEIGHT = 310,
    LEFT = 68,
    RIGHT = WIDTH - 6,
    INSET = 26, /* keeps the outermost dots and their labels inside */
    TOP = 40,
    BOTTOM = HEIGHT - 48,
    BAR_PITCH = 40,
    BAR_ROOM = WIDTH - 90,
    COLORS = 10,
    DASHES = 3,
};

struct panel {
    GString *out;
    const struct vb_chart *chart;
    const struct vb_view *view;
    const struct vb_quantity *quantity;
    struct vb_axis x, y;
    GArray *xs; /* of every dot */
    double min, max;
};

static void put(GString *out, const char *before, double number)
{
    g_string_append(out, before);
    vb_append_fixed(out, number, 1);
}

static void put_text(GString *out, const char *style, double x, double y, const char *text)
{
    vb_append(out, "<text class=\"", style, NULL);
    put(out, "\" x=\"", x);
    put(out, "\" y=\"", y);
    g_string_append(out, "\">");
    vb_append_html(out, text);
    g_string_append(out, "</text>");
}

static void put_stroke(GString *out, double x, double y, const char *direction, double end)
{
    put(out, "M", x);
    put(out, " ", y);
    put(out, direction, end);
}

static const struct vb_series *series_at(const struct vb_view *view, size_t i)
{
    return &g_array_index(view->series, struct vb_series, i);
}

void vb_svg_series_attributes(GString *out, const struct vb_view *view, size_t number)
{
    const struct vb_series *series = series_at(view, number);
    char colour[] = {(char)('0' + series->color % COLORS), 0};
    char dash[] = {(char)('0' + series->dash % DASHES), 0};
    vb_append(out, " class=\"series c", colour, " d", dash, "\" data-series=\"", NULL);
    vb_append_fixed(out, (double)number, 0);
    g_string_append_c(out, '"');
}

/* page.js makes a tooltip of these and the case's row in the table. */
static void put_hover(const struct panel *panel, const struct vb_point *point, struct vb_figure y)
{
    enum vb_unit unit = panel->quantity->unit;
    g_string_append(panel->out, "\" data-row=\"");
    vb_append_fixed(panel->out, (double)point->row, 0);
    vb_append(panel->out, "\" data-value=\"", vb_format(unit, y.value).text, NULL);
    if (y.high > 0)
        vb_append(panel->out, " (", vb_format_interval(unit, y.low, y.high).text, ")", NULL);
    g_string_append(panel->out, "\"/>");
}

static void measure_points(struct panel *panel, const GPtrArray *points)
{
    for (size_t i = 0; points && i < points->len; i++) {
        double x = vb_quantity_of(&panel->chart->x, vb_point_at(points, i)).value;
        double y = vb_quantity_of(panel->quantity, vb_point_at(points, i)).value;
        if (isnan(y))
            continue;
        g_array_append_val(panel->xs, x);
        panel->min = MIN(panel->min, y);
        panel->max = MAX(panel->max, y);
    }
}

static void open_picture(const struct panel *panel, double height)
{
    put(panel->out, "<svg role=\"img\" viewBox=\"0 0 ", WIDTH);
    put(panel->out, " ", height);
    vb_append(panel->out, "\" aria-label=\"", panel->quantity->label, "\">", NULL);
    put_text(panel->out, "title", 0, 16, panel->quantity->label);
}

static void draw_axes(const struct panel *panel)
{
    GString *out = panel->out;
    g_string_append(out, "<path class=\"grid\" d=\"");
    for (size_t i = 0; i < panel->y.tick_count; i++)
        put_stroke(out, LEFT, vb_axis_place(&panel->y, panel->y.ticks[i]), "H", RIGHT);
    g_string_append(out, "\"/><path class=\"axis\" d=\"");
    put_stroke(out, LEFT, BOTTOM, "H", RIGHT);
    for (size_t i = 0; i < panel->x.tick_count; i++)
        put_stroke(out, vb_axis_place(&panel->x, panel->x.ticks[i]), BOTTOM, "v", 5);
    g_string_append(out, "\"/>");
    for (size_t i = 0; i < panel->y.tick_count; i++)
        put_text(out, "end", LEFT - 8, vb_axis_place(&panel->y, panel->y.ticks[i]) + 4,
                 vb_format_round(panel->y.unit, panel->y.ticks[i]).text);
    for (size_t i = 0; i < panel->x.tick_count; i++)
        put_text(out, "middle", vb_axis_place(&panel->x, panel->x.ticks[i]), BOTTOM + 20,
                 vb_format_round(panel->x.unit, panel->x.ticks[i]).text);
    put_text(out, "middle", (LEFT + RIGHT) / 2.0, HEIGHT - 6, panel->chart->x.label);
}

static void draw_marks(const struct panel *panel)
{
    for (size_t i = 0; i < panel->view->marks->len; i++) {
        const struct vb_mark *mark = &g_array_index(panel->view->marks, struct vb_mark, i);
        if (mark->first_panel_only && panel->quantity != panel->chart->panels)
            continue;
        double x = vb_axis_place(&panel->x, mark->x);
        g_string_append(panel->out, "<path class=\"mark\" d=\"");
        put_stroke(panel->out, x, TOP - 2, "V", BOTTOM);
        g_string_append(panel->out, "\"/>");
        put_text(panel->out, "middle", x, TOP - 7, mark->label);
    }
}

static double place_x(const struct panel *panel, const struct vb_point *point)
{
    return vb_axis_place(&panel->x, vb_quantity_of(&panel->chart->x, point).value);
}

/* A line must not bridge a filter at which its engine lost the recall. */
static bool skips_a_filter(const struct panel *panel, const GPtrArray *line, size_t to)
{
    if (panel->chart->x.unit != VB_UNIT_SHARE || !to)
        return false;
    double left = vb_quantity_of(&panel->chart->x, vb_point_at(line, to - 1)).value;
    double right = vb_quantity_of(&panel->chart->x, vb_point_at(line, to)).value;
    for (size_t i = 0; i < panel->xs->len; i++)
        if (g_array_index(panel->xs, double, i) > left &&
            g_array_index(panel->xs, double, i) < right)
            return true;
    return false;
}

static void draw_line(const struct panel *panel, const GPtrArray *line)
{
    GString *out = panel->out;
    const char *move = "M";
    g_string_append(out, "<path class=\"line\" d=\"");
    for (size_t i = 0; i < line->len; i++) {
        double y = vb_quantity_of(panel->quantity, vb_point_at(line, i)).value;
        if (isnan(y))
            continue;
        put(out, skips_a_filter(panel, line, i) ? "M" : move, place_x(panel, vb_point_at(line, i)));
        put(out, " ", vb_axis_place(&panel->y, y));
        move = "L";
    }
    g_string_append(out, "\"/><path class=\"whisker\" d=\"");
    for (size_t i = 0; i < line->len; i++) {
        struct vb_figure y = vb_quantity_of(panel->quantity, vb_point_at(line, i));
        if (y.value > 0 && y.low > 0)
            put_stroke(out, place_x(panel, vb_point_at(line, i)), vb_axis_place(&panel->y, y.low),
                       "V", vb_axis_place(&panel->y, y.high));
    }
    g_string_append(out, "\"/>");
}

static void draw_dots(const struct panel *panel, const GPtrArray *points, const char *opening)
{
    for (size_t i = 0; points && i < points->len; i++) {
        struct vb_figure y = vb_quantity_of(panel->quantity, vb_point_at(points, i));
        if (isnan(y.value))
            continue;
        put(panel->out, opening, place_x(panel, vb_point_at(points, i)));
        put(panel->out, "\" cy=\"", vb_axis_place(&panel->y, y.value));
        put_hover(panel, vb_point_at(points, i), y);
    }
}

static void open_series(const struct panel *panel, size_t number)
{
    g_string_append(panel->out, "<g");
    vb_svg_series_attributes(panel->out, panel->view, number);
    g_string_append_c(panel->out, '>');
}

static void draw_lines(struct panel *panel, const double *xs)
{
    enum vb_unit unit = panel->chart->x.unit;
    size_t count = panel->xs->len;
    panel->x = unit == VB_UNIT_RECALL || unit == VB_UNIT_PLAIN
                   ? vb_axis_around(unit, xs[0], xs[count - 1], LEFT + INSET, RIGHT - INSET)
                   : vb_axis_through(unit, xs, count, LEFT + INSET, RIGHT - INSET);
    panel->y = vb_axis_around(panel->quantity->unit, panel->min, panel->max, BOTTOM, TOP);
    open_picture(panel, HEIGHT);
    draw_axes(panel);
    draw_marks(panel);
    for (size_t i = 0; i < panel->view->series->len; i++) {
        const struct vb_series *series = series_at(panel->view, i);
        open_series(panel, i);
        draw_dots(panel, series->beaten, "<circle class=\"beaten\" r=\"2.5\" cx=\"");
        draw_line(panel, series->line);
        draw_dots(panel, series->line, "<circle r=\"3.8\" cx=\"");
        g_string_append(panel->out, "</g>");
    }
}

static void draw_bar(const struct panel *panel, const struct vb_series *series,
                     const struct vb_point *point, double top)
{
    GString *out = panel->out;
    struct vb_figure y = vb_quantity_of(panel->quantity, point);
    double scale = (BAR_ROOM - 20) / panel->max, end = MAX(y.value * scale, 1.5);
    put_text(out, "name", 0, top + 8, series->name);
    put(out, "<rect height=\"14\" rx=\"2\" y=\"", top + 14);
    put(out, "\" width=\"", end);
    put_hover(panel, point, y);
    if (y.low > 0) {
        end = MAX(end, MIN(y.high * scale, BAR_ROOM));
        g_string_append(out, "<path class=\"range\" d=\"");
        put_stroke(out, y.low * scale, top + 21, "H", end);
        g_string_append(out, "\"/>");
    }
    put_text(out, "value", end + 7, top + 26, vb_format(panel->quantity->unit, y.value).text);
}

static void draw_bars(const struct panel *panel)
{
    open_picture(panel, TOP + (double)panel->xs->len * BAR_PITCH);
    double top = TOP;
    for (size_t s = 0; s < panel->view->series->len; s++) {
        const struct vb_series *series = series_at(panel->view, s);
        open_series(panel, s);
        for (size_t i = 0; i < series->line->len; i++)
            if (!isnan(vb_quantity_of(panel->quantity, vb_point_at(series->line, i)).value)) {
                draw_bar(panel, series, vb_point_at(series->line, i), top);
                top += BAR_PITCH;
            }
        g_string_append(panel->out, "</g>");
    }
}

/* A series' colour is the number of its part. Bars have one length: the times differ too much. */
static void draw_stack(const struct panel *panel, const struct vb_stack *stack, double top)
{
    double total = stack->top->c->p50.value, left = 0;
    g_autofree char *name = vb_stack_name(stack);
    put_text(panel->out, "name", 0, top + 8, name);
    for (size_t s = 0; s < panel->view->series->len; s++) {
        double us = stack->us[series_at(panel->view, s)->color], width = us / total * BAR_ROOM;
        if (us <= 0)
            continue;
        open_series(panel, s);
        put(panel->out, "<rect height=\"14\" y=\"", top + 14);
        put(panel->out, "\" x=\"", left);
        put(panel->out, "\" width=\"", width);
        put_hover(panel, stack->top, (struct vb_figure){.value = us});
        g_string_append(panel->out, "</g>");
        left += width;
    }
    put_text(panel->out, "value", BAR_ROOM + 7, top + 26, vb_format(VB_UNIT_MICROS, total).text);
}

static void draw_stacks(const struct panel *panel)
{
    const GArray *stacks = panel->view->stacks;
    open_picture(panel, TOP + (double)stacks->len * BAR_PITCH);
    for (size_t i = 0; i < stacks->len; i++)
        draw_stack(panel, &g_array_index(stacks, struct vb_stack, i), TOP + (double)i * BAR_PITCH);
}

bool vb_svg_panel(GString *out, const struct vb_chart *chart, const struct vb_view *view,
                  const struct vb_quantity *y)
{
    g_autoptr(GArray) xs = g_array_new(FALSE, FALSE, sizeof(double));
    struct panel panel = {out, chart, view, y, .xs = xs, .min = INFINITY};
    for (size_t i = 0; i < view->series->len; i++) {
        measure_points(&panel, series_at(view, i)->line);
        measure_points(&panel, series_at(view, i)->beaten);
    }
    if (!xs->len)
        return false;
    double *sorted = (double *)xs->data;
    vb_sort_reals(sorted, xs->len);
    if (view->stacks)
        draw_stacks(&panel);
    else if (sorted[0] == sorted[xs->len - 1] && chart->x.unit != VB_UNIT_RECALL)
        draw_bars(&panel);
    else
        draw_lines(&panel, sorted);
    g_string_append(out, "</svg>");
    return true;
}
