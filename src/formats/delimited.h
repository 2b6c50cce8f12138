/* CSV, TSV, and GloVe's and word2vec's text. delimited_study.c finds a file's dialect and header,
 * delimited_columns.c the columns that hold its vectors, and delimited.c parses its rows. */
#ifndef VB_FORMATS_DELIMITED_H
#define VB_FORMATS_DELIMITED_H

#include "formats/decimal.h"
#include "formats/lines.h"

struct vb_delimited_plan {
    char delimiter; /* a space stands for a run of them, and quotes then mean nothing */
    struct vb_decimal_syntax numbers;
    size_t columns;
    size_t first, count; /* the columns that hold the vector */
    bool is_list;        /* one cell holds it all */
    size_t dim;
    enum vb_answer keeps_totals;
    bool has_ids; /* the first column holds numbers, so "Total" is no ordinary label there */
    struct vb_span header; /* empty if a row could be spelled as it is */
};

/* Takes the next cell from the rest of a record. After the last, `rest->at` is NULL. */
struct vb_span vb_delimited_cell(struct vb_span *rest, char delimiter);

enum vb_cell_kind {
    VB_CELL_EMPTY,
    VB_CELL_NULL, /* NA, None... */
    VB_CELL_WHOLE,
    VB_CELL_FRACTION,
    VB_CELL_LIST,
    VB_CELL_ODD, /* may be a number that is spelled in some other way */
    VB_CELL_TEXT,
    VB_CELL_KINDS
};

/* What the first rows have in one column. */
struct vb_column {
    struct vb_span name; /* `at` is NULL without a header */
    struct vb_span example;
    uint32_t kinds[VB_CELL_KINDS];
    size_t list_length;
    bool repeats; /* a whole number */
};

/* Sets the plan's first, count, is_list and dim; from `wanted` if it is not NULL. */
bool vb_delimited_pick_columns(const struct vb_reader *reader, const struct vb_column *columns,
                               const char *wanted, struct vb_delimited_plan *plan,
                               struct vb_error *error);

/* Whether a column of this name holds something about a vector, and none of its values. */
bool vb_delimited_is_label(struct vb_span name);

void *vb_delimited_study(struct vb_reader *reader, const struct vb_text_options *options,
                         struct vb_line_cursor *start, struct vb_error *error);

#endif
