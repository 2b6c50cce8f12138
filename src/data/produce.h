/* Filling a file with made-up rows, in constant memory. */
#ifndef VB_DATA_PRODUCE_H
#define VB_DATA_PRODUCE_H

#include "base/progress.h"
#include "formats/rows.h"

struct vb_producer {
    void (*make_row)(const void *context, uint64_t number, void *row); /* on several threads */
    const void *context;
    enum vb_dtype dtype; /* of the rows that it makes */
    unsigned threads;    /* 0: every CPU that the process may use */
    const struct vb_progress *progress;
};

/* Puts all the rows that the writer was opened for. */
bool vb_produce(const struct vb_producer *producer, struct vb_writer *writer,
                struct vb_error *error);

#endif
