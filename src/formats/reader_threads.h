#ifndef VB_FORMATS_READER_THREADS_H
#define VB_FORMATS_READER_THREADS_H

#include "formats/rows.h"

enum {
    VB_MOST_READER_THREADS = 8
};

/* The threads for a job that could keep `useful` of them busy: at least one. */
size_t vb_reader_thread_count(uint64_t useful);

/* Calls `work` on each of `count` shares of `size` bytes, all at once, and waits for them. */
void vb_reader_run_shares(void *(*work)(void *share), void *shares, size_t size, size_t count);

/* Fills the dense `matrix` with all the rows of a large plain file, on several cores. False, with
 * the reader untouched, for any other file or any fault: one pass in order then names the first. */
bool vb_reader_load_in_threads(struct vb_reader *reader, const struct vb_matrix *matrix);

#endif
