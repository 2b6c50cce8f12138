/* The parts of a "pass" record that several steps write. */
#ifndef VB_MEASURE_PASS_RECORD_H
#define VB_MEASURE_PASS_RECORD_H

#include "measure/case.h"

/* A pass record with all that is known before anything runs, and the status "ok". */
json_t *vb_pass_record_new(const struct vb_case *spec, unsigned number, unsigned count);

/* Sets "params" and "search_params". */
void vb_pass_record_params(json_t *record, const struct vb_settings *settings);

/* Sets "status" and "reason". */
void vb_pass_record_end(json_t *record, const char *status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void vb_pass_record_error(json_t *record, const struct vb_error *error);

/* Null unless it is above 0. */
json_t *vb_bytes_if_known(int64_t bytes);

#endif
