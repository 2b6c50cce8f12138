/* Conditions on a row of attributes, in a subset of SQL. docs/filters.md has the grammar. */
#ifndef VB_DATA_PREDICATE_H
#define VB_DATA_PREDICATE_H

#include <glib.h>

#include "vecbench/error.h"

enum {
    VB_PREDICATE_MAX_BYTES = 65536,
    VB_PREDICATE_MAX_DEPTH = 32
};

enum vb_predicate_kind {
    VB_PREDICATE_OR,
    VB_PREDICATE_AND,
    VB_PREDICATE_NOT,
    VB_PREDICATE_IS_NULL,
    VB_PREDICATE_UNDER,
    VB_PREDICATE_COMPARE,
};

/* The outcomes that a comparison accepts, as bits. */
enum vb_order {
    VB_LESS = 1,
    VB_EQUAL = 2,
    VB_GREATER = 4
};

enum vb_value_type {
    VB_VALUE_TEXT,
    VB_VALUE_NUMBER,
    VB_VALUE_DATE
};

struct vb_predicate {
    enum vb_predicate_kind kind;
    GPtrArray *operands; /* of or, and, not */

    char *column, *value;
    bool is_accented; /* not ASCII, so that a cell may spell the value in another Unicode form */
    unsigned accepted;
    enum vb_value_type type;
    long double number; /* holds any 64-bit id exactly; a date's seconds */

    size_t position; /* of the column, once bound */
    bool matched;    /* some cell has been exactly `value` */
    char *near_miss; /* a cell that differed from it in letter case only */
};

struct vb_predicate *vb_predicate_parse(const char *text, struct vb_error *error);
void vb_predicate_free(struct vb_predicate *predicate);

typedef struct vb_predicate vb_predicate;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(vb_predicate, vb_predicate_free)

/* The text in Unicode's composed form, or NULL if it is not UTF-8. Release with g_free. */
static inline char *vb_text_compose(const char *text)
{
    return g_utf8_validate(text, -1, NULL) ? g_utf8_normalize(text, -1, G_NORMALIZE_NFC) : NULL;
}

/* Reads a number, or an ISO 8601 date with or without a time. */
bool vb_value_parse(const char *text, enum vb_value_type type, long double *number);

/* Finds each column among the table's. */
bool vb_predicate_bind(struct vb_predicate *predicate, const char *const *names, size_t count,
                       struct vb_error *error);

bool vb_predicate_test(struct vb_predicate *predicate, const char *const *cells, bool *passes,
                       struct vb_error *error);

/* After the last row: refuses a value that the table has only in another letter case. */
bool vb_predicate_check_spelling(const struct vb_predicate *predicate, struct vb_error *error);

#endif
