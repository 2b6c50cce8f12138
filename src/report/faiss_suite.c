/* The tables of the Faiss test suite's sweep scripts, column for column. */
#include <math.h>

#include "report/formats.h"
#include "results/record.h"

static const struct sweep {
    const char *name;
    const char *key_pattern; /* each group is one of `key_columns` */
    const char *key_columns[3], *parameters[3];
} sweeps[] = {
    {"ivfflat", "^IVF(\\d{1,9}),Flat$", {"centroid"}, {"nprobe"}},
    {"ivfpq", "^IVF(\\d{1,9}),PQ(\\d{1,9})(?:np)?$", {"centroid", "code"}, {"nprobe"}},
    {"hnsw", "^HNSW(\\d{1,9})(?:,Flat)?$", {"M"}, {"efConstruction", "efSearch"}},
};

static void set_count(json_t *row, const char *column, double value)
{
    json_object_set_new(row, column,
                        fabs(value) < 0x1p62 ? json_integer(llround(value)) : json_null());
}

/* A parameter that was given as text, such as "32", counts too. */
static double parameter(const json_t *params, const char *name)
{
    const char *text = json_string_value(json_object_get(params, name));
    return text && g_ascii_isdigit(*text) ? g_ascii_strtod(text, NULL)
                                          : vb_json_number(params, name);
}

static void add_measurements(json_t *row, const struct vb_result *c)
{
    const struct {
        const char *column;
        double value;
    } reals[] = {
        {"qps", c->qps.value},
        {"cpu_util", c->cpu_util},
        {"mem_r_bw", c->mem_read_mb_s},
        {"mem_w_bw", c->mem_write_mb_s},
        {"mem_size", floor(c->index_rss_bytes / (1 << 20))},
        {"latency_best", c->latency_min},
        {"latency_worst", c->latency_max},
        {"latency_avg", c->latency_mean},
        {"latency_P99", c->p99.value},
        {"latency_P999", c->latency_p999},
        {"recall_best", c->recall_max},
        {"recall_worst", c->recall_min},
        {"recall_avg", c->recall},
        {"recall_P99", c->recall_p99},
        {"recall_P999", c->recall_p999},
    };
    set_count(row, "top", c->k);
    set_count(row, "batch_size", c->batch);
    set_count(row, "thread_count", c->threads);
    for (size_t i = 0; i < G_N_ELEMENTS(reals); i++)
        json_object_set_new(row, reals[i].column, vb_json_real(reals[i].value));
}

/* NULL unless the case is of this sweep. */
static json_t *make_row(const struct sweep *sweep, const GRegex *pattern, const struct vb_result *c)
{
    json_auto_t *params = json_loads(c->params, 0, NULL);
    const char *key = json_string_value(json_object_get(params, "key"));
    g_autoptr(GMatchInfo) match = NULL;
    if (!key || !g_regex_match(pattern, key, 0, &match))
        return NULL;
    json_t *row = json_object();
    for (int i = 0; sweep->key_columns[i]; i++) {
        g_autofree char *digits = g_match_info_fetch(match, i + 1);
        set_count(row, sweep->key_columns[i], g_ascii_strtod(digits, NULL));
    }
    for (const char *const *name = sweep->parameters; *name; name++)
        set_count(row, *name, parameter(params, *name));
    add_measurements(row, c);
    return row;
}

/* The table has no column for the data or the machine, so they must not vary. */
static bool check_one_source(const struct vb_study *study, const GPtrArray *points,
                             struct vb_error *error)
{
    unsigned unnamed = VB_BY(SOURCE) | VB_BY(SIZE) | VB_BY(HARDWARE);
    g_autoptr(GPtrArray) sources = vb_points_group(points, unnamed);
    if (sources->len < 2)
        return true;
    g_autofree char *first = vb_point_describe(study, vb_point_at(sources->pdata[0], 0), unnamed);
    g_autofree char *second = vb_point_describe(study, vb_point_at(sources->pdata[1], 0), unnamed);
    return VB_FAIL(error,
                   "a faiss-suite table has no column to tell '%s' from '%s'; export one "
                   "at a time, or leave out --schema",
                   first, second);
}

static bool fits_table(const struct vb_point *point)
{
    return vb_is_unfiltered(point) && vb_is_closed_loop(point) && vb_is_bare_index(point);
}

static int in_record_order(gconstpointer left, gconstpointer right)
{
    size_t a = (*(struct vb_point *const *)left)->row, b = (*(struct vb_point *const *)right)->row;
    return (a > b) - (a < b);
}

json_t *vb_faiss_suite_tables(const struct vb_report *report, struct vb_error *error)
{
    const struct vb_report_spec *spec = report->spec;
    g_autoptr(GPtrArray) points = vb_points_where(report->study->searches, fits_table);
    g_ptr_array_sort(points, in_record_order);
    json_auto_t *tables = json_object();
    size_t left_out = report->study->cases->items->len;
    for (const struct sweep *sweep = sweeps; sweep < sweeps + G_N_ELEMENTS(sweeps); sweep++) {
        g_autoptr(GRegex) pattern = g_regex_new(sweep->key_pattern, 0, 0, NULL);
        g_autoptr(GPtrArray) used = g_ptr_array_new();
        json_auto_t *rows = json_array();
        for (size_t i = 0; i < points->len; i++)
            if (json_array_append_new(rows, make_row(sweep, pattern, vb_point_at(points, i)->c)) ==
                0)
                g_ptr_array_add(used, points->pdata[i]);
        if (!check_one_source(report->study, used, error))
            return NULL;
        if (used->len && spec->table && json_object_size(tables)) {
            (void)VB_BAD_USAGE(error,
                               "--table names one table, but the records hold several sweeps");
            return NULL;
        }
        if (used->len)
            json_object_set_nocheck(tables, spec->table ? spec->table : sweep->name, rows);
        left_out -= used->len;
    }
    if (!json_object_size(tables)) {
        (void)VB_FAIL(error, "no case fits a faiss-suite table: it takes unfiltered, closed-loop "
                             "cases with a key like IVF1024,Flat, IVF1024,PQ32 or HNSW32");
        return NULL;
    }
    if (left_out && spec->notes)
        g_ptr_array_add(spec->notes,
                        g_strdup_printf("left out %zu of the cases, which failed or fit "
                                        "no faiss-suite table",
                                        left_out));
    return json_incref(tables);
}
