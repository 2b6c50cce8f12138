/* One row's replies to MemoryAgentBench's tasks: their scores, and their files. */
#ifndef VB_QUALITY_AGENT_ANSWERS_H
#define VB_QUALITY_AGENT_ANSWERS_H

#include "quality/agent_tasks.h"
#include "service/model.h"

struct vb_agent_answers {
    const struct vb_agent_tasks *tasks;
    const int64_t *hits; /* k for each task, or NULL */
    uint64_t k;
    struct vb_chat *chats; /* the reader's */
    double *success;       /* 1, 0, or NaN with a failure */
    char **failures;
};

struct vb_agent_answers vb_agent_answers_new(const struct vb_agent_tasks *tasks);
void vb_agent_answers_free(struct vb_agent_answers *answers);

#define VB_AUTO_AGENT_ANSWERS \
    __attribute__((cleanup(vb_agent_answers_free))) struct vb_agent_answers

/* `judge` may be NULL if no task needs one. */
bool vb_agent_answers_score(struct vb_agent_answers *answers, struct vb_model *judge,
                            const struct vb_progress *progress, struct vb_error *error);

/* {"cut_off": count, "first": the cause of the first failure, or null} */
json_t *vb_agent_answers_failures(const struct vb_agent_answers *answers);

/* Writes a file in the benchmark's own form for each source, and lists them in `record`. */
bool vb_agent_answers_save(const struct vb_agent_answers *answers, const char *folder,
                           json_t *record, struct vb_error *error);

#endif
