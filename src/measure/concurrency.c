/* Whether concurrent requests were served one at a time, judged from the measurements alone. */
#include <math.h>

#include "base/threads.h"
#include "measure/session.h"
#include "results/record.h"

/* "One" is anything between these: of requests inside the index, or of cores that serve them. */
static const double nearly_one = 0.75, over_one = 1.1;

static const double scaling = 1.5, flat = 1.2; /* times one client's throughput */
static const double saturated = 0.85;          /* of the CPUs: a gain then had no room to show */

/* Little's law: the time that requests spent inside the index, over the time that passed. */
static double overlap_of(const json_t *record)
{
    return vb_json_number(record, "summary.split_us.index") * 1e-6 *
           vb_json_number(record, "summary.qps") / vb_json_number(record, "batch");
}

/* A busy machine also gains nothing from more clients, so "true" needs a bottleneck of just one. Of
 * someone else's server, only the gain can be seen. */
static json_t *verdict(const struct vb_session *session, double speedup, double overlap)
{
    if (overlap > over_one || (speedup >= scaling && !(overlap >= nearly_one)))
        return json_false();
    double own = vb_json_number(session->record, "summary.cpu_util"), cpus = vb_thread_count(0);
    double server = vb_json_number(session->record, "summary.server_cpu_util");
    bool is_service = session->spec->layer == VB_LAYER_SERVICE;
    double serving = (is_service ? server : own) / (double)session->spec->engine_threads;
    bool is_one = !isnan(overlap) ? overlap >= nearly_one
                  : is_service && !session->load.server
                      ? speedup < flat && own < nearly_one
                      : serving >= nearly_one && serving <= over_one;
    return is_one && cpus > 1 && own + fmax(server, 0) < saturated * cpus ? json_true()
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
                                  verdict(session, qps / alone, overlap)));
    return true;
}
