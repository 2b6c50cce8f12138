#include "formats/delimited.h"

#include <string.h>

/* A list in brackets is one cell even if nobody quoted it. */
static const char *pass_list(const char *at, const char *end)
{
    int closer = at == end ? 0 : *at == '[' ? ']' : *at == '{' ? '}' : *at == '(' ? ')' : 0;
    if (!closer)
        return at;
    const char *first = vb_skip_spaces(at + 1, end);
    if (first == end || !*first || !strchr("0123456789+-.[", *first))
        return at;
    const char *reopened = memchr(first + 1, *at, end - first - 1);
    const char *closed = memchr(first, closer, (reopened ? reopened : end) - first);
    return closed ? closed : at;
}

struct vb_span vb_delimited_cell(struct vb_span *rest, char delimiter)
{
    const char *start = vb_skip_spaces(rest->at, rest->end), *from = pass_list(start, rest->end);
    const char *stop = delimiter == ' ' ? memchr(from, ' ', rest->end - from)
                                        : vb_cell_end(from, rest->end, delimiter);
    stop = stop ? stop : rest->end;
    bool is_last = (delimiter == ' ' ? vb_skip_spaces(stop, rest->end) : stop) == rest->end;
    rest->at = is_last ? NULL : stop + 1;
    return vb_cell_inside((struct vb_span){start, stop});
}

static bool refuse_width(const struct vb_delimited_plan *plan, struct vb_span record,
                         struct vb_error *error)
{
    size_t cells = 0;
    for (; record.at; cells++)
        vb_delimited_cell(&record, plan->delimiter);
    return VB_FAIL(error, "has %zu column%s, expected %zu", cells, cells == 1 ? "" : "s",
                   plan->columns);
}

/* Some of GloVe's tokens have spaces in them. */
static void pass_rest_of_token(const struct vb_delimited_plan *plan, struct vb_span *rest)
{
    const struct vb_decimal_syntax any = {VB_FLOAT64, plan->numbers.point};
    for (struct vb_span ahead = *rest; ahead.at; *rest = ahead) {
        struct vb_span cell = vb_delimited_cell(&ahead, ' ');
        if (vb_decimal_read(cell.at, any, &(double){0}) == cell.end)
            return;
    }
}

static bool parse_list(const struct vb_delimited_plan *plan, struct vb_span cell, void *values,
                       struct vb_error *error)
{
    if (cell.at == cell.end)
        return VB_FAIL(error, "column %zu is empty", plan->first + 1);
    return vb_decimal_read_vector(&cell, plan->numbers.dtype, values, plan->dim, error) &&
           (cell.at == cell.end ||
            VB_FAIL(error, "column %zu has more text after its vector", plan->first + 1));
}

/* Sets `*count` to the cells that there were. */
static bool parse_values(const struct vb_delimited_plan *plan, struct vb_span *rest, char *values,
                         size_t *count, struct vb_error *error)
{
    struct vb_decimal_syntax unquoted = plan->numbers;
    unquoted.point = plan->delimiter == ',' ? '.' : unquoted.point;
    size_t size = vb_dtype_size(unquoted.dtype);
    for (*count = 0; rest->at && *count < plan->dim; ++*count) {
        *count += vb_decimal_read_run(&rest->at, plan->delimiter, unquoted, values + *count * size,
                                      plan->dim - 1 - *count);
        if (plan->delimiter == ' ' && rest->at == rest->end)
            break;
        struct vb_span cell = vb_delimited_cell(rest, plan->delimiter);
        if (vb_decimal_read(cell.at, plan->numbers, values + *count * size) != cell.end) {
            g_autofree char *complaint = vb_decimal_complaint(cell, plan->numbers);
            return VB_FAIL(error, "column %zu %s", plan->first + *count + 1, complaint);
        }
    }
    return true;
}

static bool has_only_delimiters(const struct vb_delimited_plan *plan, struct vb_span record)
{
    while (record.at < record.end && (*record.at == plan->delimiter || *record.at == ' '))
        record.at++;
    return record.at == record.end;
}

/* Looks at the first cell before the vector that is not empty. */
static bool is_labelled_total(const struct vb_delimited_plan *plan, struct vb_span record)
{
    static const char *const words[] = {"total", "totals",  "subtotal", "grand total",
                                        "sum",   "average", "mean",     NULL};
    struct vb_span label = {0};
    for (size_t column = 0; record.at && column < plan->first && label.at == label.end; column++)
        label = vb_delimited_cell(&record, plan->delimiter);
    if (label.at != label.end && label.end[-1] == ':')
        label.end--;
    return vb_span_is_one_of(label, words);
}

static enum vb_record_kind kind_of(const void *context, struct vb_span record)
{
    const struct vb_delimited_plan *plan = context;
    size_t length = record.end - record.at;
    if (length == (size_t)(plan->header.end - plan->header.at) &&
        memcmp(record.at, plan->header.at, length) == 0)
        return VB_RECORD_NO_ROW; /* files were joined with cat */
    /* A row that only lacked its vector would still have its other cells. */
    if (has_only_delimiters(plan, record))
        return plan->count < plan->columns ? VB_RECORD_NO_ROW : VB_RECORD_FOOTER;
    if (plan->keeps_totals == VB_YES || !is_labelled_total(plan, record))
        return VB_RECORD_ROW;
    if (plan->keeps_totals == VB_NO)
        return VB_RECORD_NO_ROW;
    return plan->has_ids ? VB_RECORD_FOOTER : VB_RECORD_TOTAL;
}

static bool parse_row(const void *context, struct vb_span record, void *values,
                      struct vb_error *error)
{
    const struct vb_delimited_plan *plan = context;
    struct vb_span rest = record;
    if (has_only_delimiters(plan, record))
        return VB_FAIL(error, "every cell is empty; unless a vector is missing, delete the line");
    if (plan->has_ids && plan->keeps_totals == VB_UNSAID && is_labelled_total(plan, record))
        return VB_FAIL(error, "may hold totals; add :totals=skip or :totals=keep to the name");
    size_t column = 0, count = 1;
    for (; rest.at && column < plan->first; column++)
        vb_delimited_cell(&rest, plan->delimiter);
    if (plan->delimiter == ' ' && plan->first == 1 && !plan->is_list) {
        struct vb_span after_token = rest;
        pass_rest_of_token(plan, &after_token);
        /* Unless that leaves a whole vector, a value is at fault. */
        if (after_token.at != rest.at && after_token.at &&
            vb_span_count(after_token, ' ') + 1 -
                    (after_token.at < after_token.end && after_token.end[-1] == ' ') >=
                plan->columns - 1)
            rest = after_token;
    }
    if (!rest.at)
        return refuse_width(plan, record, error);
    if (!(plan->is_list ? parse_list(plan, vb_delimited_cell(&rest, plan->delimiter), values, error)
                        : parse_values(plan, &rest, values, &count, error)))
        return false;
    for (column += count; rest.at && count == plan->count; column++) {
        struct vb_span cell = vb_delimited_cell(&rest, plan->delimiter);
        if (column >= plan->columns && cell.at != cell.end)
            return refuse_width(plan, record, error);
    }
    return column >= plan->columns || refuse_width(plan, record, error);
}

static bool read_header(struct vb_reader *reader, struct vb_error *error)
{
    static const struct vb_text_syntax syntax = {vb_delimited_study, parse_row, kind_of};
    return vb_lines_open(reader, &syntax, error);
}

const struct vb_format vb_format_text = {
    .name = "text", .read_header = read_header, .has_parts = true};
