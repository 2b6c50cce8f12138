/* Filters: from the text that a user gives to bitsets over the base. See docs/filters.md. */
#ifndef VB_DATA_FILTER_H
#define VB_DATA_FILTER_H

#include "vecbench/matrix.h"
#include "vecbench/option.h"

struct vb_filter_spec {
    const char *text;       /* NULL or "none": every row passes */
    const char *attributes; /* the table that a predicate reads; NULL: in the base's HDF5 file */
    const char *columns;    /* its column names, with commas, if it has none of its own */
};

/* The rows of an option table for the vb_filter_spec at offset `at`. */
/* clang-format off */
#define VB_FILTER_OPTIONS(at) \
    {.name = "filter", .type = VB_OPTION_TEXT, .placeholder = "F", \
     .offset = (at) + offsetof(struct vb_filter_spec, text), \
     .help = "uniform:1%, skewed:1%, tags:BASE.spmat,QUERY.spmat or 'color = red and age < 30'"}, \
    {.name = "attributes", .type = VB_OPTION_TEXT, .placeholder = "FILE", \
     .offset = (at) + offsetof(struct vb_filter_spec, attributes), \
     .help = "CSV or HDF5 table that the filter reads, one row per vector"}, \
    {.name = "columns", .type = VB_OPTION_TEXT, .placeholder = "A,B,...", \
     .offset = (at) + offsetof(struct vb_filter_spec, columns), \
     .help = "names for the columns of a table that has no header"}
/* clang-format on */

enum vb_filter_kind {
    VB_FILTER_NONE,
    VB_FILTER_UNIFORM,
    VB_FILTER_SKEWED,
    VB_FILTER_PREDICATE,
    VB_FILTER_TAGS,
};

extern const char *const vb_filter_kind_names[];

/* Queries that ask for the same rows form a group. Only tag filters have more than one. */
struct vb_filter {
    enum vb_filter_kind kind;
    char identity[33];  /* a hash of which rows pass for each query; "" without a filter */
    double selectivity; /* the share of rows that pass, as a mean over the queries */
    uint64_t rows;
    size_t groups;
    uint32_t *group_of_query; /* NULL: every query is in group 0 */
    uint8_t *bits;            /* `groups` bitsets, `stride` bytes apart; NULL without a filter */
    size_t stride;
    struct vb_tags *tags;
};

/* Checks the text's syntax and reads no file. `kind` may be NULL. */
bool vb_filter_check(const char *text, enum vb_filter_kind *kind, struct vb_error *error);

/* The files whose content the filter depends on, beside the base. Release with g_strfreev. */
char **vb_filter_inputs(const struct vb_filter_spec *spec);

/* The same spec, metric and base always give the same filter. `base` may be a prefix of its file,
 * and so may the `queries` that will be asked. If its data is NULL, it is read by its name. */
bool vb_filter_make(struct vb_filter *filter, const struct vb_filter_spec *spec,
                    const struct vb_matrix *base, uint64_t queries, enum vb_metric metric,
                    struct vb_error *error);
void vb_filter_free(struct vb_filter *filter);

#define VB_AUTO_FILTER __attribute__((cleanup(vb_filter_free))) struct vb_filter

/* A filter that borrows a bitset, which may be NULL. It knows no length, and is not released. */
static inline struct vb_filter vb_filter_view(const uint8_t *bits)
{
    return (struct vb_filter){.groups = 1, .bits = (uint8_t *)bits};
}

/* A tag filter's bitsets can outgrow memory, so they are made on request: one group's into
 * `stride` bytes, or all of them into `filter->bits`. Both work for every kind. */
void vb_filter_write_group(const struct vb_filter *filter, size_t group, uint8_t *bits);
bool vb_filter_expand(struct vb_filter *filter, struct vb_error *error);

/* The bits of `count` rows from `first` on, as a bitset of their own. Returns how many pass. */
uint64_t vb_filter_write_rows(const struct vb_filter *filter, size_t group, uint64_t first,
                              uint64_t count, uint8_t *bits);

/* For vb_search.filter, after vb_filter_expand. NULL without a filter. */
static inline const uint8_t *vb_filter_of_query(const struct vb_filter *filter, uint64_t query)
{
    return filter->group_of_query ? filter->bits + filter->group_of_query[query] * filter->stride
                                  : filter->bits;
}

#endif
