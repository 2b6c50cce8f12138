/* What passes between vb_pass_run and its child.
 *
 * The job is {"passes": [{"case", "earlier", "record"}], "scratch", "restarted"}: the last two
 * are a folder of the parent's, and whether an earlier child has filled it. The child answers with
 * one JSON object a line, in which "pass" is a position in that list, or -1 for all of them:
 *     {"pass", "stage", "limited", "done"}    what it starts now, and whether the timeout applies
 *     {"pass", "record"}                      the record so far
 *     {"pass", "samples"}
 *     {"pass", "record", "refusal"}           the final record; "refusal" is a vb_error_kind
 */
#ifndef VB_MEASURE_CHANNEL_H
#define VB_MEASURE_CHANNEL_H

#include <jansson.h>

#include "measure/case.h"

enum {
    VB_JOB_FD = 3,
    VB_ANSWER_FD = 4,
    VB_ALL_PASSES = -1
};

/* Adds "pass", writes the line, and releases `message`. */
void vb_channel_send(int pass, json_t *message);

/* The engine at the case's layer, as a child sees it. `hosted` is vb_child_main's argument. */
const struct vb_engine *vb_child_engine(const struct vb_case *spec, const struct vb_engine *hosted,
                                        struct vb_error *error);

/* Makes vb_engine_setup's `folder` inside a scratch folder. Release with g_free. */
char *vb_engine_folder(const char *scratch, struct vb_error *error);

#endif
