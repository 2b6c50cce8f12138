#include "engines/settings.h"

#include <string.h>

#include "base/error.h"
#include "base/options.h"
#include "base/secret.h"
#include "engines/option_json.h"
#include "results/record.h"

static void note_value(struct vb_settings *settings, const struct vb_option *option)
{
    json_t *phase = option->flags & VB_OPTION_SEARCH_TIME ? settings->search : settings->build;
    json_object_set_new(phase, option->name, vb_option_to_json(option, settings->values));
}

bool vb_settings_init(struct vb_settings *settings, const struct vb_engine *engine,
                      struct vb_error *error)
{
    *settings = (struct vb_settings){.engine = engine,
                                     .values = g_malloc0(engine->params_size + 1),
                                     .extra = g_array_new(FALSE, FALSE, sizeof(struct vb_setting)),
                                     .given = g_array_new(FALSE, FALSE, sizeof(struct vb_setting)),
                                     .build = json_object(),
                                     .search = json_object(),
                                     .text = g_string_chunk_new(256)};
    if (!vb_options_set_defaults(engine->options, settings->values, error))
        return false;
    for (const struct vb_option *row = engine->options; row && row->name; row++)
        if (row->fallback)
            note_value(settings, row);
    return true;
}

void vb_settings_free(struct vb_settings *settings)
{
    if (!settings->engine)
        return;
    g_free(settings->values);
    g_array_unref(settings->extra);
    g_array_unref(settings->given);
    json_decref(settings->build);
    json_decref(settings->search);
    g_string_chunk_free(settings->text);
    *settings = (struct vb_settings){0};
}

/* No table gives the type of such a setting, so a number is whatever JSON reads as one. */
static json_t *extra_to_json(struct vb_setting setting)
{
    g_autofree char *whole = g_strconcat(setting.name, "=", setting.value, NULL);
    g_autofree char *told = vb_without_secrets(whole);
    const char *value = strchr(told, '=') ? strchr(told, '=') + 1 : told;
    json_auto_t *parsed = json_loads(value, JSON_DECODE_ANY, NULL);
    return json_is_number(parsed) ? json_incref(parsed) : vb_json_text(value);
}

static void replace_setting(GArray *list, struct vb_setting setting)
{
    for (unsigned i = 0; i < list->len; i++)
        if (strcmp(g_array_index(list, struct vb_setting, i).name, setting.name) == 0)
            g_array_remove_index(list, i);
    g_array_append_val(list, setting);
}

static void put_extra(struct vb_settings *settings, struct vb_setting setting)
{
    replace_setting(settings->extra, setting);
    replace_setting(settings->given, setting);
    json_object_del(setting.search_time ? settings->build : settings->search, setting.name);
    json_object_set_new(setting.search_time ? settings->search : settings->build, setting.name,
                        extra_to_json(setting));
}

bool vb_settings_put(struct vb_settings *settings, const char *name, const char *value,
                     bool search_time, struct vb_error *error)
{
    const struct vb_engine *engine = settings->engine;
    value = g_string_chunk_insert(settings->text, value);
    if ((engine->flags & VB_ENGINE_ANY_SETTING) && !vb_option_find(engine->options, name)) {
        name = g_string_chunk_insert(settings->text, name);
        put_extra(settings, (struct vb_setting){name, value, search_time});
        return true;
    }
    const struct vb_option *option = vb_option_require(engine->options, "parameter", name, error);
    if (!option) {
        vb_error_prefix(error, "%s", engine->name);
        return false;
    }
    if (search_time && !(option->flags & VB_OPTION_SEARCH_TIME))
        return VB_BAD_USAGE(error, "%s: %s shapes the index, so it is no search parameter",
                            engine->name, name);
    if (!vb_option_set(option, settings->values, value, error)) {
        vb_error_prefix(error, "%s: %s", engine->name, name);
        return false;
    }
    note_value(settings, option);
    replace_setting(settings->given, (struct vb_setting){option->name, value,
                                                         option->flags & VB_OPTION_SEARCH_TIME});
    return true;
}

bool vb_settings_put_count(struct vb_settings *settings, const char *name, uint64_t value,
                           struct vb_error *error)
{
    g_autofree char *text = g_strdup_printf("%" G_GUINT64_FORMAT, value);
    return vb_settings_put(settings, name, text, true, error);
}

bool vb_settings_put_all(struct vb_settings *settings, const struct vb_text_list *items,
                         bool search_time, struct vb_error *error)
{
    for (size_t i = 0; i < items->count; i++) {
        g_auto(GStrv) parts = g_strsplit(items->items[i], "=", 2);
        if (g_strv_length(parts) != 2 || !*g_strstrip(parts[0]))
            return VB_BAD_USAGE(error, "the setting '%.200s' is not NAME=VALUE", items->items[i]);
        if (!vb_settings_put(settings, parts[0], g_strstrip(parts[1]), search_time, error))
            return false;
    }
    return true;
}

bool vb_settings_copy(struct vb_settings *copy, const struct vb_settings *settings,
                      struct vb_error *error)
{
    bool ok = vb_settings_init(copy, settings->engine, error);
    for (unsigned i = 0; ok && i < settings->given->len; i++) {
        const struct vb_setting *setting = &g_array_index(settings->given, struct vb_setting, i);
        ok = vb_settings_put(copy, setting->name, setting->value, setting->search_time, error);
    }
    return ok;
}

bool vb_settings_check(const struct vb_settings *settings, struct vb_error *error)
{
    for (const struct vb_option *row = settings->engine->options; row && row->name; row++)
        if ((row->flags & VB_OPTION_REQUIRED) && !json_object_get(settings->build, row->name) &&
            !json_object_get(settings->search, row->name))
            return VB_BAD_USAGE(error, "%s needs the parameter %s: %s", settings->engine->name,
                                row->name, row->help ? row->help : "");
    return true;
}

struct vb_engine_params vb_settings_params(const struct vb_settings *settings)
{
    return (struct vb_engine_params){.values = settings->values,
                                     .extra = (const struct vb_setting *)settings->extra->data,
                                     .extra_count = settings->extra->len,
                                     .source = settings};
}
