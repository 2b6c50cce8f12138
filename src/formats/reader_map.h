/* Readers of plain files, whose rows are used where they lie in the page cache. */
#ifndef VB_FORMATS_READER_MAP_H
#define VB_FORMATS_READER_MAP_H

#include "formats/rows.h"

/* Whether vb_reader_take would map the next rows. */
bool vb_reader_maps(const struct vb_reader *reader);

/* Has the kernel start to read the next rows of a reader that maps. */
void vb_reader_expect(const struct vb_reader *reader, uint64_t rows);

#endif
