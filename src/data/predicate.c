#include "data/predicate.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/suggest.h"

/* SQL's three values, ordered so that `and` is the least and `or` the greatest. */
enum verdict {
    NO,
    UNKNOWN,
    YES
};

static bool parse_date(const char *text, long double *seconds)
{
    if (strlen(text) < 10 || text[4] != '-' || text[7] != '-')
        return false;
    g_autofree char *full = g_strconcat(text, text[10] ? "" : "T00:00:00", NULL);
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(full, utc);
    if (date)
        *seconds = g_date_time_to_unix(date) + g_date_time_get_microsecond(date) * 1e-6L;
    return date != NULL;
}

bool vb_value_parse(const char *text, enum vb_value_type type, long double *number)
{
    if (type == VB_VALUE_DATE)
        return parse_date(text, number);
    char *end = NULL;
    errno = 0;
    *number = *text == '-' ? (long double)g_ascii_strtoll(text, &end, 10)
                           : (long double)g_ascii_strtoull(text, &end, 10);
    if (*end || errno)
        *number = g_ascii_strtod(text, &end);
    return end != text && !*end && !isnan(*number) && !strpbrk(text, "xX");
}

static size_t count_matches(const char *column, const char *const *names, size_t count,
                            int (*compare)(const char *, const char *), size_t *position)
{
    size_t matches = 0;
    for (size_t i = 0; i < count; i++)
        if (compare(column, names[i]) == 0) {
            *position = i;
            matches++;
        }
    return matches;
}

bool vb_predicate_bind(struct vb_predicate *predicate, const char *const *names, size_t count,
                       struct vb_error *error)
{
    if (predicate->operands) {
        for (size_t i = 0; i < predicate->operands->len; i++)
            if (!vb_predicate_bind(predicate->operands->pdata[i], names, count, error))
                return false;
        return true;
    }
    const char *column = predicate->column;
    size_t matches = count_matches(column, names, count, strcmp, &predicate->position);
    if (!matches)
        matches = count_matches(column, names, count, g_ascii_strcasecmp, &predicate->position);
    if (matches)
        return matches == 1 || VB_FAIL(error, "%zu columns are named '%.200s'", matches, column);
    g_autofree const char **valid = g_new0(const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        valid[i] = names[i];
    vb_error_unknown_name(error, "column", column, valid);
    return false;
}

static bool is_one_of(const char *text, const char *const *words)
{
    for (; *words; words++)
        if (g_ascii_tolower(*text) == **words && g_ascii_strcasecmp(text, *words) == 0)
            return true;
    return false;
}

static bool is_unset(const char *cell)
{
    static const char *const spellings[] = {"", "none", "null", "nan", "na", "n/a", "#n/a", NULL};
    return is_one_of(cell, spellings);
}

static bool is_under(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    length -= length && folder[length - 1] == '/';
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
}

static bool same_text(struct vb_predicate *condition, const char *cell)
{
    static const char *const booleans[] = {"true", "false", NULL};
    if (g_ascii_strcasecmp(cell, condition->value) != 0)
        return false;
    if (strcmp(cell, condition->value) == 0 || is_one_of(cell, booleans))
        return condition->matched = true;
    if (!condition->near_miss)
        condition->near_miss = g_strdup(cell);
    return false;
}

static bool compare(struct vb_predicate *condition, const char *cell, enum verdict *verdict,
                    struct vb_error *error)
{
    unsigned order = VB_GREATER;
    long double number = 0;
    *verdict = UNKNOWN;
    if (condition->type == VB_VALUE_TEXT && same_text(condition, cell)) {
        order = VB_EQUAL;
    } else if (is_unset(cell)) {
        return true;
    } else if (condition->type != VB_VALUE_TEXT) {
        if (!vb_value_parse(cell, condition->type, &number))
            return VB_FAIL(error, "%.200s is '%.200s', which is not %s", condition->column, cell,
                           condition->type == VB_VALUE_DATE
                               ? "a date such as 2024-01-31"
                               : "a number such as 1234.5; to match text, quote the value");
        if (number <= condition->number)
            order = number < condition->number ? VB_LESS : VB_EQUAL;
    }
    *verdict = order & condition->accepted ? YES : NO;
    return true;
}

/* Every operand is tested, so that a bad cell is found wherever it is. */
static bool judge(struct vb_predicate *predicate, const char *const *cells, enum verdict *verdict,
                  struct vb_error *error)
{
    const char *cell = cells[predicate->position];
    g_autofree char *composed = predicate->is_accented ? vb_text_compose(cell) : NULL;
    cell = composed ? composed : cell;
    switch (predicate->kind) {
    case VB_PREDICATE_COMPARE:
        return compare(predicate, cell, verdict, error);
    case VB_PREDICATE_IS_NULL:
        *verdict = is_unset(cell) ? YES : NO;
        return true;
    case VB_PREDICATE_UNDER:
        *verdict = is_unset(cell) ? UNKNOWN : is_under(cell, predicate->value) ? YES : NO;
        return true;
    default:
        *verdict = predicate->kind == VB_PREDICATE_OR ? NO : YES;
    }
    for (size_t i = 0; i < predicate->operands->len; i++) {
        enum verdict one = UNKNOWN;
        if (!judge(predicate->operands->pdata[i], cells, &one, error))
            return false;
        *verdict = predicate->kind == VB_PREDICATE_OR ? MAX(*verdict, one) : MIN(*verdict, one);
    }
    if (predicate->kind == VB_PREDICATE_NOT)
        *verdict = YES - *verdict;
    return true;
}

bool vb_predicate_test(struct vb_predicate *predicate, const char *const *cells, bool *passes,
                       struct vb_error *error)
{
    enum verdict verdict = UNKNOWN;
    bool ok = judge(predicate, cells, &verdict, error);
    *passes = verdict == YES;
    return ok;
}

bool vb_predicate_check_spelling(const struct vb_predicate *predicate, struct vb_error *error)
{
    for (size_t i = 0; predicate->operands && i < predicate->operands->len; i++)
        if (!vb_predicate_check_spelling(predicate->operands->pdata[i], error))
            return false;
    return predicate->matched || !predicate->near_miss ||
           VB_BAD_USAGE(error, "%.200s is never '%.200s'; did you mean '%.200s'?",
                        predicate->column, predicate->value, predicate->near_miss);
}
