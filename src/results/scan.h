/* Picks a table's fields out of a line of JSON, straight into a struct. Building Jansson's trees
 * for ten thousand cases would take several times as long as all the rest of a report. */
#ifndef VB_RESULTS_SCAN_H
#define VB_RESULTS_SCAN_H

#include "results/store.h"

enum vb_field_type {
    VB_FIELD_REAL,   /* double; NaN if absent */
    VB_FIELD_COUNT,  /* the same, for whole numbers */
    VB_FIELD_SWITCH, /* the same: 1 or 0 */
    VB_FIELD_TEXT,   /* const char *; NULL if absent */
    VB_FIELD_LIST,   /* the same, holding the JSON text of an array */
    VB_FIELD_OBJECT, /* the same, of an object */
};

struct vb_field {
    const char *path; /* "summary.latency_us.p50"; NULL ends a table */
    enum vb_field_type type;
    size_t offset;
};

static inline bool vb_field_is_number(const struct vb_field *field)
{
    return field->type <= VB_FIELD_SWITCH;
}

static inline double vb_field_number(const struct vb_field *field, const void *values)
{
    return *(const double *)((const char *)values + field->offset);
}

static inline const char *vb_field_text(const struct vb_field *field, const void *values)
{
    return *(const char *const *)((const char *)values + field->offset);
}

struct vb_scanner;

/* Texts are interned in `strings`, so equal ones share an address. A `hasty` scanner stops once it
 * has met every field, and leaves the rest of the line unchecked. */
struct vb_scanner *vb_scanner_new(const struct vb_field *fields, GStringChunk *strings, bool hasty);
void vb_scanner_free(struct vb_scanner *scanner);

/* False if the line is no JSON object, nests too deep or repeats one of the fields. Otherwise
 * `misfit` gets the name of a field that has the wrong type, or NULL. */
bool vb_scan(struct vb_scanner *scanner, const struct vb_line *line, void *values,
             const char **misfit);

#endif
