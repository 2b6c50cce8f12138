/* Training and filling a Faiss index. */
#ifndef VB_PLUGINS_FAISS_BUILD_H
#define VB_PLUGINS_FAISS_BUILD_H

#include "faiss/library.h"

struct BuildPlan {
    double train_ratio;
    uint64_t add_batch; /* 0: as many as suits */
    uint64_t seed;
    bool normalize;
};

/* Beyond what the engine interface promises, `base` may be strided and hold 8-bit or int32 values,
 * so that `index build` can pass a mapped file that is larger than memory. */
void build_index(const Parts &parts, const vb_matrix &base, const BuildPlan &plan);

#endif
