/* Reads a file's next block while the caller works on the last. */
#ifndef VB_FORMATS_AHEAD_H
#define VB_FORMATS_AHEAD_H

#include "formats/rows.h"

/* Gets a block and the number of its first row. */
typedef bool vb_block_visitor(void *context, const struct vb_matrix *block, uint64_t first_row,
                              struct vb_error *error);

/* Visits the rows from `first`, which the reader has not passed, to `end` or the end of the file.
 * A thread reads ahead, so it holds two blocks of `block_rows`. */
bool vb_read_ahead(struct vb_reader *reader, uint64_t first, uint64_t end, uint64_t block_rows,
                   vb_block_visitor *visit, void *context, struct vb_error *error);

/* The same for a reader that maps, with one block: the next waits in the page cache. */
bool vb_map_ahead(struct vb_reader *reader, uint64_t first, uint64_t end, uint64_t block_rows,
                  vb_block_visitor *visit, void *context, struct vb_error *error);

#endif
