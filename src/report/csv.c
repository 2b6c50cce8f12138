#include <math.h>

#include "report/formats.h"
#include "results/record.h"

char *vb_export_column(const struct vb_field *field)
{
    return g_strdelimit(g_strdup(field->path), ".", '_');
}

/* A spreadsheet would run a cell that starts like a formula; an apostrophe makes it text. */
static void put_text(GString *out, const char *text)
{
    const char *first = text + strspn(text, " \n");
    g_string_append(out, *first && strchr("=+-@\t\r", *first) ? "\"'" : "\"");
    for (; *text; text++) {
        if (*text == '"')
            g_string_append_c(out, '"');
        g_string_append_c(out, *text);
    }
    g_string_append_c(out, '"');
}

static void put_number(GString *out, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (!isnan(value))
        g_string_append(out, g_ascii_formatd(text, sizeof text, "%.15g", value));
}

static void put_cell(GString *out, const struct vb_field *field, const struct vb_result *c)
{
    if (vb_field_is_number(field))
        put_number(out, vb_field_number(field, c));
    else if (vb_field_text(field, c))
        put_text(out, vb_field_text(field, c));
}

/* Gives `row` each single value under `object`, by its column. Lists are left out. */
static void flatten(json_t *row, const char *prefix, json_t *object)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (object, key, value) {
        g_autofree char *column = g_strconcat(prefix, *prefix ? "_" : "", key, NULL);
        if (json_is_object(value))
            flatten(row, column, value);
        else if (!json_is_array(value) && !json_is_null(value))
            json_object_set(row, column, value);
    }
}

/* A NULL `row` gives the headings. */
static void put_score_row(GString *out, json_t *columns, const json_t *row)
{
    for (void *at = json_object_iter(columns); at;) {
        const char *column = json_object_iter_key(at);
        const json_t *value = json_object_get(row, column);
        if (!row || json_is_string(value))
            put_text(out, row ? json_string_value(value) : column);
        else if (value)
            put_number(out, json_is_true(value) ? 1 : json_number_value(value));
        at = json_object_iter_next(columns, at);
        g_string_append(out, at ? "," : "\r\n");
    }
}

/* The columns vary with the benchmark, so they are those that the records have. */
bool vb_write_csv_scores(const json_t *scores, const char *kind, GString *out)
{
    json_auto_t *rows = json_array(), *columns = json_object();
    for (size_t i = 0; i < json_array_size(scores); i++) {
        if (!vb_record_is(json_array_get(scores, i), kind))
            continue;
        json_t *row = json_object();
        flatten(row, "", json_array_get(scores, i));
        json_object_update_missing(columns, row);
        json_array_append_new(rows, row);
    }
    put_score_row(out, columns, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        put_score_row(out, columns, json_array_get(rows, i));
    return json_array_size(rows) > 0;
}

void vb_write_csv(const struct vb_report *report, GString *out)
{
    const GPtrArray *cases = report->study->cases->items;
    for (const struct vb_field *field = vb_result_fields; field->path; field++) {
        g_autofree char *name = vb_export_column(field);
        g_string_append(g_string_append(out, name), field[1].path ? "," : "\r\n");
    }
    for (size_t i = 0; i < cases->len; i++)
        for (const struct vb_field *field = vb_result_fields; field->path; field++) {
            put_cell(out, field, cases->pdata[i]);
            g_string_append(out, field[1].path ? "," : "\r\n");
        }
}
