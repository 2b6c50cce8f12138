/* What the engines `openviking` and `openviking-retrieval` share. */
#ifndef VB_SERVICE_OPENVIKING_H
#define VB_SERVICE_OPENVIKING_H

#include "service/embedder.h"
#include "service/remote.h"

#define VB_OPENVIKING_METRICS (1 << VB_L2 | 1 << VB_IP | 1 << VB_COSINE)

enum vb_openviking_backend {
    VB_OPENVIKING_NATIVE,
    VB_OPENVIKING_CUVS,
    VB_OPENVIKING_AUTO
};

struct vb_openviking_params {
    const char *interpreter;
    int quant, backend, algorithm, gpu_dtype;
    uint64_t graph_degree, intermediate_graph_degree, itopk_size;
    bool micro_batching;
    struct vb_remote_params remote;
    struct vb_embedding_params embedding;
};

/* Checks the parameters, and gives them as the Python classes take them. Its "cuvs" is null, or
 * OpenViking's own configuration. */
json_t *vb_openviking_spec(const struct vb_engine_setup *setup,
                           const struct vb_openviking_params *params, struct vb_error *error);

/* Finds the Python that has OpenViking, and sets this process's environment for it. The path is
 * never released. */
const char *vb_openviking_python(const struct vb_openviking_params *params, struct vb_error *error);

/* The facts of a server's native index. `python` is NULL if the server is someone else's. */
void vb_openviking_describe_native(const char *python, const char *quant,
                                   struct vb_index_facts *facts);

extern const struct vb_option vb_openviking_retrieval_options[];

#endif
