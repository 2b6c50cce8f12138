/* What the text formats share: their options, and a decoder that cuts the file into records and
 * has them parsed on several cores. A record is a line, or more where a quoted cell spans them. */
#ifndef VB_FORMATS_LINES_H
#define VB_FORMATS_LINES_H

#include "formats/cells.h"
#include "formats/rows.h"

enum vb_answer {
    VB_UNSAID = -1,
    VB_NO,
    VB_YES
};

/* What follows the path in `a.csv:columns=2-:header=no`. */
struct vb_text_options {
    const char *columns;
    enum vb_answer header, decimal_comma, keeps_totals;
    uint64_t skip;
};

/* A place in the text. Lines count from 1. */
struct vb_line_cursor {
    struct vb_span rest;
    uint64_t line;
    char newline;
    char delimiter; /* a quote that starts a cell hides line breaks; 0: quotes mean nothing */
};

struct vb_record {
    struct vb_span text; /* without its line break */
    uint64_t line;
};

/* Gives the next record that is not blank. False if the rest holds no whole one. */
bool vb_next_record(struct vb_line_cursor *cursor, struct vb_record *record);

/* The last two matter where no row follows them. Elsewhere they are parsed as rows. */
enum vb_record_kind {
    VB_RECORD_ROW,
    VB_RECORD_NO_ROW,
    VB_RECORD_FOOTER, /* passed over at the end, where that moves no row */
    VB_RECORD_TOTAL,  /* asked about at the end */
};

struct vb_text_syntax {
    /* Studies the start of the file. Sets the layout's dim, moves `start` to the first row, and
     * returns what `parse_row` needs, which g_free releases. */
    void *(*study)(struct vb_reader *reader, const struct vb_text_options *options,
                   struct vb_line_cursor *start, struct vb_error *error);

    /* Runs on several threads. A message gives the cause only. */
    bool (*parse_row)(const void *plan, struct vb_span text, void *values, struct vb_error *error);

    /* NULL if every record is a row. */
    enum vb_record_kind (*kind_of)(const void *plan, struct vb_span text);
};

/* A text format's read_header. */
bool vb_lines_open(struct vb_reader *reader, const struct vb_text_syntax *syntax,
                   struct vb_error *error);

#endif
