/* The fields of a collection's records, and their values. */
#ifndef VB_COLLECTION_SCHEMA_H
#define VB_COLLECTION_SCHEMA_H

#include <glib.h>
#include <jansson.h>

#include "vecbench/error.h"

enum {
    VB_MAX_FIELDS = 64,
    VB_MAX_LABEL_BYTES = 511,
    VB_NUMBER_LABEL_BYTES = 24
};

enum vb_cell_type {
    VB_CELL_INT64,
    VB_CELL_FLOAT32,
    VB_CELL_BOOL,
    VB_CELL_STRING,
    VB_CELL_PATH,
};

struct vb_cell {
    bool is_set;
    union {
        int64_t whole; /* and a bool */
        double real;
        const char *text; /* borrowed */
    };
};

/* A record is a vector and one cell for each of the other fields. Names borrow from `fields`. */
struct vb_schema {
    json_t *fields;
    const char *vector;
    size_t dim;
    size_t count, key; /* of the other fields; and which of them gives the label */
    const char *names[VB_MAX_FIELDS + 1];
    enum vb_cell_type types[VB_MAX_FIELDS];
};

/* `fields` is a list of {"FieldName", "FieldType", "IsPrimaryKey", "Dim"}. */
bool vb_schema_parse(struct vb_schema *schema, json_t *fields, struct vb_error *error);
void vb_schema_free(struct vb_schema *schema);

bool vb_schema_find(const struct vb_schema *schema, const char *name, size_t *field,
                    struct vb_error *error);

/* The position of `value` among `choices`, which end with NULL. `what` names it in messages. */
bool vb_json_choice(const json_t *value, const char *what, const char *const *choices, int *choice,
                    struct vb_error *error);

/* Fails on a key of `object` that is not among `known`, which ends with NULL. */
bool vb_json_check_keys(json_t *object, const char *const *known, struct vb_error *error);

static inline bool vb_schema_is_text(const struct vb_schema *schema, size_t field)
{
    return schema->types[field] >= VB_CELL_STRING;
}

/* Null, or no value at all, leaves the cell unset. */
bool vb_cell_from_json(const struct vb_schema *schema, size_t field, const json_t *value,
                       struct vb_cell *cell, struct vb_error *error);

/* The label that a key stands for: its text, or digits written into `digits`, which sort as
 * positive numbers do. */
const char *vb_cell_label(const struct vb_schema *schema, const struct vb_cell *key,
                          char digits[VB_NUMBER_LABEL_BYTES], struct vb_error *error);

/* A record's cells as stored. Decoded text points into `bytes`. */
void vb_cells_encode(const struct vb_schema *schema, const struct vb_cell *cells, GString *bytes);
void vb_cells_decode(const struct vb_schema *schema, const char *bytes, struct vb_cell *cells);

#endif
