#ifndef VB_BASE_MATRIX_H
#define VB_BASE_MATRIX_H

#include "vecbench/matrix.h"

/* A smaller matrix lies in the heap, and has a mapping_size of 0. */
enum {
    VB_LEAST_MAPPED_BYTES = 1 << 20
};

/* In enum order and ending with NULL, for option tables. */
extern const char *const vb_dtype_names[];
extern const char *const vb_metric_names[];

bool vb_metric_parse(const char *text, enum vb_metric *metric, struct vb_error *error);

/* Locals that are released when their scope ends: `VB_AUTO_MATRIX base = {0};` */
#define VB_AUTO_MATRIX __attribute__((cleanup(vb_matrix_free))) struct vb_matrix
#define VB_AUTO_NEIGHBORS __attribute__((cleanup(vb_neighbors_free))) struct vb_neighbors

#endif
