/* MemoryAgentBench's task files: long texts, each cut into memories and asked many questions. */
#ifndef VB_QUALITY_AGENT_TASKS_H
#define VB_QUALITY_AGENT_TASKS_H

#include "measure/retrieve.h"
#include "quality/agent_rules.h"
#include "quality/document.h"

struct vb_agent_task {
    const char *source, *question;
    const char *id;               /* the benchmark's, or NULL */
    const char *type, *origin_id; /* LongMemEval's, or NULL */
    const struct vb_agent_rule *rule;
    GPtrArray *references;
    const char *context;
    size_t number; /* among its source's questions in the file, from 0 */
    size_t first_memory;
};

struct vb_agent_selection {
    struct vb_text_list sources; /* patterns; none takes all */
    uint64_t questions;          /* 0: all. Otherwise so many, evenly spaced */
    uint64_t chunk_tokens;
    bool has_judge;
};

struct vb_agent_tasks {
    GArray *tasks;
    GPtrArray *memories;
    GArray *haystacks; /* of struct vb_haystack: each context's memories and tasks */
    json_t *skipped;   /* source → its questions, for those that cannot be scored */
    char *hash;        /* of the tasks that were taken */
    GStringChunk *strings;
};

/* `row` is the document's first value. Free `tasks` whether or not this succeeds. */
bool vb_agent_tasks_load(struct vb_agent_tasks *tasks, struct vb_document *document,
                         const struct vb_node *row, const struct vb_agent_selection *selection);
void vb_agent_tasks_free(struct vb_agent_tasks *tasks);

#define VB_AUTO_AGENT_TASKS __attribute__((cleanup(vb_agent_tasks_free))) struct vb_agent_tasks

static inline struct vb_agent_task *vb_agent_task_at(const struct vb_agent_tasks *tasks, size_t i)
{
    return &g_array_index(tasks->tasks, struct vb_agent_task, i);
}

#endif
