#include "ops/session.h"

#include "ops/worker.h"

static void report_file_fault(const struct vb_session *session, const char *path,
                              const char *message)
{
    struct vb_outcome outcome = {.path = path, .number = -1, .result.worst_place = -1};
    vb_check_reject(&outcome.result, VB_VERDICT_INVALID, "%s", message);
    session->finished(session->context, &outcome);
}

static bool is_chosen(const struct vb_session *session, const struct vb_outcome *outcome)
{
    /* Nothing tells whether an invalid case would match, so it is always reported. */
    if (!session->filter || !outcome->test)
        return true;
    g_autofree char *text = g_strconcat(outcome->op, " ", outcome->label, NULL);
    return g_regex_match(session->filter, text, 0, NULL);
}

static bool run_case(struct vb_session *session, struct vb_worker *worker, const char *path,
                     size_t position, struct vb_error *error)
{
    struct vb_outcome outcome = {.path = path,
                                 .number = (int64_t)vb_case_number(worker->file, position),
                                 .result.worst_place = -1};
    if (session->only >= 0 && outcome.number != session->only)
        return true;
    struct vb_op_case test;
    struct vb_error fault;
    g_autofree char *label = NULL;
    if (vb_case_read(worker->file, position, session->backend.type->takes_new_operators, &test,
                     &fault)) {
        g_autofree char *shapes = vb_case_shape_text(&test);
        label = g_strconcat(vb_elements[vb_case_type(&test)].name, " ", shapes, NULL);
        outcome.label = label;
        outcome.test = &test;
    } else {
        vb_check_reject(&outcome.result, VB_VERDICT_INVALID, "%s: %s", path, fault.message);
    }
    outcome.op = test.call.op;
    if (!is_chosen(session, &outcome))
        return true;
    if (outcome.test) {
        if (!vb_worker_start(worker, error))
            return false;
        vb_worker_check(worker, position, &outcome.result);
        outcome.tolerance = vb_case_tolerance(&test, &session->settings.tolerance);
        outcome.weakness = vb_case_weakness(&test, outcome.tolerance);
    }
    session->finished(session->context, &outcome);
    return true;
}

bool vb_session_run_file(struct vb_session *session, const char *path, struct vb_error *error)
{
    VB_AUTO_CASE_FILE file = {0};
    struct vb_error fault;
    if (!vb_case_file_open(&file, path, &fault)) {
        report_file_fault(session, path, fault.message);
        return true;
    }
    VB_AUTO_WORKER worker = {&session->backend, &session->settings, &file, 0, -1};
    if (!vb_worker_start(&worker, error))
        return false;
    if (session->found)
        session->found(session->context, path, file.entries->len);
    if (file.fault.kind || !file.entries->len) {
        g_autofree char *message =
            g_strconcat(path, ": ", file.fault.kind ? file.fault.message : "holds no cases", NULL);
        report_file_fault(session, path, message);
    }
    for (size_t position = 0; position < file.entries->len; position++)
        if (!run_case(session, &worker, path, position, error))
            return false;
    return true;
}
