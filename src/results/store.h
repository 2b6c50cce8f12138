/* Files of records: JSON Lines that a crash cannot spoil. */
#ifndef VB_RESULTS_STORE_H
#define VB_RESULTS_STORE_H

#include <glib.h>
#include <jansson.h>

#include "base/text.h"
#include "vecbench/error.h"

enum {
    VB_RECORD_MAX_BYTES = 256 << 20
};

/* Adds one line, creating the file if need be. Safe after a torn line, and between processes. */
bool vb_records_append(const char *path, const json_t *record, struct vb_error *error);

/* An array of a file's records, all but the samples. `torn` gets the count of lines cut short. */
json_t *vb_records_load(const char *path, size_t *torn, struct vb_error *error);

/* A line of a file, without its ending or outer white space. */
struct vb_line {
    const char *text;
    size_t length;
    size_t number; /* from 1 */
};

bool vb_line_starts_with(const struct vb_line *line, const char *prefix);

/* For readers with a parser of their own: the lines that may hold a record other than samples. */
struct vb_record_lines {
    struct vb_text text;
    GArray *lines; /* of struct vb_line */
    size_t torn;   /* samples that were cut short */
};

bool vb_record_lines_read(const char *path, struct vb_record_lines *file, struct vb_error *error);
void vb_record_lines_free(struct vb_record_lines *file);

#define VB_AUTO_RECORD_LINES __attribute__((cleanup(vb_record_lines_free))) struct vb_record_lines

/* One line as a record of a known format. A torn line gives true and NULL. */
bool vb_record_parse(const char *path, const struct vb_line *line, json_t **record,
                     struct vb_error *error);

#endif
