#include "engines/option_json.h"

#include <glib.h>
#include <inttypes.h>

#include "results/record.h"

static json_t *list_to_json(const struct vb_text_list *list)
{
    json_t *items = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(items, vb_json_setting(list->items[i]));
    return items;
}

json_t *vb_option_to_json(const struct vb_option *option, const void *values)
{
    const void *slot = (const char *)values + option->offset;
    switch (option->type) {
    case VB_OPTION_SWITCH:
        return json_boolean(*(const bool *)slot);
    case VB_OPTION_COUNT:
    case VB_OPTION_BYTES: {
        uint64_t whole = *(const uint64_t *)slot;
        return whole <= INT64_MAX ? json_integer((json_int_t)whole)
                                  : json_sprintf("%" PRIu64, whole);
    }
    case VB_OPTION_CHOICE:
        return json_string(option->choices[*(const int *)slot]);
    case VB_OPTION_TEXT:
        return vb_json_setting(*(const char *const *)slot);
    case VB_OPTION_LIST:
        return list_to_json(slot);
    default:
        return vb_json_real(*(const double *)slot);
    }
}
