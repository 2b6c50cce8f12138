/* Building records, which are Jansson objects. docs/records.md lists their fields. */
#ifndef VB_RESULTS_RECORD_H
#define VB_RESULTS_RECORD_H

#include <jansson.h>

#include "results/stats.h"
#include "vecbench/error.h"

enum {
    VB_RECORD_FORMAT = 1
};

/* For a process of our own: has Jansson abort when memory runs out, as GLib does. It would
 * otherwise leave a field or a line out of a record that still looked whole. */
void vb_json_insist_on_memory(void);

/* {"format": 1, "record": kind} */
json_t *vb_record_new(const char *kind);
bool vb_record_is(const json_t *record, const char *kind);

/* A run that starts now, with a new id, the fields of `own`, which it takes, and the provenance. */
json_t *vb_run_record(const char *name, json_t *own);

/* The record as one line, without its newline. Release with free(). */
char *vb_record_line(const json_t *record);

/* Values for json_pack's "o". NaN, infinity and NULL become null; invalid UTF-8 is mended. */
json_t *vb_json_real(double value);
json_t *vb_json_text(const char *text);
json_t *vb_json_setting(const char *text); /* text that may hold a password, which is left out */
json_t *vb_json_now(void);
json_t *vb_json_distribution(struct vb_distribution distribution);

/* Follows a path such as "summary.latency_us.p50". NULL, NaN or "" if there is no such value. */
json_t *vb_json_find(const json_t *object, const char *path);
double vb_json_number(const json_t *object, const char *path);
const char *vb_json_string(const json_t *object, const char *path);

bool vb_json_lists(const json_t *array, const char *text);

bool vb_case_has_status(const json_t *record, const char *status);

/* Adds to the record's "flags", once. */
void vb_case_flag(json_t *record, const char *flag);

/* Computes "summary", "spread" and the flag "noisy" from the record's "rounds". */
void vb_case_summarize(json_t *record);

/* The case record for an array of one case's pass records, of which there is at least one. It has
 * the status of the first pass that is not ok. */
json_t *vb_case_merge(const json_t *passes);

/* A samples record of `kind` "latency" or "service". The caller adds "run", "case" and "pass". */
json_t *vb_samples_pack(const char *kind, size_t round, const uint64_t *ns, size_t count,
                        struct vb_error *error);

#endif
