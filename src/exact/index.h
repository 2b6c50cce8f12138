/* Exact search: the code behind both `truth` and the flat engines. docs/truth.md gives the method.
 *
 * A scan estimates a key for every row, which rises with its distance, and a lower bound on that
 * key. Rows whose bound passes a limit are dropped, and the rest are scored in float64. The answer
 * stands only if the k-th of those lies within the limit, so the limit itself may be a guess: a
 * query whose guess was too low is searched again with a safer one. */
#ifndef VB_EXACT_INDEX_H
#define VB_EXACT_INDEX_H

#include "exact/distance.h"

enum vb_exact_mode {
    VB_EXACT_CODES,  /* screens on one-byte codes, and on float32 where they fail */
    VB_EXACT_FLOATS, /* screens on float32 alone; hamming uses codes instead */
    VB_EXACT_UNREAD, /* for a few queries and no filter: no codes, and the scan checks the rows */
    VB_SCALED_INT8,  /* not exact: ranks by the codes themselves, with one scale per vector */
};

/* What one row's codes can hide. */
struct vb_row_error {
    float norm, residual, slack;
};

struct vb_exact_index {
    struct vb_matrix base; /* borrowed */
    uint64_t first_id;
    enum vb_metric metric;
    enum vb_exact_mode mode;

    /* For ip each row's length, and for cosine its inverse; NaN if float32 cannot be trusted. */
    float *weights;

    uint8_t *codes;
    struct vb_panel_terms *terms;
    struct vb_row_error *errors;
    size_t words; /* 32-bit words of codes in a row */
    float *centre, *origin;
    float centre_length;
    struct vb_quantizer quantizer;
    bool whole_bytes; /* rows are small whole numbers, as far as a sample shows */
    bool lossless;    /* every row's codes hold it exactly */
    bool shuffled;    /* as far as a sample shows, rows lie in no order */
};

/* Checks every value, unless the rows stay unread. `base` must outlive the index, and its row 0
 * gets the id `first_id`. */
bool vb_exact_build(struct vb_exact_index *index, const struct vb_matrix *base, uint64_t first_id,
                    enum vb_metric metric, enum vb_exact_mode mode, unsigned threads,
                    struct vb_error *error);
void vb_exact_free(struct vb_exact_index *index);

/* Bytes of codes in one panel. */
static inline size_t vb_panel_bytes(const struct vb_exact_index *index)
{
    return index->words * sizeof(uint32_t[VB_PANEL]);
}

/* Memory that the index adds to the base. */
uint64_t vb_exact_bytes(const struct vb_exact_index *index);

/* The most that any index adds to one row. Streaming sizes its blocks by this. */
static inline size_t vb_exact_row_bytes(size_t dim)
{
    return dim + dim / 2 + 48; /* codes, a sketch, and the terms of both */
}

#endif
