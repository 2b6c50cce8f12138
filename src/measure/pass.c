#include "measure/pass.h"

#include <math.h>

#include "base/clock.h"
#include "base/daemon.h"
#include "measure/channel.h"
#include "measure/pass_record.h"
#include "measure/process.h"
#include "results/record.h"

static const double exit_seconds = 30; /* after the last case */

/* What the parent knows of one child. */
struct watch {
    struct vb_process process;
    GPtrArray *passes; /* of its job; NULL once finished */
    size_t left;
    int current; /* the pass that the stage belongs to, or VB_ALL_PASSES */
    double timeout;
    bool past_deadline;
    bool restarted, restart_due; /* a case with a restart takes a second child */
    double done;                 /* of the current pass */
};

static void finish(struct vb_pass *pass)
{
    if (pass->finished)
        pass->finished(pass);
}

static void refuse(struct vb_pass *pass, const struct vb_error *error)
{
    pass->refusal = *error;
    vb_pass_record_error(pass->record, error);
    finish(pass);
}

static void retire(struct watch *watch, unsigned position)
{
    finish(watch->passes->pdata[position]);
    watch->passes->pdata[position] = NULL;
    watch->left--;
}

static void enter_stage(struct watch *watch, int pass, const char *stage, double limit)
{
    watch->current = pass;
    vb_process_enter(&watch->process, stage, limit);
}

static void take_results(struct watch *watch, int position, json_t *message)
{
    struct vb_pass *pass = watch->passes->pdata[position];
    json_t *samples = json_object_get(message, "samples");
    json_t *record = json_object_get(message, "record");
    const json_t *refusal = json_object_get(message, "refusal");
    if (samples) {
        json_object_set_new(samples, "pass", json_integer(pass->number));
        json_array_append(pass->samples, samples);
    }
    if (record) {
        json_decref(pass->record);
        pass->record = json_incref(record);
    }
    if (json_integer_value(refusal))
        vb_error_set(&pass->refusal, json_integer_value(refusal), "%s",
                     json_string_value(json_object_get(record, "reason")));
    if (refusal && pass->spec->restart && !watch->restarted &&
        (vb_case_has_status(record, "ok") || vb_case_has_status(record, "recall_not_reached"))) {
        watch->restart_due = true;
        enter_stage(watch, position, "closing the stored data", pass->spec->timeout);
    } else if (refusal) {
        retire(watch, position);
        watch->done = 0;
        enter_stage(watch, VB_ALL_PASSES, "between cases", exit_seconds);
    }
}

static void handle(struct watch *watch, json_t *message)
{
    int position = (int)json_integer_value(json_object_get(message, "pass"));
    const struct vb_pass *pass =
        (unsigned)position < watch->passes->len ? watch->passes->pdata[position] : NULL;
    const char *stage = json_string_value(json_object_get(message, "stage"));
    if (stage) {
        double timeout = pass ? pass->spec->timeout : watch->timeout;
        enter_stage(watch, pass ? position : VB_ALL_PASSES, stage,
                    json_is_true(json_object_get(message, "limited")) ? timeout : INFINITY);
        watch->done = json_number_value(json_object_get(message, "done"));
    } else if (pass) {
        take_results(watch, position, message);
    }
}

/* A death costs the case that was running, or all of them if it came in work that they share. */
static void blame(struct watch *watch, int status)
{
    for (unsigned i = 0; i < watch->passes->len; i++) {
        struct vb_pass *pass = watch->passes->pdata[i];
        if (!pass || (watch->current != VB_ALL_PASSES && watch->current != (int)i))
            continue;
        if (watch->past_deadline)
            vb_pass_record_end(pass->record, "timeout", "still %s when its time ran out",
                               watch->process.stage);
        else
            vb_process_blame(&watch->process, status, pass->record);
        json_array_clear(pass->samples);
        retire(watch, i);
    }
}

static json_t *make_job(const GPtrArray *passes, const char *scratch, bool restarted)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < passes->len; i++) {
        const struct vb_pass *pass = passes->pdata[i];
        json_array_append_new(list, json_pack("{so sO? sO}", "case", vb_case_encode(pass->spec),
                                              "earlier", pass->earlier, "record", pass->record));
    }
    g_autofree char *escaped = scratch ? g_strescape(scratch, NULL) : NULL;
    return json_pack("{so ss? sb}", "passes", list, "scratch", escaped, "restarted", restarted);
}

static void refuse_all(GPtrArray *passes, const struct vb_error *error)
{
    for (unsigned i = 0; i < passes->len; i++)
        refuse(g_steal_pointer(&passes->pdata[i]), error);
}

/* Finishes at least one pass, and sets the finished ones to NULL. `others` have finished before, of
 * `total`. */
static void run_child(GPtrArray *passes, const char *scratch, bool restarted, size_t others,
                      size_t total, const struct vb_progress *progress)
{
    const struct vb_case *first = ((const struct vb_pass *)passes->pdata[0])->spec;
    struct watch watch = {.passes = passes,
                          .left = passes->len,
                          .current = VB_ALL_PASSES,
                          .timeout = first->timeout,
                          .restarted = restarted};
    json_auto_t *job = make_job(passes, scratch, restarted);
    struct vb_process *process = &watch.process;
    struct vb_error error = {0};
    if (!vb_process_start(process, first, job, &error)) {
        refuse_all(passes, &error);
        return;
    }
    uint64_t deadline_ns = ((const struct vb_pass *)passes->pdata[0])->deadline_ns;
    bool timed_out = false;
    while (!process->exited && !timed_out) {
        json_auto_t *message = vb_process_receive(process);
        if (message)
            handle(&watch, message);
        else
            timed_out = vb_process_is_late(process);
        if (deadline_ns && vb_now_ns() > deadline_ns)
            timed_out = watch.past_deadline = true;
        vb_progress_update(progress, process->stage,
                           ((double)(others + passes->len - watch.left) + watch.done) /
                               (double)total);
    }
    int status = vb_process_stop(process);
    if (watch.restart_due && !timed_out && status == 0)
        run_child(passes, scratch, true, others, total, progress);
    else
        blame(&watch, status);
}

/* Stored data lies in a folder of this process, so that it outlives a child only for a restart. */
static void run_next(GPtrArray *waiting, size_t total, const struct vb_progress *progress)
{
    const struct vb_case *first = ((const struct vb_pass *)waiting->pdata[0])->spec;
    g_autoptr(GPtrArray) passes = g_ptr_array_copy(waiting, NULL, NULL);
    if (vb_case_has_lifecycle(first))
        g_ptr_array_set_size(passes, 1);
    struct vb_scratch scratch = {0};
    struct vb_error error = {0};
    if (first->layer == VB_LAYER_INDEX || vb_scratch_make(&scratch, &error))
        run_child(passes, scratch.path, false, total - waiting->len, total, progress);
    else
        refuse_all(passes, &error);
    vb_scratch_remove(&scratch);
    for (unsigned i = passes->len; i--;)
        if (!passes->pdata[i])
            g_ptr_array_remove_index(waiting, i);
}

void vb_pass_run(struct vb_pass *passes, size_t count, const struct vb_progress *progress)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    for (struct vb_pass *pass = passes; pass < passes + count; pass++) {
        pass->record = vb_pass_record_new(pass->spec, pass->number, MAX(pass->count, 1));
        pass->samples = json_array();
        pass->refusal.kind = VB_ERROR_NONE;
        struct vb_error error = {0};
        if (vb_case_check(pass->spec, &error))
            g_ptr_array_add(waiting, pass);
        else
            refuse(pass, &error);
    }
    while (waiting->len)
        run_next(waiting, count, progress);
}

void vb_pass_clear(struct vb_pass *pass)
{
    json_decref(pass->record);
    json_decref(pass->samples);
    pass->record = pass->samples = NULL;
}
