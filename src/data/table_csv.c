/* Delimited text as spreadsheets save it: quotes, any line ending, title lines above the header. */
#include "data/table.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "formats/cells.h"

enum {
    MAX_TITLE_LINES = 20
};

static const char delimiters[] = ",;\t|";

struct csv {
    const char *path, *at, *end;
    char delimiter;
    size_t line, row_line;
    GString *text;    /* the row's cells, each ending with a zero byte */
    GPtrArray *cells; /* into `text` */
    size_t filled;    /* cells up to the last that is not empty */
};

static bool read_cell(struct csv *csv, struct vb_error *error)
{
    struct vb_span cell = {csv->at, vb_cell_end(csv->at, csv->end, csv->delimiter)};
    if (!cell.end)
        return VB_FAIL(error, "%s:%zu: a quote is never closed", csv->path, csv->row_line);
    vb_cell_append(csv->text, cell);
    g_string_append_c(csv->text, '\0');
    csv->line += vb_span_count(cell, '\n');
    csv->at = cell.end;
    return true;
}

static bool read_row(struct csv *csv, struct vb_error *error)
{
    g_string_truncate(csv->text, 0);
    g_ptr_array_set_size(csv->cells, 0);
    csv->row_line = csv->line++;
    do {
        if (!read_cell(csv, error))
            return false;
    } while (csv->at < csv->end && *csv->at++ == csv->delimiter);
    if (csv->at < csv->end && csv->at[-1] == '\r' && *csv->at == '\n')
        csv->at++;
    csv->filled = 0;
    for (char *cell = csv->text->str; cell < csv->text->str + csv->text->len;) {
        char *next = cell + strlen(cell) + 1;
        if (csv->cells->len == VB_TABLE_MAX_COLUMNS)
            return VB_FAIL(error, "%s:%zu: more than %d columns", csv->path, csv->row_line,
                           VB_TABLE_MAX_COLUMNS);
        g_ptr_array_add(csv->cells, g_strstrip(cell));
        if (*cell)
            csv->filled = csv->cells->len;
        cell = next;
    }
    return true;
}

/* Reads a row with the delimiter that splits it into the most cells. */
static bool read_widest_row(struct csv *csv, struct vb_error *error)
{
    struct csv best = *csv;
    size_t widest = 0;
    for (const char *delimiter = delimiters; *delimiter; delimiter++) {
        struct csv trial = *csv;
        trial.delimiter = *delimiter;
        bool splits = read_row(&trial, error) || trial.cells->len == VB_TABLE_MAX_COLUMNS;
        if (splits && trial.cells->len > widest) {
            widest = trial.cells->len;
            best.delimiter = *delimiter;
        }
    }
    *csv = best;
    return read_row(csv, error);
}

/* The header is the first line that has the columns asked for. If none has, the widest line is
 * the likeliest to be meant, and its complaint is the one to report. */
static bool find_header(struct csv *csv, const struct vb_table_visitor *visitor,
                        struct vb_error *error)
{
    struct vb_error complaint;
    size_t widest = 0;
    vb_error_set(&complaint, VB_ERROR_FAILED, "%s: the file is empty", csv->path);
    for (int i = 0; i < MAX_TITLE_LINES && csv->at < csv->end; i++) {
        if (!read_widest_row(csv, error))
            return false;
        if (visitor->header(visitor->context, (const char *const *)csv->cells->pdata, csv->filled,
                            error))
            return true;
        if (csv->filled > widest) {
            widest = csv->filled;
            complaint = *error;
            vb_error_prefix(&complaint, "%s:%zu", csv->path, csv->row_line);
        }
    }
    *error = complaint;
    return false;
}

static bool read_rows(struct csv *csv, size_t columns, bool keep_empty,
                      const struct vb_table_visitor *visitor, struct vb_error *error)
{
    while (csv->at < csv->end) {
        if (!read_row(csv, error))
            return false;
        if (csv->filled == 0 && (!keep_empty || csv->cells->len < columns))
            continue;
        if (csv->cells->len < columns || csv->filled > columns)
            return VB_FAIL(error, "%s:%zu: %u cells, but the table has %zu columns", csv->path,
                           csv->row_line, csv->cells->len, columns);
        if (!visitor->row(visitor->context, (const char *const *)csv->cells->pdata, error)) {
            vb_error_prefix(error, "%s:%zu", csv->path, csv->row_line);
            return false;
        }
    }
    return true;
}

bool vb_table_read_csv(const char *path, char **names, bool keep_empty,
                       const struct vb_table_visitor *visitor, struct vb_error *error)
{
    VB_AUTO_TEXT file = {0};
    if (!vb_text_read(&file, path, error) || !vb_text_check_utf8(&file, path, error))
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GPtrArray) cells = g_ptr_array_new();
    struct csv csv = {
        .path = path, .at = file.start, .end = file.end, .line = 1, .text = text, .cells = cells};
    if (!names)
        return find_header(&csv, visitor, error) &&
               read_rows(&csv, csv.filled, keep_empty, visitor, error);
    struct csv first = csv;
    size_t columns = g_strv_length(names);
    if (!read_widest_row(&first, error) ||
        !visitor->header(visitor->context, (const char *const *)names, columns, error))
        return false;
    csv.delimiter = first.delimiter;
    return read_rows(&csv, columns, keep_empty, visitor, error);
}
