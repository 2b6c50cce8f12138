#include "base/yaml.h"

#include <string.h>

#include "base/options.h"
#include "base/suggest.h"

struct vb_yaml *vb_yaml_new(enum vb_yaml_kind kind, const struct vb_yaml *place)
{
    struct vb_yaml *node = g_new(struct vb_yaml, 1);
    *node = (struct vb_yaml){
        .kind = kind, .file = g_ref_string_acquire(place->file), .line = place->line};
    return node;
}

struct vb_yaml *vb_yaml_copy(const struct vb_yaml *node)
{
    struct vb_yaml *copy = vb_yaml_new(node->kind, node);
    copy->is_blank = node->is_blank;
    copy->key = g_strdup(node->key);
    copy->text = g_strdup(node->text);
    for (size_t i = 0; i < node->count; i++)
        vb_yaml_append(copy, vb_yaml_copy(node->items[i]));
    return copy;
}

void vb_yaml_free(struct vb_yaml *node)
{
    if (!node)
        return;
    for (size_t i = 0; i < node->count; i++)
        vb_yaml_free(node->items[i]);
    g_ref_string_release(node->file);
    g_free(node->key);
    g_free(node->text);
    g_free(node->items);
    g_free(node);
}

void vb_yaml_append(struct vb_yaml *parent, struct vb_yaml *item)
{
    if ((parent->count & (parent->count - 1)) == 0) /* full at each power of two */
        parent->items = g_renew(struct vb_yaml *, parent->items, MAX(1, 2 * parent->count));
    parent->items[parent->count++] = item;
}

void vb_yaml_remove(struct vb_yaml *parent, size_t position)
{
    vb_yaml_free(parent->items[position]);
    for (parent->count--; position < parent->count; position++)
        parent->items[position] = parent->items[position + 1];
}

struct vb_yaml *vb_yaml_get(const struct vb_yaml *map, const char *key)
{
    for (size_t i = 0; map && map->kind == VB_YAML_MAP && i < map->count; i++)
        if (vb_same_name(map->items[i]->key, key))
            return map->items[i];
    return NULL;
}

size_t vb_yaml_length(const struct vb_yaml *node)
{
    return node && node->kind == VB_YAML_LIST ? node->count : node != NULL;
}

const struct vb_yaml *vb_yaml_at(const struct vb_yaml *node, size_t position)
{
    return node->kind == VB_YAML_LIST ? node->items[position] : node;
}

bool vb_yaml_locate(const struct vb_yaml *node, struct vb_error *error)
{
    if (node->line)
        vb_error_prefix(error, "%s:%u", node->file, node->line);
    else
        vb_error_prefix(error, "%s", node->file);
    return false;
}

bool vb_yaml_expect(const struct vb_yaml *node, enum vb_yaml_kind kind, struct vb_error *error)
{
    static const char *const kinds[] = {[VB_YAML_NULL] = "nothing",
                                        [VB_YAML_SCALAR] = "one value",
                                        [VB_YAML_LIST] = "a list",
                                        [VB_YAML_MAP] = "'key: value' entries"};
    if (node->kind == kind)
        return true;
    g_autofree char *found =
        node->text ? g_strdup_printf("'%.200s'", node->text) : g_strdup(kinds[node->kind]);
    return VB_YAML_REFUSE(node, error, "%.200s%sexpected %s, found %s", node->key ? node->key : "",
                          node->key ? ": " : "", kinds[kind], found);
}

bool vb_yaml_set_option(const struct vb_yaml *node, const struct vb_option *option, void *values,
                        struct vb_error *error)
{
    bool many = option->type == VB_OPTION_LIST && node->kind == VB_YAML_LIST;
    for (size_t i = 0; i < (many ? node->count : 1); i++) {
        const struct vb_yaml *item = many ? node->items[i] : node;
        if (!vb_yaml_expect(item, VB_YAML_SCALAR, error))
            return false;
        if (!vb_option_set(option, values, item->text, error)) {
            vb_error_prefix(error, "%s", option->name);
            return vb_yaml_locate(item, error);
        }
    }
    return true;
}

bool vb_yaml_set_options(const struct vb_yaml *map, const struct vb_option *table, void *values,
                         const char *const *other_keys, struct vb_error *error)
{
    if (!vb_yaml_expect(map, VB_YAML_MAP, error))
        return false;
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (const struct vb_option *row = table; row && row->name; row++) {
        if ((row->flags & VB_OPTION_REQUIRED) && !vb_yaml_get(map, row->name))
            return VB_YAML_REFUSE(map, error, "'%s' is required: %s", row->name, row->help);
        g_ptr_array_add(names, (char *)row->name);
    }
    for (; other_keys && *other_keys; other_keys++)
        g_ptr_array_add(names, (char *)*other_keys);
    for (size_t i = 0; i < map->count; i++) {
        const struct vb_yaml *entry = map->items[i];
        const struct vb_option *option = vb_option_find(table, entry->key);
        bool known = false;
        for (size_t j = 0; j < names->len; j++)
            known |= vb_same_name(names->pdata[j], entry->key);
        if (!known) {
            vb_error_unknown_name(error, "key", entry->key, (const char *const *)names->pdata);
            return vb_yaml_locate(entry, error);
        }
        if (option && !vb_yaml_set_option(entry, option, values, error))
            return false;
    }
    return true;
}
