/* One row of the agent scoreboard, whichever benchmark it comes from. */
#ifndef VB_QUALITY_AGENT_SCORE_H
#define VB_QUALITY_AGENT_SCORE_H

#include <jansson.h>
#include <stdint.h>

#include "vecbench/error.h"

#define VB_NO_MEMORY "no memory"

struct vb_agent_score {
    size_t count;
    const double *success;    /* each task's share of its scored tries; NaN if it has none */
    const double *no_memory;  /* the same without memory, or NULL */
    const char *const *types; /* of each task, or NULL */

    uint64_t tries, scored;
    int64_t prompt_tokens, completion_tokens; /* -1 if unknown */
    double cost, seconds;                     /* NaN if unknown */
    uint64_t *retrieval_ns;                   /* gets sorted */
    size_t retrievals;
};

/* An agent record with `board`'s members: "benchmark", "dataset" and "setup". */
json_t *vb_agent_record(json_t *board, const char *label);

/* Adds the summary, and the status: failed if no task was scored. */
void vb_agent_summarize(json_t *record, const struct vb_agent_score *score);

/* Gets each record as it is finished. */
typedef bool vb_agent_sink(void *context, json_t *record, struct vb_error *error);

#endif
