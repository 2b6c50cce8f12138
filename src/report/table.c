#include "report/table.h"

#include "results/record.h"

static const char *choice(const struct vb_point *point)
{
    return point->choice;
}

static const char *setting(const struct vb_point *point)
{
    return point->facets[VB_FACET_SETTING];
}

static const char *subject(const struct vb_point *point)
{
    return point->facets[point->c->operator_name ? VB_FACET_OPERATOR : VB_FACET_SOURCE];
}

static const char *filter(const struct vb_point *point)
{
    return point->facets[VB_FACET_FILTER];
}

static const char *flags(const struct vb_point *point)
{
    return point->flags;
}

static const char *status(const struct vb_point *point)
{
    return point->c->status;
}

static const char *reason(const struct vb_point *point)
{
    return point->c->reason;
}

static const char *layer(const struct vb_point *point)
{
    return point->c->layer;
}

static const char *scanned(const struct vb_point *point)
{
    return point->c->scanned;
}

static const char *machine(const struct vb_point *point)
{
    return point->c->hardware;
}

/* clang-format off */
#define NUMBER(title, unit, member) {title, NULL, VB_UNIT_##unit, offsetof(struct vb_result, member)}
/* clang-format on */

static const struct vb_column columns[] = {
    {.title = "Engine", .text = vb_family},
    {.title = "Setting", .text = choice},
    {.title = "Case", .text = subject},
    NUMBER("Vectors", COUNT, rows),
    NUMBER("k", COUNT, k),
    NUMBER("Batch", COUNT, batch),
    NUMBER("Threads", COUNT, threads),
    {.title = "Filter", .text = filter},
    NUMBER("Offered", PLAIN, offered_qps),
    NUMBER("Recall", RECALL, recall),
    NUMBER("Recall@10", RECALL, recall_at_10),
    NUMBER("QPS", PLAIN, qps),
    NUMBER("QPS low", PLAIN, qps.low),
    NUMBER("QPS high", PLAIN, qps.high),
    NUMBER("p50", MICROS, p50),
    NUMBER("p95", MICROS, p95),
    NUMBER("p99", MICROS, p99),
    NUMBER("GB/s", PLAIN, gb_s),
    NUMBER("GFLOP/s", PLAIN, gflop_s),
    NUMBER("Worst error", PLAIN, max_error),
    NUMBER("Build", SECONDS, build),
    NUMBER("Index", BYTES, index_bytes),
    NUMBER("Peak RSS", BYTES, peak_rss_bytes),
    {.title = "Status", .text = status},
    {.title = "Flags", .text = flags},
    {.title = "Parameters", .text = setting},
    {.title = "Scans", .text = scanned},
    {.title = "Layer", .text = layer},
    {.title = "Machine", .text = machine},
    {.title = "Reason", .text = reason},
};

const char *vb_cell_text(const struct vb_column *column, const struct vb_point *point,
                         struct vb_word *word)
{
    if (column->text)
        return column->text(point) ? column->text(point) : "";
    *word = vb_format(column->unit, vb_number_at(point->c, column->offset));
    return word->text;
}

GPtrArray *vb_table_columns(const struct vb_study *study)
{
    GPtrArray *used = g_ptr_array_new();
    for (const struct vb_column *column = columns; column < columns + G_N_ELEMENTS(columns);
         column++) {
        size_t count =
            column->text == machine && !study->several_machines ? 0 : study->cases->items->len;
        struct vb_word word;
        for (size_t i = 0; i < count; i++)
            if (*vb_cell_text(column, &study->points[i], &word)) {
                g_ptr_array_add(used, (void *)column);
                break;
            }
    }
    return used;
}

static void spell_value(GString *text, const char *name, json_t *value)
{
    const char *key = NULL;
    json_t *member = NULL;
    if (json_is_string(value)) {
        g_string_append(text, json_string_value(value));
    } else if (json_is_number(value) && g_str_has_suffix(name, "_bytes")) {
        g_string_append(text, vb_format(VB_UNIT_BYTES, json_number_value(value)).text);
    } else if (json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value); i++)
            spell_value(g_string_append(text, i ? " " : ""), "", json_array_get(value, i));
    } else if (json_is_object(value)) {
        const char *separator = "";
        json_object_foreach (value, key, member) {
            if (json_is_null(member) || strcmp(key, "text") == 0)
                continue;
            size_t length = strlen(key) - (g_str_has_suffix(key, "_bytes") ? strlen("_bytes") : 0);
            g_string_append_printf(text, "%s%.*s: ", separator, (int)length, key);
            spell_value(text, key, member);
            separator = "; ";
        }
    } else if (value && !json_is_null(value)) {
        g_autofree char *dumped = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
        g_string_append(text, dumped);
    }
}

char **vb_run_facts(const json_t *run)
{
    static const char *const names[] = {"name",    "started",   "command",   "vecbench",
                                        "machine", "libraries", "experiment"};
    char **facts = g_new0(char *, 2 * G_N_ELEMENTS(names) + 1), **next = facts;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        spell_value(text, names[i], json_object_get(run, names[i]));
        if (text->len) {
            *next++ = g_strdup(names[i]);
            *next++ = g_strdup(text->str);
        }
    }
    return facts;
}

char *vb_report_title(const struct vb_study *study)
{
    enum {
        MOST_NAMED = 4
    };
    GString *title = g_string_new(NULL);
    json_auto_t *named = json_array();
    for (size_t i = 0; i < json_array_size(study->cases->runs); i++) {
        json_t *name = json_object_get(json_array_get(study->cases->runs, i), "name");
        if (!json_is_string(name) || vb_json_lists(named, json_string_value(name)))
            continue;
        if (json_array_size(named) == MOST_NAMED) {
            g_string_append(title, " and others");
            break;
        }
        json_array_append(named, name);
        vb_append_item(title, ", ", json_string_value(name));
    }
    return g_string_free(g_string_append(title, title->len ? "" : "Results"), FALSE);
}

char *vb_report_subtitle(const struct vb_study *study)
{
    size_t count = study->cases->items->len;
    const char *latest = NULL;
    for (size_t i = 0; i < count; i++)
        if (g_strcmp0(study->points[i].c->started, latest) > 0)
            latest = study->points[i].c->started;
    GString *text = g_string_new(NULL);
    if (count) {
        vb_append(text, vb_format(VB_UNIT_COUNT, (double)count).text,
                  count == 1 ? " case" : " cases", NULL);
        vb_append_item(text, " · ",
                       study->several_machines ? "several machines" : study->points[0].c->hardware);
    }
    for (size_t i = 0; !count && i < json_array_size(study->cases->runs); i++) {
        const json_t *started = json_object_get(json_array_get(study->cases->runs, i), "started");
        latest =
            g_strcmp0(json_string_value(started), latest) > 0 ? json_string_value(started) : latest;
    }
    g_autofree char *day = latest ? g_strndup(latest, strcspn(latest, "T")) : NULL;
    vb_append_item(text, " · ", day);
    return g_string_free(text, FALSE);
}
