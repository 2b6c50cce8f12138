#include "report/charts.h"

#include <math.h>

#include "report/duel.h"
#include "report/findings.h"
#include "report/stacks.h"

struct vb_figure vb_quantity_of(const struct vb_quantity *quantity, const struct vb_point *point)
{
    const void *member = (const char *)point->c + quantity->offset;
    struct vb_figure figure = {*(const double *)member, NAN, NAN, NAN, NAN, NAN};
    if (quantity->has_interval)
        figure = *(const struct vb_figure *)member;
    if (quantity->unit == VB_UNIT_SHARE && vb_is_unfiltered(point))
        figure.value = 1;
    bool fits = quantity->unit == VB_UNIT_RECALL || quantity->unit == VB_UNIT_SCORE
                    ? figure.value >= 0 && figure.value <= 1
                    : figure.value > 1e-12 && figure.value < 1e18;
    figure.value = fits ? figure.value : NAN;
    return figure;
}

static void clear_series(void *data)
{
    struct vb_series *series = data;
    g_free(series->name);
    g_ptr_array_unref(series->line);
    g_clear_pointer(&series->beaten, g_ptr_array_unref);
}

void vb_view_free(struct vb_view *view)
{
    g_free(view->context);
    g_strfreev(view->caveats);
    g_array_unref(view->series);
    g_array_unref(view->marks);
    g_clear_pointer(&view->stacks, g_array_unref);
    g_free(view);
}

struct vb_view *vb_view_new(char *context)
{
    struct vb_view *view = g_new0(struct vb_view, 1);
    view->context = context;
    view->series = g_array_new(FALSE, FALSE, sizeof(struct vb_series));
    g_array_set_clear_func(view->series, clear_series);
    view->marks = g_array_new(FALSE, FALSE, sizeof(struct vb_mark));
    return view;
}

static void add_view(GPtrArray *views, struct vb_view *view)
{
    if (!view->series->len) {
        vb_view_free(view);
        return;
    }
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (size_t i = 0; i < view->series->len; i++)
        g_ptr_array_extend(shown, g_array_index(view->series, struct vb_series, i).line, NULL,
                           NULL);
    view->caveats = vb_caveats((const struct vb_point *const *)shown->pdata, shown->len);
    g_ptr_array_add(views, view);
}

static int by_rising_x(gconstpointer left, gconstpointer right, gpointer x)
{
    double a = vb_quantity_of(x, *(struct vb_point *const *)left).value;
    double b = vb_quantity_of(x, *(struct vb_point *const *)right).value;
    return (a > b) - (a < b);
}

/* The points that have an x and are best in all of `buckets`, in order. */
static GPtrArray *line_of(const GPtrArray *points, const struct vb_chart *chart, unsigned buckets)
{
    GPtrArray *line = g_ptr_array_new();
    for (size_t i = 0; i < points->len; i++) {
        struct vb_point *point = vb_point_at(points, i);
        if ((point->best_in & buckets) == buckets && !isnan(vb_quantity_of(&chart->x, point).value))
            g_ptr_array_add(line, point);
    }
    g_ptr_array_sort_with_data(line, by_rising_x, (void *)&chart->x);
    return line;
}

static struct vb_series *add_series(struct vb_view *view, GPtrArray *line, unsigned dash,
                                    const char *remark)
{
    const struct vb_point *point = vb_point_at(line, 0);
    GString *name = g_string_new(vb_family(point));
    vb_append_item(name, ", ", vb_is_exact(point) ? "exact" : NULL);
    vb_append_item(name, ", ", remark);
    if (vb_is_scalar_faiss(point) && !strstr(name->str, "scalar"))
        vb_append_item(name, ", ", "scalar");
    struct vb_series series = {g_string_free(name, FALSE), point->family_number, dash,
                               g_ptr_array_ref(line), NULL};
    g_array_append_val(view->series, series);
    return &g_array_index(view->series, struct vb_series, view->series->len - 1);
}

static bool same_points(const GPtrArray *a, const GPtrArray *b)
{
    return a->len == b->len && memcmp(a->pdata, b->pdata, a->len * sizeof *a->pdata) == 0;
}

static int by_family(gconstpointer left, gconstpointer right)
{
    const struct vb_point *a = vb_point_at(*(GPtrArray *const *)left, 0);
    const struct vb_point *b = vb_point_at(*(GPtrArray *const *)right, 0);
    return (a->family_number > b->family_number) - (a->family_number < b->family_number);
}

static GPtrArray *families_of(const GPtrArray *points)
{
    GPtrArray *families = vb_points_group(points, VB_BY(FAMILY));
    g_ptr_array_sort(families, by_family);
    return families;
}

static bool same_index(const struct vb_point *a, const struct vb_point *b)
{
    return a->facets[VB_FACET_SIZE] == b->facets[VB_FACET_SIZE] &&
           a->c->build.value == b->c->build.value && a->c->index_bytes == b->c->index_bytes;
}

/* Of the cases that share an index, one stands for it: the one that met it cold, if any did. */
static GPtrArray *bucket_line(const GPtrArray *family, const struct vb_chart *chart,
                              enum vb_bucket bucket)
{
    GPtrArray *line = line_of(family, chart, 1U << bucket);
    for (size_t i = 0; chart->shows_costs && i < line->len; i++)
        for (size_t j = 0; j < family->len; j++)
            if (same_index(vb_point_at(line, i), vb_point_at(family, j))) {
                line->pdata[i] = family->pdata[j];
                if (vb_point_at(family, j)->c->first_query_us > 0)
                    break;
            }
    return line;
}

/* One line for each family and bucket. */
static void add_bucket_lines(struct vb_view *view, const struct vb_chart *chart,
                             const GPtrArray *points)
{
    static const unsigned dashes[VB_BUCKET_COUNT] = {[VB_BUCKET_95] = 1, [VB_BUCKET_BELOW] = 2};
    enum vb_bucket last = chart->shows_costs ? VB_BUCKET_BELOW : VB_BUCKET_99;
    g_autoptr(GPtrArray) families = families_of(points);
    for (size_t f = 0; f < families->len; f++) {
        g_autoptr(GPtrArray) strictest = bucket_line(families->pdata[f], chart, VB_BUCKET_99);
        for (unsigned bucket = 0; bucket <= last; bucket++) {
            g_autoptr(GPtrArray) line = bucket_line(families->pdata[f], chart, bucket);
            if (!line->len || (bucket == VB_BUCKET_95 && same_points(line, strictest)))
                continue;
            g_autoptr(GString) remark = g_string_new(NULL);
            if (bucket != VB_BUCKET_EXACT)
                vb_say_bucket(remark, vb_point_at(line, 0), bucket);
            add_series(view, line, dashes[bucket], remark->str);
        }
    }
}

static void mark_break_even(struct vb_view *view, const GPtrArray *points)
{
    g_autoptr(GArray) races = vb_races(points);
    for (size_t i = 0; i < races->len && !view->marks->len; i++) {
        const struct vb_race *race = &g_array_index(races, struct vb_race, i);
        struct vb_mark mark = {race->break_even, "break-even", true};
        if (race->by_latency && mark.x > 0)
            g_array_append_val(view->marks, mark);
    }
}

static void add_size_views(const struct vb_study *study, const struct vb_chart *chart,
                           const GPtrArray *points, GPtrArray *views)
{
    g_autoptr(GPtrArray) groups = vb_points_group(points, VB_WORKLOAD & ~VB_BY(SIZE));
    for (size_t g = 0; g < groups->len; g++) {
        const GPtrArray *group = groups->pdata[g];
        g_autoptr(GPtrArray) sizes = vb_points_group(group, VB_BY(SIZE));
        unsigned shared = sizes->len > 1 ? VB_WORKLOAD & ~VB_BY(SIZE) : VB_WORKLOAD;
        struct vb_view *view = vb_view_new(vb_point_describe(study, vb_point_at(group, 0), shared));
        add_bucket_lines(view, chart, group);
        if (!chart->shows_costs)
            mark_break_even(view, group);
        add_view(views, view);
    }
}

static void find_latency_views(const struct vb_study *study, const struct vb_chart *chart,
                               GPtrArray *views)
{
    g_autoptr(GPtrArray) closed = vb_points_where(study->searches, vb_is_closed_loop);
    add_size_views(study, chart, closed, views);
}

static bool is_plain(const struct vb_point *point)
{
    return vb_is_closed_loop(point) && vb_is_unfiltered(point);
}

/* Filters and load change neither the build nor the index, so they would only repeat views. */
static void find_cost_views(const struct vb_study *study, const struct vb_chart *chart,
                            GPtrArray *views)
{
    g_autoptr(GPtrArray) plain = vb_points_where(study->searches, is_plain);
    add_size_views(study, chart, plain->len ? plain : study->searches, views);
    if (study->lifecycles->len &&
        !g_ptr_array_find(study->searches, study->lifecycles->pdata[0], NULL))
        add_size_views(study, chart, study->lifecycles, views);
}

/* The line joins the settings that no other beats in both recall and throughput. */
static void add_frontier(struct vb_view *view, const struct vb_chart *chart,
                         const GPtrArray *family)
{
    g_autoptr(GPtrArray) all = line_of(family, chart, 0);
    if (!all->len)
        return;
    g_autoptr(GPtrArray) frontier = g_ptr_array_new();
    GPtrArray *beaten = g_ptr_array_new();
    for (size_t i = 0; i < all->len; i++) {
        struct vb_point *point = vb_point_at(all, i);
        while (frontier->len &&
               vb_point_at(frontier, frontier->len - 1)->c->qps.value <= point->c->qps.value)
            g_ptr_array_add(beaten, g_ptr_array_steal_index(frontier, frontier->len - 1));
        bool tied = frontier->len &&
                    vb_point_at(frontier, frontier->len - 1)->c->recall == point->c->recall;
        g_ptr_array_add(tied ? beaten : frontier, point);
    }
    add_series(view, frontier, 0, NULL)->beaten = beaten;
}

static void find_recall_views(const struct vb_study *study, const struct vb_chart *chart,
                              GPtrArray *views)
{
    static const struct vb_mark buckets[] = {{0.95, "0.95", false}, {0.99, "0.99", false}};
    g_autoptr(GPtrArray) closed = vb_points_where(study->searches, vb_is_closed_loop);
    g_autoptr(GPtrArray) groups = vb_points_group(closed, VB_WORKLOAD);
    for (size_t g = 0; g < groups->len; g++) {
        const GPtrArray *group = groups->pdata[g];
        g_autoptr(GPtrArray) exact = vb_points_where(group, vb_is_exact);
        if (exact->len == group->len)
            continue;
        struct vb_view *view =
            vb_view_new(vb_point_describe(study, vb_point_at(group, 0), VB_WORKLOAD));
        g_autoptr(GPtrArray) families = families_of(group);
        for (size_t f = 0; f < families->len; f++)
            add_frontier(view, chart, families->pdata[f]);
        g_array_append_vals(view->marks, buckets, G_N_ELEMENTS(buckets));
        add_view(views, view);
    }
}

/* The cases with one kind of filter. Unless it passes everything, the same engines without a filter
 * stand for 100%. */
static GPtrArray *with_filter_kind(const GPtrArray *group, const char *kind)
{
    GPtrArray *points = g_ptr_array_new();
    bool has_whole = false;
    for (size_t i = 0; i < group->len; i++)
        if (vb_point_at(group, i)->c->filter_kind == kind) {
            g_ptr_array_add(points, group->pdata[i]);
            has_whole |= vb_point_at(group, i)->c->selectivity == 1;
        }
    g_autoptr(GHashTable) filtered = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < points->len; i++)
        g_hash_table_add(filtered, (void *)vb_family(vb_point_at(points, i)));
    for (size_t i = 0; i < group->len && !has_whole; i++)
        if (vb_is_unfiltered(vb_point_at(group, i)) &&
            g_hash_table_contains(filtered, vb_family(vb_point_at(group, i))))
            g_ptr_array_add(points, group->pdata[i]);
    return points;
}

static void find_filter_views(const struct vb_study *study, const struct vb_chart *chart,
                              GPtrArray *views)
{
    unsigned shared = VB_WORKLOAD & ~VB_BY(FILTER);
    g_autoptr(GPtrArray) closed = vb_points_where(study->searches, vb_is_closed_loop);
    g_autoptr(GPtrArray) groups = vb_points_group(closed, shared);
    for (size_t g = 0; g < groups->len; g++) {
        const GPtrArray *group = groups->pdata[g];
        g_autoptr(GHashTable) kinds = g_hash_table_new(NULL, NULL);
        for (size_t i = 0; i < group->len; i++) {
            const char *kind = vb_point_at(group, i)->c->filter_kind;
            if (!kind || !g_hash_table_add(kinds, (void *)kind))
                continue;
            g_autofree char *rest = vb_point_describe(study, vb_point_at(group, i), shared);
            g_autoptr(GPtrArray) points = with_filter_kind(group, kind);
            struct vb_view *view = vb_view_new(g_strconcat(kind, " filters · ", rest, NULL));
            add_bucket_lines(view, chart, points);
            add_view(views, view);
        }
    }
}

static bool has_offered_rate(const struct vb_point *point)
{
    return point->c->offered_qps > 0;
}

static void add_load_lines(struct vb_view *view, const struct vb_chart *chart,
                           const GPtrArray *family)
{
    g_autoptr(GPtrArray) settings = vb_points_group(family, VB_BY(SETTING));
    for (unsigned s = 0; s < settings->len; s++) {
        g_autoptr(GPtrArray) line = line_of(settings->pdata[s], chart, 0);
        if (!line->len)
            continue;
        const struct vb_point *point = vb_point_at(line, 0);
        g_autoptr(GString) remark = g_string_new(point->choice);
        if (!vb_is_exact(point) && point->c->recall >= 0)
            vb_append(remark, remark->len ? ", recall " : "recall ",
                      vb_format(VB_UNIT_RECALL, point->c->recall).text, NULL);
        add_series(view, line, s, remark->str);
    }
}

static void find_load_views(const struct vb_study *study, const struct vb_chart *chart,
                            GPtrArray *views)
{
    g_autoptr(GPtrArray) paced = vb_points_where(study->searches, has_offered_rate);
    g_autoptr(GPtrArray) groups = vb_points_group(paced, VB_WORKLOAD & ~VB_BY(RATE));
    for (size_t g = 0; g < groups->len; g++) {
        const GPtrArray *group = groups->pdata[g];
        g_autoptr(GPtrArray) rates = vb_points_group(group, VB_BY(RATE));
        unsigned shared = rates->len > 1 ? VB_WORKLOAD & ~VB_BY(RATE) : VB_WORKLOAD;
        struct vb_view *view = vb_view_new(vb_point_describe(study, vb_point_at(group, 0), shared));
        g_autoptr(GPtrArray) families = families_of(group);
        for (size_t f = 0; f < families->len; f++)
            add_load_lines(view, chart, families->pdata[f]);
        add_view(views, view);
    }
}

static void find_split_views(const struct vb_study *study, const struct vb_chart *chart,
                             GPtrArray *views)
{
    (void)chart;
    g_autoptr(GPtrArray) workloads = vb_stacks(study);
    for (size_t w = 0; w < workloads->len; w++) {
        GArray *stacks = workloads->pdata[w];
        const struct vb_stack *all = (const struct vb_stack *)stacks->data;
        struct vb_view *view =
            vb_view_new(vb_point_describe(study, all->top, VB_WORKLOAD & ~VB_BY(LAYER)));
        view->stacks = g_array_ref(stacks);
        for (unsigned part = 0; part < VB_PART_COUNT; part++) {
            g_autoptr(GPtrArray) line = g_ptr_array_new();
            for (size_t i = 0; i < stacks->len; i++)
                if (all[i].us[part] > 0)
                    g_ptr_array_add(line, (void *)all[i].top);
            if (!line->len)
                continue;
            struct vb_series series = {g_strdup(vb_part_names[part]), part, 0,
                                       g_steal_pointer(&line), NULL};
            g_array_append_val(view->series, series);
        }
        add_view(views, view);
    }
}

/* A view for each workload, but for `changing`, and each value of the member at `fixed`. */
static void add_sweep_views(const struct vb_study *study, const struct vb_chart *chart,
                            const GPtrArray *points, unsigned changing, size_t fixed,
                            const char *fixed_name, GPtrArray *views)
{
    g_autoptr(GPtrArray) standing = vb_points_where(points, vb_stands_for_family);
    g_autoptr(GPtrArray) groups = vb_points_group(standing, VB_WORKLOAD & ~changing);
    for (size_t g = 0; g < groups->len; g++) {
        g_autoptr(GPtrArray) parts = vb_points_by(groups->pdata[g], fixed);
        for (size_t p = 0; p < parts->len; p++) {
            const struct vb_point *first = vb_point_at(parts->pdata[p], 0);
            g_autofree char *rest = vb_point_describe(study, first, VB_WORKLOAD & ~changing);
            double value = vb_number_at(first->c, fixed);
            struct vb_view *view = vb_view_new(
                g_strconcat(rest, " · ", fixed_name, vb_format(VB_UNIT_COUNT, value).text, NULL));
            g_autoptr(GPtrArray) families = families_of(parts->pdata[p]);
            for (size_t f = 0; f < families->len; f++) {
                g_autoptr(GPtrArray) line = line_of(families->pdata[f], chart, 0);
                if (line->len)
                    add_series(view, line, 0, NULL);
            }
            add_view(views, view);
        }
    }
}

static bool is_served(const struct vb_point *point)
{
    return !vb_is_bare_index(point) && vb_is_closed_loop(point) && point->c->batch == 1 &&
           !(point->c->engine_threads > 1);
}

static void find_client_views(const struct vb_study *study, const struct vb_chart *chart,
                              GPtrArray *views)
{
    g_autoptr(GPtrArray) served = vb_points_where(study->searches, is_served);
    g_autoptr(GPtrArray) counts = vb_points_by(served, offsetof(struct vb_result, threads));
    if (counts->len > 1)
        add_sweep_views(study, chart, served, VB_BY(CALL), offsetof(struct vb_result, k),
                        "k=", views);
}

static void find_write_views(const struct vb_study *study, const struct vb_chart *chart,
                             GPtrArray *views)
{
    g_autoptr(GPtrArray) written = vb_points_where(study->lifecycles, vb_has_single_writes);
    add_sweep_views(study, chart, written, VB_BY(WRITES), offsetof(struct vb_result, build_threads),
                    "build threads: ", views);
}

static void find_mixed_views(const struct vb_study *study, const struct vb_chart *chart,
                             GPtrArray *views)
{
    g_autoptr(GPtrArray) mixed = vb_points_where(study->lifecycles, vb_has_mixed_load);
    add_sweep_views(study, chart, mixed, VB_BY(WRITES), offsetof(struct vb_result, changed_rows),
                    "rows in a write: ", views);
}

GPtrArray *vb_chart_views(const struct vb_study *study, const struct vb_chart *chart)
{
    GPtrArray *views = g_ptr_array_new_with_free_func((GDestroyNotify)vb_view_free);
    chart->find_views(study, chart, views);
    return views;
}

/* clang-format off */
#define VALUE(label, unit, member) {label, VB_UNIT_##unit, offsetof(struct vb_result, member), false}
#define FIGURE(label, unit, member) {label, VB_UNIT_##unit, offsetof(struct vb_result, member), true}
/* clang-format on */

const struct vb_chart vb_charts[] = {
    {"layers",
     "One query's time, by layer",
     "Each bar is the median latency at the highest layer that was run. A layer's part is what it "
     "adds to the median of the layer below.",
     NULL,
     VALUE("Vectors", COUNT, rows),
     {FIGURE("Share of the median latency", MICROS, p50)},
     find_split_views,
     false},
    {"clients",
     "Speed against concurrent clients",
     "Where requests are served one at a time, more clients only wait longer. Failed requests "
     "count in the latency, but not in the throughput.",
     NULL,
     VALUE("Clients", COUNT, threads),
     {FIGURE("Queries a second", PLAIN, qps), FIGURE("p99 latency", MICROS, p99)},
     find_client_views,
     false},
    {"writes",
     "The cost of a write against its size",
     "A write inserts this many rows and deletes as many. The next answer counts once it has the "
     "new row and none of the deleted.",
     NULL,
     VALUE("Rows changed", COUNT, changed_rows),
     {FIGURE("From the write's return to the next correct answer", SECONDS, next_query),
      VALUE("The write itself", SECONDS, write_seconds),
      VALUE("Peak memory meanwhile", BYTES, rebuild_peak_bytes)},
     find_write_views,
     false},
    {"mixed",
     "Speed against write rate",
     "Clients search without pause while writes arrive at a fixed rate.",
     NULL,
     VALUE("Writes offered a second", PLAIN, write_rate),
     {VALUE("Queries a second", PLAIN, mixed_qps), VALUE("Slowest query", MICROS, mixed_max),
      VALUE("Writes taken a second", PLAIN, achieved_write_rate)},
     find_mixed_views,
     false},
    {"latency",
     "Latency against vector count",
     "Warm latency of one call. An approximate engine appears by its fastest setting that "
     "reaches the recall named.",
     "Run an exact engine, such as flat, at several sizes and without a fixed rate.",
     VALUE("Vectors", COUNT, rows),
     {FIGURE("Median latency", MICROS, p50), FIGURE("p95 latency", MICROS, p95)},
     find_latency_views,
     false},
    {"recall",
     "Throughput against recall",
     "A line joins the settings that no other setting of the engine beats in both recall and "
     "throughput; the faint dots are the rest.",
     "Run an approximate engine, such as graph, over several values of its search parameter.",
     VALUE("Recall", RECALL, recall),
     {FIGURE("Queries a second", PLAIN, qps), FIGURE("p95 latency", MICROS, p95)},
     find_recall_views,
     false},
    {"build",
     "Build and first query against vector count",
     "Cold costs, which are never averaged into the warm figures. An approximate engine appears "
     "by the index of its fastest setting that reaches the recall named.",
     "Run any engine at several sizes.",
     VALUE("Vectors", COUNT, rows),
     {FIGURE("Build time", SECONDS, build), VALUE("First call, cold", MICROS, first_query_us),
      VALUE("Rebuild time", SECONDS, rebuild_seconds),
      FIGURE("From a write to the next answer", SECONDS, next_query),
      VALUE("Transfer to the device", SECONDS, transfer_seconds)},
     find_cost_views,
     true},
    {"filters",
     "Speed against filter selectivity",
     "Each filter is scored against its own truth. A line has no point where no setting that was "
     "run reached its recall.",
     "Run the same cases with `filter: [uniform:0.1, uniform:0.01, skewed:0.1, skewed:0.01]`.",
     VALUE("Rows that pass the filter", SHARE, selectivity),
     {FIGURE("p95 latency", MICROS, p95), FIGURE("Queries a second", PLAIN, qps)},
     find_filter_views,
     false},
    {"memory",
     "Memory against vector count",
     "Resident memory includes the vectors that the engine was given. File-backed "
     "pages can be dropped and shared; anonymous ones cannot.",
     "Run any engine at several sizes.",
     VALUE("Vectors", COUNT, rows),
     {VALUE("Index size", BYTES, index_bytes), VALUE("Peak resident memory", BYTES, peak_rss_bytes),
      VALUE("Anonymous memory", BYTES, anon_bytes), VALUE("File-backed memory", BYTES, file_bytes),
      VALUE("Peak GPU memory", BYTES, peak_gpu_bytes)},
     find_cost_views,
     true},
    {"load",
     "Latency against offered load",
     "Latency counts from when a query was due, so it includes waiting; service time counts from "
     "when it was sent.",
     "Run the same cases at fixed rates, such as `rate: [100, 1K, 10K]`.",
     VALUE("Queries offered a second", PLAIN, offered_qps),
     {FIGURE("Median latency", MICROS, p50), FIGURE("p99 latency", MICROS, p99),
      VALUE("p99 service time", MICROS, service_p99),
      FIGURE("Queries answered a second", PLAIN, qps)},
     find_load_views,
     false},
    {0},
};
