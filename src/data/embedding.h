/* A model of sentence embeddings. bench/embedding compares it with real ones. */
#ifndef VB_DATA_EMBEDDING_H
#define VB_DATA_EMBEDDING_H

#include "base/random.h"
#include "vecbench/matrix.h"

/* Draws what all rows share. Release it with free(). */
void *vb_embedding_model(size_t dim, struct vb_random *random, struct vb_error *error);

/* One row, of unit length. */
void vb_embedding_row(const void *shared, size_t dim, struct vb_random *random, float *row);

#endif
