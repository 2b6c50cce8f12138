/* Decides which columns hold the vector. A column is left out unasked only if it is text or its
 * name says so; where a number may be an id, the user is asked. */
#include <string.h>

#include "formats/delimited.h"

struct table {
    const struct vb_reader *reader;
    const struct vb_column *columns;
    size_t count;
};

static bool is_named(struct vb_span name, const char *word)
{
    return vb_span_is_one_of(name, (const char *const[]){word, NULL});
}

bool vb_delimited_is_label(struct vb_span name)
{
    static const char *const words[] = {
        "",      "id",    "ids",        "index",        "idx",
        "key",   "row",   "name",       "word",         "text",
        "token", "label", "unnamed: 0", "unnamed: 0.1", "__index_level_0__",
        NULL};
    return vb_span_is_one_of(name, words) ||
           (name.end - name.at >= 3 && is_named((struct vb_span){name.end - 3, name.end}, "_id"));
}

static size_t count_numbers(const struct vb_column *column)
{
    return column->kinds[VB_CELL_WHOLE] + column->kinds[VB_CELL_FRACTION];
}

static bool holds_lists(const struct vb_column *column)
{
    return column->kinds[VB_CELL_LIST] > count_numbers(column) + column->kinds[VB_CELL_ODD] &&
           column->kinds[VB_CELL_LIST] >= column->kinds[VB_CELL_TEXT];
}

static bool holds_text(const struct vb_column *column)
{
    return column->kinds[VB_CELL_TEXT] > count_numbers(column) + column->kinds[VB_CELL_ODD];
}

/* Whether two names differ in a number only, as x1 and x2 do. */
static bool names_match(struct vb_span a, struct vb_span b)
{
    bool numbered = false;
    while (a.at != a.end && b.at != b.end) {
        if (g_ascii_isdigit(*a.at) && g_ascii_isdigit(*b.at)) {
            numbered = true;
            while (a.at < a.end && g_ascii_isdigit(*a.at))
                a.at++;
            while (b.at < b.end && g_ascii_isdigit(*b.at))
                b.at++;
        } else if (*a.at++ != *b.at++) {
            return false;
        }
    }
    return numbered && a.at == a.end && b.at == b.end;
}

static bool is_in_series(const struct table *table, size_t i)
{
    const struct vb_column *column = &table->columns[i];
    return (i > 0 && names_match(column->name, column[-1].name)) ||
           (i + 1 < table->count && names_match(column->name, column[1].name));
}

static bool is_surely_no_value(const struct table *table, size_t i)
{
    const struct vb_column *column = &table->columns[i];
    bool unnamed = column->name.at == column->name.end;
    if (vb_delimited_is_label(column->name) && !(unnamed && column->kinds[VB_CELL_FRACTION]))
        return true;
    return holds_text(column) && !(is_in_series(table, i) && column->kinds[VB_CELL_FRACTION]);
}

struct range {
    size_t first, end;
    bool has_fractions, has_series;
};

static bool is_doubtful(const struct table *table, const struct range *range, size_t i)
{
    const struct vb_column *column = &table->columns[i];
    bool in_series = is_in_series(table, i), is_first = i == range->first;
    if (!count_numbers(column) || (range->has_series && !in_series))
        return !in_series;
    if (column->kinds[VB_CELL_FRACTION])
        return false;
    if (in_series)
        return is_first && range->has_fractions && !column->repeats;
    return range->has_fractions || (is_first && !column->repeats);
}

static bool ask_about(const struct table *table, const struct range *all, size_t doubtful,
                      size_t first, size_t end, struct vb_error *error)
{
    const struct vb_column *column = &table->columns[doubtful];
    const char *name = table->reader->name;
    g_autofree char *example = vb_span_excerpt(column->name.at      ? column->name
                                               : column->example.at ? column->example
                                                                    : (struct vb_span){name, name});
    return VB_BAD_USAGE(
        error,
        "%s: is column %zu ('%s') an id or a label, or part of the vector? "
        "Write %s:columns=%zu-%zu to leave it out, or %s:columns=%zu-%zu to keep it",
        table->reader->file.path, doubtful + 1, example, name, first + 1, end, name, all->first + 1,
        all->end);
}

static bool pick_numbers(const struct table *table, struct vb_delimited_plan *plan,
                         struct vb_error *error)
{
    struct range all = {.end = table->count};
    while (all.first < all.end && is_surely_no_value(table, all.first))
        all.first++;
    while (all.first < all.end && is_surely_no_value(table, all.end - 1))
        all.end--;
    if (all.first == all.end)
        return VB_FAIL(error,
                       "%s: no column holds vectors; %s:columns=FIRST-LAST names those that do",
                       table->reader->file.path, table->reader->name);
    for (size_t i = all.first; i < all.end; i++) {
        all.has_fractions |= table->columns[i].kinds[VB_CELL_FRACTION] > 0;
        all.has_series |= is_in_series(table, i);
    }
    size_t first = all.first, end = all.end;
    while (first + 1 < end && (is_surely_no_value(table, first) || is_doubtful(table, &all, first)))
        first++;
    while (first + 1 < end &&
           (is_surely_no_value(table, end - 1) || is_doubtful(table, &all, end - 1)))
        end--;
    if (first != all.first || end != all.end)
        return ask_about(table, &all, first != all.first ? all.first : all.end - 1, first, end,
                         error);
    for (size_t i = first; i < end; i++)
        if (is_surely_no_value(table, i))
            return VB_BAD_USAGE(error,
                                "%s: column %zu holds text or ids, between columns of numbers; "
                                "%s:columns=FIRST-LAST names those of the vector",
                                table->reader->file.path, i + 1, table->reader->name);
    plan->first = first, plan->count = end - first;
    return true;
}

static bool pick_unasked(const struct table *table, struct vb_delimited_plan *plan,
                         struct vb_error *error)
{
    size_t lists = 0, fractions = 0;
    for (size_t i = table->count; i-- > 0;) {
        fractions += table->columns[i].kinds[VB_CELL_FRACTION] > 0 || is_in_series(table, i);
        if (holds_lists(&table->columns[i]))
            lists++, plan->first = i, plan->count = 1;
    }
    if (!lists)
        return pick_numbers(table, plan, error);
    return (lists == 1 && fractions < table->columns[plan->first].list_length) ||
           VB_BAD_USAGE(error,
                        "%s: more than one column could hold the vectors; write "
                        "%s:columns=%zu for the first list, or another number, name or range",
                        table->reader->file.path, table->reader->name, plan->first + 1);
}

/* `wanted` is N, FIRST-LAST, FIRST- or a name. */
static bool pick_wanted(const struct table *table, const char *wanted,
                        struct vb_delimited_plan *plan, struct vb_error *error)
{
    uint64_t first = 0, last = 0;
    if (g_ascii_isdigit(*wanted) && !wanted[strspn(wanted, "0123456789-")]) {
        char *rest = NULL;
        last = first = g_ascii_strtoull(wanted, &rest, 10);
        if (*rest)
            last = rest[1] ? g_ascii_strtoull(rest + 1, NULL, 10) : table->count;
    }
    for (size_t i = 0; !last && i < table->count; i++)
        if (is_named(table->columns[i].name, wanted))
            first = last = i + 1;
    plan->first = first - 1, plan->count = last - first + 1;
    return (first >= 1 && first <= last && last <= table->count) ||
           VB_BAD_USAGE(error,
                        "%s: has no column '%s'; give a name from its header, or a number or "
                        "range within 1-%zu",
                        table->reader->file.path, wanted, table->count);
}

bool vb_delimited_pick_columns(const struct vb_reader *reader, const struct vb_column *columns,
                               const char *wanted, struct vb_delimited_plan *plan,
                               struct vb_error *error)
{
    const struct table table = {reader, columns, plan->columns};
    if (!(wanted ? pick_wanted(&table, wanted, plan, error) : pick_unasked(&table, plan, error)))
        return false;
    plan->is_list = plan->count == 1 && holds_lists(&columns[plan->first]);
    plan->dim = plan->is_list ? columns[plan->first].list_length : plan->count;
    return true;
}
