/* Tables of attributes, one row per vector, read row by row as text. */
#ifndef VB_DATA_TABLE_H
#define VB_DATA_TABLE_H

#include <glib.h>
#include <stdint.h>

#include "vecbench/error.h"

enum {
    VB_TABLE_MAX_COLUMNS = 65536
};

struct vb_table_visitor {
    /* Offers column names. A file may have title lines, so a refusal brings the next candidate. */
    bool (*header)(void *context, const char *const *names, size_t count, struct vb_error *error);
    /* Cells are trimmed. The reader puts the file and the place before a message. */
    bool (*row)(void *context, const char *const *cells, struct vb_error *error);
    void *context;
};

/* `names` (NULL, or ending with NULL) are for a table without a header, whose columns are
 * otherwise c1, c2... `keep_empty` says whether a CSV line of empty cells is a row. */
bool vb_table_read(const char *path, char **names, bool keep_empty,
                   const struct vb_table_visitor *visitor, struct vb_error *error);

bool vb_table_read_csv(const char *path, char **names, bool keep_empty,
                       const struct vb_table_visitor *visitor, struct vb_error *error);

#endif
