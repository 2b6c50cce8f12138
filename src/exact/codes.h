/* One-byte codes of rows and queries, and the bound on what they hide.
 *
 * With q and b centred, and r each one's residual, the codes' product is within
 * |q| |r_b| + |r_q| (|b| + |r_b|) of q.b, by Cauchy-Schwarz. Every float32 rounding on the way is
 * charged to a residual or to a slack. */
#ifndef VB_EXACT_CODES_H
#define VB_EXACT_CODES_H

#include "exact/floats.h"

/* Picks the centre and the scales from a sample. The choice affects speed, never the answer. */
bool vb_codes_calibrate(struct vb_exact_index *index, struct vb_error *error);

/* Writes a row's codes, its place in its panel's terms, and its error. Returns whether
 * they lose nothing. */
bool vb_codes_encode_row(const struct vb_exact_index *index, uint64_t row, struct vb_floats floats,
                         uint8_t *codes);

/* An estimate is off by at most norm * the row's residual + residual * the row's norm + slacks. */
struct vb_bound vb_codes_encode_query(const struct vb_exact_index *index,
                                      const struct vb_probe *probe, struct vb_floats floats,
                                      uint8_t *codes);

/* Writes row `r` of a strip's codes, and returns their total as signed numbers. */
int32_t vb_strip_put(uint8_t *strip, size_t r, const uint8_t *codes, size_t words);

enum vb_code_sum vb_codes_sum(const struct vb_exact_index *index);

#endif
