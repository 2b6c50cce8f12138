/* Answers MemoryAgentBench's tasks with no memory, and then with a memory on each engine. */
#ifndef VB_QUALITY_AGENT_RUN_H
#define VB_QUALITY_AGENT_RUN_H

#include "quality/agent_score.h"
#include "quality/agent_tasks.h"
#include "service/model.h"

struct vb_agent_spec {
    const struct vb_model_params *models;
    const GArray *contenders;
    const char *cache;   /* of the models' replies */
    const char *name;    /* of the tasks */
    const char *answers; /* the folder for each row's replies */
    uint64_t k, chunk_tokens;
    uint64_t max_tokens; /* 0: each source's own */
    const struct vb_progress *progress;
};

/* An engine or a reply that fails shows in its record; false only if the run cannot go on. */
bool vb_agent_run(const struct vb_agent_spec *spec, const struct vb_agent_tasks *tasks,
                  vb_agent_sink *sink, void *context, struct vb_error *error);

#endif
