/* A case's vectors in memory. */
#ifndef VB_MEASURE_DATASET_H
#define VB_MEASURE_DATASET_H

#include "measure/case.h"

struct vb_vectors {
    struct vb_matrix base, queries;         /* what truth and recall are computed from */
    struct vb_matrix fed_base, fed_queries; /* the same in the engine's type; often just views */
    bool rounded;                           /* that type cannot hold every value */
    json_t *facts;                          /* the record's "dataset" */
};

bool vb_vectors_load(struct vb_vectors *vectors, const struct vb_case *spec,
                     const struct vb_engine *engine, struct vb_error *error);
void vb_vectors_free(struct vb_vectors *vectors);

/* Equal for equal base rows, whatever their file. */
json_t *vb_vectors_identity(const struct vb_vectors *vectors);

#endif
