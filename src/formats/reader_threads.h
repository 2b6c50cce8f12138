#ifndef VB_FORMATS_READER_THREADS_H
#define VB_FORMATS_READER_THREADS_H

#include "formats/rows.h"

/* Fills the dense `matrix` with all the rows of a large plain file, on several cores. False, with
 * the reader untouched, for any other file or any fault: one pass in order then names the first. */
bool vb_reader_load_in_threads(struct vb_reader *reader, const struct vb_matrix *matrix);

#endif
