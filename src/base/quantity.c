#include "base/quantity.h"

#include <glib.h>
#include <math.h>
#include <string.h>

struct unit {
    const char *suffix;
    double factor;
};

/* Drops underscores between digits, and surrounding space. */
static char *without_separators(const char *text)
{
    char *copy = g_strstrip(g_strdup(text)), *to = copy;
    for (const char *from = copy; *from; from++)
        if (*from != '_' || to == copy || !g_ascii_isdigit(to[-1]) || !g_ascii_isdigit(from[1]))
            *to++ = *from;
    *to = '\0';
    return copy;
}

static bool parse_with_unit(const char *text, const struct unit *units, double *value)
{
    g_autofree char *number = without_separators(text);
    char *end = NULL;
    *value = g_ascii_strtod(number, &end);
    if (end == number || strpbrk(number, "xX"))
        return false;
    g_strchug(end);
    for (; *end && units && units->suffix; units++)
        if (g_ascii_strcasecmp(end, units->suffix) == 0) {
            *value *= units->factor;
            *end = '\0';
        }
    return !*end && isfinite(*value);
}

/* Plain digits are read as an integer, because a double cannot hold every 64-bit seed. */
static bool parse_whole(const char *text, const struct unit *units, bool round_down,
                        uint64_t *whole)
{
    g_autofree char *digits = without_separators(text);
    guint64 exact = 0;
    if (g_ascii_string_to_unsigned(digits, 10, 0, G_MAXUINT64, &exact, NULL)) {
        *whole = exact;
        return true;
    }
    double value = 0;
    if (!parse_with_unit(text, units, &value) || value < 0 || value > 0x1p53)
        return false;
    /* 1.1 * 1e6 is not quite whole in binary. */
    bool is_whole = fabs(value - round(value)) <= value * 0x1p-51;
    *whole = (uint64_t)(is_whole ? round(value) : value);
    return is_whole || round_down;
}

bool vb_parse_count(const char *text, uint64_t *count)
{
    static const struct unit units[] = {{"k", 1e3}, {"m", 1e6}, {"b", 1e9}, {"g", 1e9}, {0}};
    return parse_whole(text, units, false, count);
}

bool vb_parse_bytes(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {{"b", 1},        {"k", 0x1p10},
                                        {"kib", 0x1p10}, {"kb", 1e3},
                                        {"m", 0x1p20},   {"mib", 0x1p20},
                                        {"mb", 1e6},     {"g", 0x1p30},
                                        {"gib", 0x1p30}, {"gb", 1e9},
                                        {"t", 0x1p40},   {"tb", 1e12},
                                        {"tib", 0x1p40}, {0}};
    return parse_whole(text, units, true, bytes);
}

bool vb_parse_real(const char *text, double *real)
{
    return parse_with_unit(text, NULL, real);
}

bool vb_parse_seconds(const char *text, double *seconds)
{
    static const struct unit units[] = {{"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60},
                                        {"min", 60},  {"h", 3600},  {0}};
    return parse_with_unit(text, units, seconds) && *seconds >= 0;
}
