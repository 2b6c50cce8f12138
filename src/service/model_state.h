/* What the files of the model client share. */
#ifndef VB_SERVICE_MODEL_STATE_H
#define VB_SERVICE_MODEL_STATE_H

#include "service/model_cache.h"
#include "service/model_pool.h"

struct vb_model {
    const struct vb_model_choice *choice;
    const char *flag; /* the option that names it */
    struct vb_pool pool;
    struct vb_model_cache *cache;
    size_t dim; /* 0 until an embedding has been seen */
    uint64_t cache_hits;
    int64_t input_tokens, output_tokens;
};

#endif
