#include "report/growth.h"

#include <math.h>

#include "results/record.h"

static const char *const paths[] = {"summary.recall_all",
                                    "summary.latency_us.p50",
                                    "summary.ndcg",
                                    "summary.latency_us.p95",
                                    "summary.f1",
                                    "summary.judged_accuracy",
                                    "summary.choice_accuracy"};

/* A chart reads its quantities at offsets from a point's case, and here they follow it. */
struct vb_growth_point {
    struct vb_result blank;
    double memories, values[G_N_ELEMENTS(paths)];
    struct vb_point point;
};

#define VALUE(i) offsetof(struct vb_growth_point, values[i])

const struct vb_chart vb_growth_chart = {
    .id = "growth",
    .x = {"Memories searched", VB_UNIT_COUNT, offsetof(struct vb_growth_point, memories), false},
    .panels = {{"recall_all", VB_UNIT_SCORE, VALUE(0), false},
               {"Median latency", VB_UNIT_MICROS, VALUE(1), false},
               {"NDCG", VB_UNIT_SCORE, VALUE(2), false},
               {"p95 latency", VB_UNIT_MICROS, VALUE(3), false},
               {"Answer F1", VB_UNIT_SCORE, VALUE(4), false},
               {"Model-judged accuracy", VB_UNIT_SCORE, VALUE(5), false},
               {"Right choice", VB_UNIT_SCORE, VALUE(6), false}}};

static double to_three_digits(double value)
{
    double step = pow(10, fmax(floor(log10(value)) - 2, 0));
    return round(value / step) * step;
}

/* Engines often score alike, so dashes let one line show through another. */
static GPtrArray *line_of(GArray *series, const char *label)
{
    for (size_t i = 0; i < series->len; i++)
        if (strcmp(g_array_index(series, struct vb_series, i).name, label) == 0)
            return g_array_index(series, struct vb_series, i).line;
    unsigned dash = series->len ? 2 - series->len % 2 : 0;
    struct vb_series added = {g_strdup(label), series->len, dash, g_ptr_array_new(), NULL};
    g_array_append_val(series, added);
    return added.line;
}

bool vb_growth_init(struct vb_growth *growth, const struct vb_score_group *group)
{
    size_t count = json_array_size(group->records);
    *growth = (struct vb_growth){vb_view_new(g_strdup(group->title)),
                                 g_new0(struct vb_growth_point, count)};
    growth->view->caveats = g_new0(char *, 1);
    GArray *series = growth->view->series;
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *record = json_array_get(group->records, i);
        const char *label = json_string_value(json_object_get(record, "label"));
        struct vb_growth_point *own = &growth->points[i];
        own->memories = to_three_digits(vb_json_number(record, "memories"));
        own->point = (struct vb_point){.c = &own->blank, .row = SIZE_MAX};
        for (size_t value = 0; value < G_N_ELEMENTS(paths); value++)
            own->values[value] = vb_json_number(record, paths[value]);
        if (!label || !vb_case_has_status(record, "ok") ||
            isnan(vb_quantity_of(&vb_growth_chart.x, &own->point).value))
            continue;
        g_ptr_array_add(line_of(series, label), &own->point);
        least = fmin(least, own->memories);
        most = fmax(most, own->memories);
    }
    for (size_t i = 0; i < series->len; i++)
        vb_points_sort(g_array_index(series, struct vb_series, i).line, vb_growth_chart.x.offset);
    return least < most;
}

void vb_growth_free(struct vb_growth *growth)
{
    vb_view_free(growth->view);
    g_free(growth->points);
}
