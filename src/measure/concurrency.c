/* Whether concurrent requests were served one at a time, judged from the measurements alone. */
#include <math.h>

#include "base/threads.h"
#include "measure/session.h"
#include "results/record.h"

static const double overlapping = 1.1; /* requests inside the engine at once, on average */
static const double scaling = 1.5;     /* times one client's throughput */
static const double saturated = 0.85;  /* of the CPUs: a gain then had no room to show */

/* Little's law: the time that requests spent inside, over the time that passed. */
static double overlap_of(const json_t *record)
{
    double inside_us = vb_json_number(record, "summary.split_us.index");
    if (isnan(inside_us))
        inside_us = vb_json_number(record, "summary.split_us.server");
    return inside_us * 1e-6 * vb_json_number(record, "summary.qps") /
           vb_json_number(record, "batch");
}

static json_t *verdict(const json_t *record, double speedup, double overlap)
{
    if (overlap > overlapping || speedup >= scaling)
        return json_false();
    double busy = vb_json_number(record, "summary.cpu_util") +
                  fmax(vb_json_number(record, "summary.server_cpu_util"), 0);
    return vb_thread_count(0) > 1 && busy < saturated * vb_thread_count(0) ? json_true()
                                                                           : json_null();
}

bool vb_session_test_concurrency(struct vb_session *session, struct vb_error *error)
{
    const struct vb_case *spec = session->spec;
    if (spec->layer == VB_LAYER_INDEX || spec->threads < 2 || spec->rate > 0 || spec->p99_limit > 0)
        return true;
    double qps = vb_json_number(session->record, "summary.qps");
    uint64_t count = vb_session_round_size(session, qps) / spec->batch * spec->batch;
    struct vb_load load = vb_session_load(session, &session->workload->reported, count, 0);
    load.threads = 1;
    load.seconds = spec->time / (double)spec->rounds;
    VB_AUTO_ROUND round = {0};
    vb_session_announce(session, "measuring one client", 0);
    if (!vb_loop_run(session->index, &load, &round, error) ||
        !vb_round_check_failures(&round, error))
        return false;
    double alone = (double)((round.calls - round.failures) * spec->batch) / round.seconds;
    double overlap = overlap_of(session->record);
    json_object_set_new(session->record, "concurrency",
                        json_pack("{sf sf so so}", "one_client_qps", alone, "speedup", qps / alone,
                                  "overlap", vb_json_real(overlap), "serialised",
                                  verdict(session->record, qps / alone, overlap)));
    return true;
}
