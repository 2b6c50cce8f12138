/* Getting a case's index: from the cache, or by building it. */
#ifndef VB_MEASURE_BUILD_H
#define VB_MEASURE_BUILD_H

#include "measure/dataset.h"
#include "probe/usage.h"

struct vb_build {
    unsigned threads;
    double seconds;          /* of the build, even one in an earlier process */
    double load_seconds;     /* NaN unless the index came from the cache */
    struct vb_memory before; /* the engine had done anything */
    int64_t growth;          /* of resident memory, across the build or the load */
    int64_t peak;            /* during the build, less `harness_bytes`; 0 if unknown */
};

/* `folder` and `filter` are those of vb_engine_setup. */
struct vb_build_inputs {
    const struct vb_case *spec;
    const struct vb_settings *settings;
    const struct vb_vectors *vectors;
    const char *folder;
    const uint8_t *filter;
};

/* `harness_bytes` is the resident memory that only the measuring needs. */
bool vb_build_index(struct vb_index *index, const struct vb_build_inputs *inputs,
                    int64_t harness_bytes, struct vb_build *build, struct vb_error *error);

/* Opens what an earlier process built. For a server, `seconds` includes its start. */
bool vb_reopen_index(struct vb_index *index, const struct vb_build_inputs *inputs, double *seconds,
                     struct vb_error *error);

#endif
