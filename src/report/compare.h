/* Telling a real change from noise, between two sets of records. docs/report.md has the method. */
#ifndef VB_REPORT_COMPARE_H
#define VB_REPORT_COMPARE_H

#include <jansson.h>

#include "vecbench/error.h"

/* An object with "regressions" (a count), "compared" (another), "notes" and "cases". Each case has
 * "verdict", "name", "text" and, where speed was compared, "speed", "low" and "high": NEW over OLD.
 * `threshold` is the least change of speed that counts: 0.05. */
json_t *vb_compare(const char *old_path, const char *new_path, double threshold,
                   struct vb_error *error);

#endif
