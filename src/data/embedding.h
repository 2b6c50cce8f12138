/* A model of sentence embeddings. bench/embedding compares it with real ones. */
#ifndef VB_DATA_EMBEDDING_H
#define VB_DATA_EMBEDDING_H

#include "base/random.h"
#include "vecbench/matrix.h"

/* Allocates the vocabulary: the float32 vectors from which rows are summed. */
bool vb_embedding_vocabulary(size_t dim, struct vb_random *random, struct vb_matrix *vocabulary,
                             struct vb_error *error);

/* One row, of unit length. */
void vb_embedding_row(const struct vb_matrix *vocabulary, struct vb_random *random, float *row);

#endif
