/* TAU-2's result files as rows of the agent scoreboard. */
#ifndef VB_QUALITY_AGENT_TAU2_H
#define VB_QUALITY_AGENT_TAU2_H

#include "quality/agent_score.h"
#include "quality/document.h"

/* Whether the first value of a file is TAU-2's results. */
bool vb_is_tau2(const struct vb_node *first);

/* A list for vb_tau2_add. Release with g_ptr_array_unref. */
GPtrArray *vb_tau2_runs_new(void);
bool vb_tau2_add(GPtrArray *runs, struct vb_document *document, const struct vb_node *results);

/* Each run with memory is set against the one without that has its tasks and models. */
bool vb_tau2_report(GPtrArray *runs, vb_agent_sink *sink, void *context, struct vb_error *error);

#endif
