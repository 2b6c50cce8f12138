/* Recipes from a YAML file: a list of maps, bare or under the key "cases". */
#include "base/suggest.h"
#include "base/yaml.h"
#include "ops/recipe.h"

/* A scalar, or a list of scalars, as a flag would spell it. Release with g_free. */
static char *spell(const struct vb_yaml *node, const char *name, struct vb_error *error)
{
    g_autoptr(GString) text = g_string_new(name);
    bool is_list = node->kind == VB_YAML_LIST;
    g_string_append(text, name ? "=" : "");
    for (size_t i = 0; i < (is_list ? node->count : 1); i++) {
        const struct vb_yaml *item = is_list ? node->items[i] : node;
        if (!vb_yaml_expect(item, VB_YAML_SCALAR, error))
            return NULL;
        g_string_append_printf(text, "%s%s", i ? "," : "", item->text);
    }
    g_string_append(text, is_list && !node->count ? "[]" : "");
    return g_strdup(text->str);
}

static bool apply(struct vb_recipe *recipe, enum vb_recipe_key key, const struct vb_yaml *node,
                  const char *name, struct vb_error *error)
{
    g_autofree char *text = spell(node, name, error);
    if (!text)
        return false;
    if (vb_recipe_set(recipe, key, text, error))
        return true;
    vb_error_prefix(error, "%s", vb_recipe_keys[key]);
    return vb_yaml_locate(node, error);
}

/* A map gives a value for each tensor or attribute that it names. */
static bool apply_entry(struct vb_recipe *recipe, enum vb_recipe_key key,
                        const struct vb_yaml *entry, struct vb_error *error)
{
    if (entry->kind != VB_YAML_MAP)
        return apply(recipe, key, entry, NULL, error);
    for (size_t i = 0; i < entry->count; i++)
        if (!apply(recipe, key, entry->items[i], entry->items[i]->key, error))
            return false;
    return true;
}

static bool load_case(const struct vb_yaml *map, GArray *recipes, struct vb_error *error)
{
    static const struct vb_option op_key[] = {{.name = "op", .type = VB_OPTION_TEXT}, {0}};
    const char *name = NULL;
    if (!vb_yaml_expect(map, VB_YAML_MAP, error) ||
        !vb_yaml_set_options(map, op_key, &name, vb_recipe_keys, error))
        return false;
    if (!name)
        return VB_YAML_REFUSE(map, error, "the case needs an 'op'");
    const struct vb_operator *op = vb_operator_require(name, error);
    if (!op)
        return vb_yaml_locate(vb_yaml_get(map, "op"), error);
    struct vb_recipe recipe;
    vb_recipe_init(&recipe, op);
    for (int key = 0; key < VB_RECIPE_KEYS; key++) {
        const struct vb_yaml *entry = vb_yaml_get(map, vb_recipe_keys[key]);
        if (entry && !apply_entry(&recipe, key, entry, error))
            return false;
    }
    return vb_recipe_expand(&recipe, recipes, error) || vb_yaml_locate(map, error);
}

bool vb_recipes_load(const char *path, GArray *recipes, struct vb_error *error)
{
    g_autoptr(vb_yaml) root = vb_yaml_load(path, error);
    if (!root)
        return false;
    const struct vb_yaml *cases = root;
    if (root->kind == VB_YAML_MAP && !vb_yaml_get(root, "op")) {
        if (!vb_yaml_set_options(root, NULL, NULL, (const char *[]){"cases", NULL}, error))
            return false;
        cases = vb_yaml_get(root, "cases");
    }
    for (size_t i = 0; i < vb_yaml_length(cases); i++)
        if (!load_case(vb_yaml_at(cases, i), recipes, error))
            return false;
    return vb_yaml_length(cases) || VB_FAIL(error, "%s: lists no cases", path);
}
