/* A record's "per_task": each task's type and scores. Replies fail on different tasks in different
 * rows, and rows are comparable only on the tasks that all of them scored. */
#ifndef VB_QUALITY_PER_TASK_H
#define VB_QUALITY_PER_TASK_H

#include <jansson.h>

/* A list with null for NaN. */
json_t *vb_per_task_scores(const double *scores, size_t count);

/* `records` are rows of one benchmark, data set and setup. Where the rows that are "ok" scored
 * different tasks, replaces them with copies whose means cover only those in common. Returns the
 * most tasks that this leaves out of any score. */
size_t vb_keep_common_tasks(json_t *records);

#endif
