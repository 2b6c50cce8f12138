#include "quality/contender.h"

#include <string.h>

#include "base/error.h"
#include "base/options.h"
#include "base/secret.h"
#include "base/threads.h"

static const char *const metrics[] = {"l2", "ip", "cosine", NULL};

#define ROW(flag, kind, field) \
    .name = (flag), .type = VB_OPTION_##kind, .offset = offsetof(struct vb_contender_params, field)

/* clang-format off */
const struct vb_option vb_contender_options[] = {
    {ROW("engine", LIST, engines), .placeholder = "E",
     .help = "an engine with any settings, as \"graph itopk_size=32 layer=service\"; repeat it"},
    {ROW("layer", CHOICE, layer), .choices = vb_layer_names, .fallback = "index",
     .help = "for the engines that name none"},
    {ROW("metric", CHOICE, metric), .choices = metrics, .fallback = "cosine",
     .help = "the distance"},
    {ROW("build-threads", COUNT, build_threads), .min = 1, .max = VB_MAX_THREADS,
     .help = "threads for a build (default: every CPU)"},
    {ROW("engine-timeout", SECONDS, timeout), .fallback = "12h", .min = 0.001,
     .help = "limit on each build, and on each 1,000 searches"},
    {0},
};

/* Settings that are not the engine's own. */
static const struct vb_option own_options[] = {
    {.name = "layer", .type = VB_OPTION_CHOICE, .choices = vb_layer_names,
     .offset = offsetof(struct vb_contender, spec.layer)},
    {.name = "isolation", .type = VB_OPTION_CHOICE, .choices = vb_isolation_names,
     .offset = offsetof(struct vb_contender, isolation)},
    {0},
};
/* clang-format on */

static void clear(void *item)
{
    struct vb_contender *contender = item;
    g_free(contender->label);
    g_strfreev(contender->words);
}

static bool take_setting(struct vb_contender *contender, const char *word, struct vb_error *error)
{
    g_auto(GStrv) parts = g_strsplit(word, "=", 2);
    const struct vb_option *own =
        g_strv_length(parts) == 2 ? vb_option_find(own_options, parts[0]) : NULL;
    struct vb_text_list *set = &contender->spec.set;
    if (own)
        return vb_option_set(own, contender, parts[1], error);
    if (set->count == VB_TEXT_LIST_MAX)
        return VB_BAD_USAGE(error, "an engine takes at most %d settings", VB_TEXT_LIST_MAX);
    set->items[set->count++] = word;
    return true;
}

static char *label_of(const struct vb_contender *contender)
{
    const struct vb_case *spec = &contender->spec;
    g_autoptr(GString) label = g_string_new(spec->engine);
    for (size_t i = 0; i < spec->set.count; i++) {
        g_autofree char *setting = vb_without_secrets(spec->set.items[i]);
        g_string_append_printf(label, " %s", setting);
    }
    if (spec->layer != VB_LAYER_INDEX)
        g_string_append_printf(label, " layer=%s", vb_layer_names[spec->layer]);
    if (contender->isolation != VB_ISOLATE_AUTO)
        g_string_append_printf(label, " isolation=%s", vb_isolation_names[contender->isolation]);
    return g_utf8_make_valid(label->str, -1);
}

static bool parse(struct vb_contender *contender, const char *text,
                  const struct vb_contender_params *params, uint64_t k, struct vb_error *error)
{
    struct vb_case *spec = &contender->spec;
    if (!g_shell_parse_argv(text, NULL, &contender->words, NULL))
        return VB_BAD_USAGE(error, "--engine: the text is empty, or has an unclosed quote");
    if (!vb_options_set_defaults(vb_case_options, spec, error))
        return false;
    spec->engine = contender->words[0];
    spec->layer = params->layer;
    spec->metric = params->metric;
    spec->build_threads = params->build_threads;
    spec->timeout = params->timeout;
    spec->k = k;
    for (char **word = contender->words + 1; *word; word++)
        if (!take_setting(contender, *word, error)) {
            vb_error_prefix(error, "%s", spec->engine);
            return false;
        }
    contender->label = label_of(contender);
    enum vb_isolation isolation = contender->isolation;
    return vb_case_check(spec, error) && vb_isolation_choose(spec, &isolation, error);
}

/* An engine that is named twice runs once. */
static bool add(GArray *list, const char *text, const struct vb_contender_params *params,
                uint64_t k, struct vb_error *error)
{
    g_array_set_size(list, list->len + 1);
    struct vb_contender *all = (struct vb_contender *)list->data, *last = &all[list->len - 1];
    if (!parse(last, text, params, k, error))
        return false;
    for (const struct vb_contender *other = all; other < last; other++)
        if (strcmp(other->label, last->label) == 0) {
            g_array_set_size(list, list->len - 1);
            break;
        }
    return true;
}

GArray *vb_contenders_parse(const struct vb_contender_params *params, uint64_t k, bool with_exact,
                            struct vb_error *error)
{
    g_autoptr(GArray) list = g_array_new(FALSE, TRUE, sizeof(struct vb_contender));
    g_array_set_clear_func(list, clear);
    bool ok = !with_exact || add(list, "flat layer=index", params, k, error);
    if (!params->engines.count)
        ok = ok && add(list, "flat", params, k, error);
    for (size_t i = 0; ok && i < params->engines.count; i++)
        ok = add(list, params->engines.items[i], params, k, error);
    return ok ? g_steal_pointer(&list) : NULL;
}
