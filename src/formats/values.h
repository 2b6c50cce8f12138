/* Checking, converting and hashing the values of a matrix. Messages begin with its `name`. */
#ifndef VB_FORMATS_VALUES_H
#define VB_FORMATS_VALUES_H

#include "vecbench/matrix.h"

/* A value out of the target's range, NaN or infinity is always an error, and a float is always
 * rounded to the nearest of a narrower float type. */
struct vb_conversion {
    bool cut; /* cut fractions toward zero and round integers to floats, instead of refusing */
    uint64_t changed; /* values rounded or cut so far */
};

bool vb_row_is_finite(const struct vb_matrix *matrix, uint64_t row);

/* Messages count the rows from `first_row`. */
bool vb_matrix_check_finite(const struct vb_matrix *matrix, uint64_t first_row,
                            struct vb_error *error);

/* Fills `to`, which has the shape of `from` and any type and stride. */
bool vb_convert_rows(const struct vb_matrix *from, uint64_t first_row, const struct vb_matrix *to,
                     struct vb_conversion *conversion, struct vb_error *error);

/* Allocates `to`, a dense copy in `dtype` with the same name. Nothing is cut. */
bool vb_matrix_convert(const struct vb_matrix *from, enum vb_dtype dtype, struct vb_matrix *to,
                       struct vb_error *error);

/* Scales the finite rows of a writable float32 or float64 matrix to unit length. Zero rows stay as
 * they are; returns how many there were. */
uint64_t vb_matrix_normalize(const struct vb_matrix *matrix);

/* XXH3 of the values, their type and the shape: the same in every file format, at any stride. */
uint64_t vb_matrix_hash(const struct vb_matrix *matrix);

/* The same hash, block by block. vb_hasher_finish releases the hasher. */
struct vb_hasher *vb_hasher_new(void);
void vb_hasher_add(struct vb_hasher *hasher, const struct vb_matrix *block);
uint64_t vb_hasher_finish(struct vb_hasher *hasher);

#endif
