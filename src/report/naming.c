/* Names engines as briefly as keeps them apart: by what differs between an engine's cases. */
#include <math.h>
#include <string.h>

#include "report/study.h"
#include "report/text.h"
#include "results/record.h"

/* What makes another engine of the same name, whatever its parameters. */
static const size_t traits[] = {
    offsetof(struct vb_result, engine),   offsetof(struct vb_result, backend),
    offsetof(struct vb_result, device),   offsetof(struct vb_result, version),
    offsetof(struct vb_result, revision), offsetof(struct vb_result, instructions),
    offsetof(struct vb_result, dtype),
};

/* Keys of a case that shape its build as parameters do. They are named only where they vary. */
static const struct {
    const char *name;
    size_t offset;
    bool makes_a_family; /* so that the charts show each value, and not just the fastest */
} build_keys[] = {
    {"build-threads", offsetof(struct vb_result, build_threads), true},
    {"seed", offsetof(struct vb_result, seed), false},
};

enum {
    TRAIT_COUNT = G_N_ELEMENTS(traits),
    BUILD_KEY_COUNT = G_N_ELEMENTS(build_keys)
};

/* The cases of an engine that have the same parameters and traits, and so the same names. */
struct variant {
    const struct vb_result *c;
    json_t *params, *search_params;
    struct engine *engine;
    const char *family, *setting, *choice;
};

struct engine {
    json_t *first_params; /* the first value seen of each */
    json_t *varying;      /* used as a set */
    const char *first_traits[TRAIT_COUNT];
    bool trait_varies[TRAIT_COUNT];
    double least_key[BUILD_KEY_COUNT], greatest_key[BUILD_KEY_COUNT];
};

static const char *trait(const struct vb_result *c, size_t i)
{
    /* An operator's type belongs to its case, not to its back end. */
    if (c->operator_name && traits[i] == offsetof(struct vb_result, dtype))
        return NULL;
    return G_STRUCT_MEMBER(const char *, c, traits[i]);
}

static double build_key(const struct vb_result *c, size_t i)
{
    return vb_number_at(c, build_keys[i].offset);
}

static guint hash_variant(gconstpointer key)
{
    const struct vb_result *c = key;
    return g_direct_hash(vb_base_name(c)) * 31 + g_direct_hash(c->params);
}

static gboolean same_variant(gconstpointer left, gconstpointer right)
{
    const struct vb_result *a = left, *b = right;
    for (size_t i = 0; i < TRAIT_COUNT; i++)
        if (trait(a, i) != trait(b, i))
            return FALSE;
    for (size_t i = 0; i < BUILD_KEY_COUNT; i++)
        if (fmax(build_key(a, i), -1) != fmax(build_key(b, i), -1))
            return FALSE;
    return a->label == b->label && a->params == b->params && a->search_params == b->search_params &&
           a->tuned_parameter == b->tuned_parameter;
}

static void free_variant(void *data)
{
    struct variant *variant = data;
    json_decref(variant->params);
    json_decref(variant->search_params);
    g_free(variant);
}

static void free_engine(void *data)
{
    struct engine *engine = data;
    json_decref(engine->first_params);
    json_decref(engine->varying);
    g_free(engine);
}

static void note_differences(struct engine *engine, const struct variant *variant)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (variant->params, name, value) {
        const json_t *first = json_object_get(engine->first_params, name);
        if (!first)
            json_object_set(engine->first_params, name, value);
        else if (!json_equal(first, value))
            json_object_set(engine->varying, name, value);
    }
    for (size_t i = 0; i < TRAIT_COUNT; i++) {
        const char *text = trait(variant->c, i);
        if (!engine->first_traits[i])
            engine->first_traits[i] = text;
        engine->trait_varies[i] |= text && text != engine->first_traits[i];
    }
    for (size_t i = 0; i < BUILD_KEY_COUNT; i++) {
        engine->least_key[i] = fmin(engine->least_key[i], build_key(variant->c, i));
        engine->greatest_key[i] = fmax(engine->greatest_key[i], build_key(variant->c, i));
    }
}

static struct variant *add_variant(GHashTable *engines, const struct vb_result *c)
{
    struct engine *engine = g_hash_table_lookup(engines, vb_base_name(c));
    if (!engine) {
        engine = g_new(struct engine, 1);
        *engine = (struct engine){.first_params = json_object(), .varying = json_object()};
        for (size_t i = 0; i < BUILD_KEY_COUNT; i++)
            engine->least_key[i] = INFINITY;
        g_hash_table_insert(engines, (void *)vb_base_name(c), engine);
    }
    struct variant *variant = g_new(struct variant, 1);
    *variant = (struct variant){.c = c,
                                .params = json_loads(c->params, 0, NULL),
                                .search_params = json_loads(c->search_params, 0, NULL),
                                .engine = engine};
    note_differences(engine, variant);
    return variant;
}

static void append_parameter(GString *text, const char *name, const json_t *value)
{
    g_autofree char *dumped =
        json_is_string(value)
            ? NULL
            : json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));
    vb_append(text, text->len ? " " : "", name, "=", dumped ? dumped : json_string_value(value),
              NULL);
}

/* A Faiss factory key without its sizes: "IVF1024,PQ32" is of the family "IVF,PQ". */
static void append_algorithm(GString *family, const char *key)
{
    g_string_append_c(family, ' ');
    for (; *key; key++)
        if (!g_ascii_isdigit(*key))
            g_string_append_c(family, *key);
}

static void append_build_keys(const struct variant *variant, GString *family, GString *setting,
                              GString *choice)
{
    for (size_t i = 0; i < BUILD_KEY_COUNT; i++) {
        double value = build_key(variant->c, i);
        if (isnan(value) || variant->engine->least_key[i] == variant->engine->greatest_key[i])
            continue;
        g_autofree char *text = g_strdup_printf("%s=%.0f", build_keys[i].name, value);
        vb_append_item(setting, " ", text);
        vb_append_item(build_keys[i].makes_a_family ? family : choice, " ", text);
    }
}

static void name_variant(struct variant *variant, GStringChunk *strings)
{
    const struct vb_result *c = variant->c;
    g_autoptr(GString) family = g_string_new(vb_base_name(c));
    g_autoptr(GString) setting = g_string_new(NULL);
    g_autoptr(GString) choice = g_string_new(NULL);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (variant->params, name, value) {
        if (json_is_null(value))
            continue;
        append_parameter(setting, name, value);
        bool varies = json_object_get(variant->engine->varying, name);
        bool is_key = strcmp(name, "key") == 0 && json_is_string(value);
        bool is_kind = !json_is_number(value) && !vb_json_lists(variant->search_params, name);
        if (is_key && (varies || !c->label))
            append_algorithm(family, json_string_value(value));
        if (is_kind && varies && !is_key)
            append_parameter(family, name, value);
        else if (varies || is_key || vb_text_is(c->tuned_parameter, name))
            append_parameter(choice, name, value);
    }
    append_build_keys(variant, family, setting, choice);
    for (size_t i = 0; i < TRAIT_COUNT; i++)
        if (variant->engine->trait_varies[i])
            vb_append_item(family, " ", trait(c, i));
    variant->family = g_string_chunk_insert_const(strings, family->str);
    variant->setting = g_string_chunk_insert_const(strings, setting->str);
    variant->choice = g_string_chunk_insert_const(strings, choice->str);
}

void vb_study_name_engines(struct vb_study *study)
{
    g_autoptr(GHashTable) engines = g_hash_table_new_full(NULL, NULL, NULL, free_engine);
    g_autoptr(GHashTable) variants =
        g_hash_table_new_full(hash_variant, same_variant, NULL, free_variant);
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    size_t count = study->cases->items->len;
    for (size_t i = 0; i < count; i++) {
        const struct vb_result *c = study->points[i].c;
        if (!g_hash_table_contains(variants, c))
            g_hash_table_insert(variants, (void *)c, add_variant(engines, c));
    }
    for (size_t i = 0; i < count; i++) {
        struct vb_point *point = &study->points[i];
        struct variant *variant = g_hash_table_lookup(variants, point->c);
        if (!variant->family)
            name_variant(variant, study->strings);
        if (!g_hash_table_contains(numbers, variant->family))
            g_hash_table_insert(numbers, (void *)variant->family,
                                GUINT_TO_POINTER(g_hash_table_size(numbers)));
        point->family_number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, variant->family));
        point->facets[VB_FACET_FAMILY] = variant->family;
        point->facets[VB_FACET_SETTING] = variant->setting;
        point->choice = variant->choice;
    }
}
