#include <math.h>

#include "report/formats.h"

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

static void put_cell(GString *out, const struct vb_field *field, const struct vb_result *c)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    if (!vb_field_is_number(field)) {
        if (vb_field_text(field, c))
            put_text(out, vb_field_text(field, c));
    } else if (!isnan(vb_field_number(field, c))) {
        g_string_append(out,
                        g_ascii_formatd(number, sizeof number, "%.15g", vb_field_number(field, c)));
    }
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
