/* Runs the chosen cases of test files, and turns each outcome into a record or JUnit XML. */
#ifndef VB_OPS_SESSION_H
#define VB_OPS_SESSION_H

#include <jansson.h>

#include "ops/check.h"

struct vb_outcome {
    const char *path;
    int64_t number;                /* -1 for a fault of the whole file */
    const char *op;                /* NULL if the file does not say */
    const struct vb_op_case *test; /* NULL if it is invalid, as are the rest but the result */
    const char *label;             /* "F16 a [4, 5], b [5, 6], ..." */
    const char *weakness;
    struct vb_tolerance tolerance;
    struct vb_check_result result;
};

struct vb_session {
    struct vb_backend backend;
    struct vb_check_settings settings;
    GRegex *filter; /* searched for in "OPERATOR LABEL"; NULL for every case */
    int64_t only;   /* one case's number, or -1 */

    void (*found)(void *context, const char *path, size_t cases); /* optional */
    void (*finished)(void *context, const struct vb_outcome *outcome);
    void *context;
};

/* A fault in the file is an outcome. Fails only if the back end cannot be opened. */
bool vb_session_run_file(struct vb_session *session, const char *path, struct vb_error *error);

/* "c[3, 1]", or NULL if nothing was compared. Release this and the next with g_free. */
char *vb_outcome_worst_place(const struct vb_outcome *outcome);

/* A shell command that runs just this case, in the same way. */
char *vb_outcome_rerun(const struct vb_session *session, const struct vb_outcome *outcome);

json_t *vb_session_run_record(char **command);
json_t *vb_outcome_record(const struct vb_session *session, const json_t *run,
                          const struct vb_outcome *outcome);

/* One suite for each file, from case records. Unsupported cases are skipped or else errors. */
bool vb_junit_save(const char *path, const json_t *records, bool skip_unsupported,
                   struct vb_error *error);

#endif
