/* One-byte codes of rows and queries, and the bound on what they hide.
 *
 * With q and b centred, and r each one's residual, the codes' product is within
 * |q| |r_b| + |r_q| (|b| + |r_b|) of q.b, by Cauchy-Schwarz. Every float32 rounding on the way is
 * charged to a residual or to a slack. */
#ifndef VB_EXACT_CODES_H
#define VB_EXACT_CODES_H

#include "exact/index.h"

/* A float32 sum of `dim` terms, in any order, is off by less than this share of their size. */
static inline float vb_sum_error(size_t dim)
{
    return (float)(dim + 16) * 0x1p-23F;
}

/* How a query's exact distances map to a scan's keys, and how far estimates may be off. */
struct vb_bound {
    double gain, offset; /* key = distance * gain + offset */
    float scale;
    float norm, residual, slack; /* error = norm * row residual + residual * row norm + slacks */
    int32_t code_total;
};

/* A vector as float32, and its length: NaN if it is too long or too short for float32 sums. */
struct vb_floats {
    const float *values;
    float length;
};

/* Checks a row, as vb_check_row does. `buffer` has room for it. */
bool vb_floats_read(struct vb_floats *floats, const struct vb_matrix *matrix, uint64_t row,
                    uint64_t first_id, float *buffer, struct vb_error *error);

/* Picks the centre and the scales from a sample. The choice affects speed, never the answer. */
bool vb_codes_calibrate(struct vb_exact_index *index, struct vb_error *error);

/* Writes a row's codes, its place in its panel's terms, and its error. */
void vb_codes_encode_row(const struct vb_exact_index *index, uint64_t row, struct vb_floats floats,
                         uint8_t *codes);

struct vb_bound vb_codes_encode_query(const struct vb_exact_index *index,
                                      const struct vb_probe *probe, struct vb_floats floats,
                                      uint8_t *codes);

enum vb_code_sum vb_codes_sum(const struct vb_exact_index *index);

#endif
