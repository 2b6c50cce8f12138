#include "collection/condition.h"

#include <stdlib.h>
#include <string.h>

enum operation {
    AND,
    OR,
    MUST,
    MUST_NOT,
    RANGE,
    RANGE_OUT,
    PREFIX,
    CONTAINS
};

static const char *const operation_names[] = {
    "and", "or", "must", "must_not", "range", "range_out", "prefix", "contains", NULL};

/* The keys that each takes. A range's bounds are in the order of `bounds` below. */
static const char *const keys[][7] = {
    [AND] = {"op", "conds"},
    [OR] = {"op", "conds"},
    [MUST] = {"op", "field", "conds", "para"},
    [MUST_NOT] = {"op", "field", "conds", "para"},
    [RANGE] = {"op", "field", "gt", "gte", "lt", "lte"},
    [RANGE_OUT] = {"op", "field", "gt", "gte", "lt", "lte"},
    [PREFIX] = {"op", "field", "prefix"},
    [CONTAINS] = {"op", "field", "substring"},
};

struct folder {
    const char *text;
    size_t length; /* without a last slash */
};

struct vb_condition {
    int operation;
    json_t *json; /* holds the text of the values */
    size_t field;
    enum vb_cell_type type;
    size_t count;
    struct vb_condition **operands;
    struct vb_cell *values; /* sorted */
    struct folder *folders; /* the same, if they are paths */
    struct vb_cell bounds[4];
    gint64 depth; /* levels below a path that match; -1: all */
};

static int compare(const void *left, const void *right, void *type)
{
    const struct vb_cell *a = left, *b = right;
    switch (*(const enum vb_cell_type *)type) {
    case VB_CELL_FLOAT32:
        return (a->real > b->real) - (a->real < b->real);
    case VB_CELL_INT64:
    case VB_CELL_BOOL:
        return (a->whole > b->whole) - (a->whole < b->whole);
    default:
        return strcmp(a->text, b->text);
    }
}

static int compare_folders(const void *left, const void *right)
{
    const struct folder *a = left, *b = right;
    return a->length == b->length ? memcmp(a->text, b->text, a->length)
                                  : (a->length > b->length) - (a->length < b->length);
}

static void list_folders(struct vb_condition *node)
{
    node->folders = g_new(struct folder, node->count + 1);
    for (size_t i = 0; i < node->count; i++) {
        const char *text = node->values[i].text;
        node->folders[i] = (struct folder){text, strlen(text) - g_str_has_suffix(text, "/")};
    }
    qsort(node->folders, node->count, sizeof *node->folders, compare_folders);
}

static bool parse_values(struct vb_condition *node, const struct vb_schema *schema,
                         struct vb_error *error)
{
    const json_t *values = json_object_get(node->json, "conds");
    const json_t *para = json_object_get(node->json, "para");
    const char *text = json_is_string(para) ? json_string_value(para) : "";
    node->depth = -1;
    if (para && !(g_str_has_prefix(text, "-d=") &&
                  g_ascii_string_to_signed(text + 3, 10, -1, G_MAXINT, &node->depth, NULL)))
        return VB_BAD_USAGE(error, "para must be a depth, such as \"-d=1\"");
    node->count = json_array_size(values);
    node->values = g_new(struct vb_cell, node->count + 1);
    for (size_t i = 0; i < node->count; i++) {
        if (!vb_cell_from_json(schema, node->field, json_array_get(values, i), node->values + i,
                               error))
            return false;
        if (!node->values[i].is_set)
            return VB_BAD_USAGE(error, "conds may not hold null");
    }
    if (node->type == VB_CELL_PATH)
        list_folders(node);
    else
        qsort_r(node->values, node->count, sizeof *node->values, compare, &node->type);
    return true;
}

/* A range's bounds, or the text to look for. */
static bool parse_bounds(struct vb_condition *node, const struct vb_schema *schema,
                         struct vb_error *error)
{
    const char *const *names = keys[node->operation] + 2;
    const char *name = operation_names[node->operation];
    if (node->operation >= PREFIX && !vb_schema_is_text(schema, node->field))
        return VB_BAD_USAGE(error, "%s needs a field of text", name);
    bool any = false;
    for (size_t i = 0; names[i]; i++) {
        if (!vb_cell_from_json(schema, node->field, json_object_get(node->json, names[i]),
                               node->bounds + i, error))
            return false;
        any = any || node->bounds[i].is_set;
    }
    return any || VB_BAD_USAGE(error, "%s needs %s", name, names[1] ? "a bound" : names[0]);
}

static bool parse_node(struct vb_condition *node, const struct vb_schema *schema, size_t *nodes,
                       struct vb_error *error)
{
    json_t *json = node->json, *operands = json_object_get(json, "conds");
    if (++*nodes > VB_MAX_CONDITIONS)
        return VB_BAD_USAGE(error, "the limit is %d operators", VB_MAX_CONDITIONS);
    if (!vb_json_choice(json_object_get(json, "op"), "operator", operation_names, &node->operation,
                        error) ||
        !vb_json_check_keys(json, keys[node->operation], error))
        return false;
    if (node->operation <= MUST_NOT && !json_is_array(operands))
        return VB_BAD_USAGE(error, "%s needs the list conds", operation_names[node->operation]);
    if (node->operation > OR) {
        const char *name = json_string_value(json_object_get(json, "field"));
        if (!vb_schema_find(schema, name, &node->field, error))
            return false;
        node->type = schema->types[node->field];
        return (node->operation <= MUST_NOT ? parse_values : parse_bounds)(node, schema, error);
    }
    node->operands = g_new(struct vb_condition *, json_array_size(operands) + 1);
    while (node->count < json_array_size(operands)) {
        struct vb_condition *operand = g_new0(struct vb_condition, 1);
        operand->json = json_incref(json_array_get(operands, node->count));
        node->operands[node->count++] = operand;
        if (!parse_node(operand, schema, nodes, error))
            return false;
    }
    return true;
}

struct vb_condition *vb_condition_parse(const struct vb_schema *schema, const char *json,
                                        struct vb_error *error)
{
    struct vb_condition *root = g_new0(struct vb_condition, 1);
    size_t nodes = 0;
    root->json = json_loads(json, 0, NULL);
    if (parse_node(root, schema, &nodes, error))
        return root;
    vb_condition_free(root);
    return NULL;
}

void vb_condition_free(struct vb_condition *condition)
{
    if (!condition)
        return;
    for (size_t i = 0; condition->operands && i < condition->count; i++)
        vb_condition_free(condition->operands[i]);
    g_free(condition->operands);
    g_free(condition->values);
    g_free(condition->folders);
    json_decref(condition->json);
    g_free(condition);
}

/* Looks up each folder that the path lies in, rather than trying each that is listed. */
static bool is_within(const struct vb_condition *node, const char *path)
{
    gint64 levels = 0;
    for (size_t length = strlen(path);; length--) {
        levels += path[length] == '/' && path[length + 1];
        if (node->depth >= 0 && levels > node->depth)
            return false;
        if ((!path[length] || path[length] == '/') &&
            bsearch(&(struct folder){path, length}, node->folders, node->count,
                    sizeof *node->folders, compare_folders))
            return true;
        if (!length)
            return false;
    }
}

static bool is_listed(const struct vb_condition *node, const struct vb_cell *cell)
{
    if (node->type == VB_CELL_PATH)
        return is_within(node, cell->text);
    for (size_t low = 0, high = node->count; low < high;) {
        size_t middle = (low + high) / 2;
        int order = compare(cell, node->values + middle, (void *)&node->type);
        if (!order)
            return true;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return false;
}

static bool is_in_range(const struct vb_condition *node, const struct vb_cell *cell)
{
    for (size_t i = 0; i < G_N_ELEMENTS(node->bounds); i++) {
        if (!node->bounds[i].is_set)
            continue;
        int order = compare(cell, node->bounds + i, (void *)&node->type);
        const bool within[] = {(order > 0), (order >= 0), (order < 0), (order <= 0)};
        if (!within[i])
            return false;
    }
    return true;
}

bool vb_condition_holds(const struct vb_condition *condition, const struct vb_cell *cells)
{
    const struct vb_cell *cell = cells + condition->field;
    switch (condition->operation) {
    case MUST:
    case MUST_NOT:
        return (cell->is_set && is_listed(condition, cell)) == (condition->operation == MUST);
    case RANGE:
    case RANGE_OUT:
        return cell->is_set && is_in_range(condition, cell) == (condition->operation == RANGE);
    case PREFIX:
        return cell->is_set && g_str_has_prefix(cell->text, condition->bounds[0].text);
    case CONTAINS:
        return cell->is_set && strstr(cell->text, condition->bounds[0].text);
    default:
        for (size_t i = 0; i < condition->count; i++)
            if (vb_condition_holds(condition->operands[i], cells) == (condition->operation == OR))
                return condition->operation == OR;
        return condition->operation == AND;
    }
}
