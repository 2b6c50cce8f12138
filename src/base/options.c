#include "base/options.h"

#include <string.h>

#include "base/error.h"
#include "base/quantity.h"
#include "base/suggest.h"

static const struct {
    const char *placeholder, *expected;
} types[] = {
    [VB_OPTION_SWITCH] = {"on|off", "on or off"},
    [VB_OPTION_COUNT] = {"N", "a whole number such as 100, 100K or 1e6"},
    [VB_OPTION_BYTES] = {"SIZE", "a size such as 512M or 2GiB"},
    [VB_OPTION_REAL] = {"X", "a number"},
    [VB_OPTION_SECONDS] = {"TIME", "a time such as 200ms, 30s or 10m"},
    [VB_OPTION_TEXT] = {"TEXT", NULL},
    [VB_OPTION_LIST] = {"TEXT", NULL},
};

bool vb_same_name(const char *a, const char *b)
{
    for (; *a && *b; a++, b++)
        if (*a != *b && !(strchr("-_", *a) && strchr("-_", *b)))
            return false;
    return *a == *b;
}

const struct vb_option *vb_option_find(const struct vb_option *table, const char *name)
{
    for (; table && table->name; table++)
        if (vb_same_name(table->name, name))
            return table;
    return NULL;
}

const struct vb_option *vb_option_require(const struct vb_option *table, const char *what,
                                          const char *name, struct vb_error *error)
{
    const struct vb_option *option = vb_option_find(table, name);
    if (option)
        return option;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (; table && table->name; table++)
        g_ptr_array_add(names, (char *)table->name);
    g_ptr_array_add(names, NULL);
    vb_error_unknown_name(error, what, name, (const char *const *)names->pdata);
    return NULL;
}

bool vb_options_set_defaults(const struct vb_option *table, void *values, struct vb_error *error)
{
    for (; table && table->name; table++)
        if (table->fallback && !vb_option_set(table, values, table->fallback, error)) {
            vb_error_prefix(error, "the default of %s", table->name);
            return false;
        }
    return true;
}

static int position_in(const char *const *names, const char *text)
{
    for (int i = 0; names[i]; i++)
        if (g_ascii_strcasecmp(names[i], text) == 0)
            return i;
    return -1;
}

static bool parse_number(enum vb_option_type type, const char *text, void *slot, double *number)
{
    if (type == VB_OPTION_COUNT || type == VB_OPTION_BYTES) {
        uint64_t *whole = slot;
        if (!(type == VB_OPTION_COUNT ? vb_parse_count : vb_parse_bytes)(text, whole))
            return false;
        *number = (double)*whole;
        return true;
    }
    uint64_t count = 0;
    if (type == VB_OPTION_REAL && vb_parse_count(text, &count))
        *number = (double)count; /* a rate of 10K */
    else if (!(type == VB_OPTION_REAL ? vb_parse_real : vb_parse_seconds)(text, number))
        return false;
    *(double *)slot = *number;
    return true;
}

static bool check_range(const struct vb_option *option, const char *text, double number,
                        struct vb_error *error)
{
    if (number < option->min)
        return VB_BAD_USAGE(error, "%.200s is below the minimum, %.15g", text, option->min);
    if (option->max != 0 && number > option->max)
        return VB_BAD_USAGE(error, "%.200s is above the maximum, %.15g", text, option->max);
    return true;
}

bool vb_option_set(const struct vb_option *option, void *values, const char *text,
                   struct vb_error *error)
{
    static const char *const switches[] = {"off", "on", "false", "true", "no",
                                           "yes", "0",  "1",     NULL};
    void *slot = (char *)values + option->offset;
    double number = 0;
    int position = 0;
    switch (option->type) {
    case VB_OPTION_TEXT:
        *(const char **)slot = text;
        return true;
    case VB_OPTION_LIST: {
        struct vb_text_list *list = slot;
        if (list->count == VB_TEXT_LIST_MAX)
            return VB_BAD_USAGE(error, "more than %d values", VB_TEXT_LIST_MAX);
        list->items[list->count++] = text;
        return true;
    }
    case VB_OPTION_CHOICE:
        position = position_in(option->choices, text);
        if (position < 0) {
            vb_error_unknown_name(error, "value", text, option->choices);
            return false;
        }
        *(int *)slot = position;
        return true;
    case VB_OPTION_SWITCH:
        position = position_in(switches, text);
        if (position < 0)
            break;
        *(bool *)slot = position % 2;
        return true;
    default:
        if (parse_number(option->type, text, slot, &number))
            return check_range(option, text, number, error);
    }
    return VB_BAD_USAGE(error, "'%.200s' is not %s", text, types[option->type].expected);
}

char *vb_option_placeholder(const struct vb_option *option)
{
    if (option->placeholder)
        return g_strdup(option->placeholder);
    if (option->type == VB_OPTION_CHOICE)
        return g_strjoinv("|", (char **)option->choices);
    return g_strdup(types[option->type].placeholder);
}
