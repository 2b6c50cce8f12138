/* Results, as docs/records.md describes them. */
#ifndef VECBENCH_RESULTS_H
#define VECBENCH_RESULTS_H

#include "vecbench/error.h"

/* The case records of a results file, or of a run's folder, as the text of a JSON array. A case
 * that was run again appears once, and the passes of an interrupted one are merged. */
VB_API bool vb_results_load(char **json, const char *path, struct vb_error *error);
VB_API void vb_results_free(char *json);

#endif
