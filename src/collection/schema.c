#include "collection/schema.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/suggest.h"
#include "exact/distance.h"

enum {
    VECTOR = VB_CELL_PATH + 1
};

static const char *const type_names[] = {"int64", "float32", "bool", "string",
                                         "path",  "vector",  NULL};

bool vb_json_choice(const json_t *value, const char *what, const char *const *choices, int *choice,
                    struct vb_error *error)
{
    const char *text = json_string_value(value);
    if (!text)
        return VB_BAD_USAGE(error, "the %s is missing, or is not text", what);
    for (*choice = 0; choices[*choice]; ++*choice)
        if (g_ascii_strcasecmp(choices[*choice], text) == 0)
            return true;
    vb_error_unknown_name(error, what, text, choices);
    return false;
}

bool vb_json_check_keys(json_t *object, const char *const *known, struct vb_error *error)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (!g_strv_contains(known, json_object_iter_key(at))) {
            vb_error_unknown_name(error, "key", json_object_iter_key(at), known);
            return false;
        }
    return true;
}

static bool add_vector(struct vb_schema *schema, const char *name, const json_t *field,
                       struct vb_error *error)
{
    json_int_t dim = json_integer_value(json_object_get(field, "Dim"));
    if (schema->vector)
        return VB_BAD_USAGE(error, "a collection has only one vector field");
    if (dim < 1 || dim > VB_MAX_SEARCH_DIM)
        return VB_BAD_USAGE(error, "Dim must be a whole number from 1 to %d", VB_MAX_SEARCH_DIM);
    schema->vector = name;
    schema->dim = dim;
    return true;
}

static bool add_field(struct vb_schema *schema, json_t *field, struct vb_error *error)
{
    static const char *const keys[] = {"FieldName", "FieldType", "IsPrimaryKey", "Dim", NULL};
    const char *name = json_string_value(json_object_get(field, "FieldName"));
    int type = 0;
    if (!vb_json_check_keys(field, keys, error))
        return false;
    if (!name || !*name)
        return VB_BAD_USAGE(error, "FieldName is missing, or is not text");
    if (g_strv_contains(schema->names, name) || g_strcmp0(name, schema->vector) == 0)
        return VB_BAD_USAGE(error, "an earlier field is also named '%.200s'", name);
    if (!vb_json_choice(json_object_get(field, "FieldType"), "FieldType", type_names, &type, error))
        return false;
    if (json_is_true(json_object_get(field, "IsPrimaryKey"))) {
        if (schema->key != SIZE_MAX || (type != VB_CELL_INT64 && type != VB_CELL_STRING))
            return VB_BAD_USAGE(error, "the primary key is one field, of type int64 or string");
        schema->key = schema->count;
    }
    if (type == VECTOR)
        return add_vector(schema, name, field, error);
    if (schema->count == VB_MAX_FIELDS)
        return VB_BAD_USAGE(error, "the limit is %d fields beside the vector", VB_MAX_FIELDS);
    schema->names[schema->count] = name;
    schema->types[schema->count++] = type;
    return true;
}

bool vb_schema_parse(struct vb_schema *schema, json_t *fields, struct vb_error *error)
{
    *schema = (struct vb_schema){.fields = json_deep_copy(fields), .key = SIZE_MAX};
    for (size_t i = 0; i < json_array_size(fields); i++)
        if (!add_field(schema, json_array_get(schema->fields, i), error)) {
            vb_error_prefix(error, "Fields[%zu]", i);
            return false;
        }
    return (schema->vector && schema->key != SIZE_MAX) ||
           VB_BAD_USAGE(error, "Fields must list a vector, and a field with IsPrimaryKey");
}

void vb_schema_free(struct vb_schema *schema)
{
    json_decref(schema->fields);
    schema->fields = NULL;
}

bool vb_schema_find(const struct vb_schema *schema, const char *name, size_t *field,
                    struct vb_error *error)
{
    if (!name)
        return VB_BAD_USAGE(error, "a field's name is missing, or is not text");
    for (*field = 0; *field < schema->count; ++*field)
        if (strcmp(schema->names[*field], name) == 0)
            return true;
    vb_error_unknown_name(error, "field", name, schema->names);
    return false;
}

bool vb_cell_from_json(const struct vb_schema *schema, size_t field, const json_t *value,
                       struct vb_cell *cell, struct vb_error *error)
{
    *cell = (struct vb_cell){.is_set = value && !json_is_null(value)};
    enum vb_cell_type type = schema->types[field];
    if (type == VB_CELL_INT64 && json_is_integer(value))
        cell->whole = json_integer_value(value);
    else if (type == VB_CELL_BOOL && json_is_boolean(value))
        cell->whole = json_is_true(value);
    else if (type == VB_CELL_FLOAT32 && json_is_number(value) &&
             fabs(json_number_value(value)) <= FLT_MAX)
        cell->real = (float)json_number_value(value);
    else if (vb_schema_is_text(schema, field) && json_is_string(value))
        cell->text = json_string_value(value);
    else if (cell->is_set)
        return VB_BAD_USAGE(error, "the value of '%.200s' is no %s", schema->names[field],
                            type_names[type]);
    return true;
}

const char *vb_cell_label(const struct vb_schema *schema, const struct vb_cell *key,
                          char digits[VB_NUMBER_LABEL_BYTES], struct vb_error *error)
{
    const char *name = schema->names[schema->key];
    if (!key->is_set) {
        (void)VB_BAD_USAGE(error, "the primary key '%.200s' is missing", name);
    } else if (!vb_schema_is_text(schema, schema->key)) {
        g_snprintf(digits, VB_NUMBER_LABEL_BYTES, "%016" PRIx64, (uint64_t)key->whole);
        return digits;
    } else if (*key->text && strlen(key->text) <= VB_MAX_LABEL_BYTES) {
        return key->text;
    } else {
        (void)VB_BAD_USAGE(error, "'%.200s' must be 1 to %d bytes long", name, VB_MAX_LABEL_BYTES);
    }
    return NULL;
}

/* For each cell a byte that says whether it is set, then eight bytes or text with its NUL. */
void vb_cells_encode(const struct vb_schema *schema, const struct vb_cell *cells, GString *bytes)
{
    g_string_truncate(bytes, 0);
    for (size_t i = 0; i < schema->count; i++) {
        g_string_append_c(bytes, cells[i].is_set);
        if (cells[i].is_set && vb_schema_is_text(schema, i))
            g_string_append_len(bytes, cells[i].text, (gssize)strlen(cells[i].text) + 1);
        else if (cells[i].is_set)
            g_string_append_len(bytes, (const char *)&cells[i].whole, sizeof cells[i].whole);
    }
}

void vb_cells_decode(const struct vb_schema *schema, const char *bytes, struct vb_cell *cells)
{
    for (size_t i = 0; i < schema->count; i++) {
        cells[i] = (struct vb_cell){.is_set = *bytes++};
        if (cells[i].is_set && vb_schema_is_text(schema, i)) {
            cells[i].text = bytes;
            bytes += strlen(bytes) + 1;
        } else if (cells[i].is_set) {
            memcpy(&cells[i].whole, bytes, sizeof cells[i].whole);
            bytes += sizeof cells[i].whole;
        }
    }
}
