/* Finds the highest offered rate that keeps p99, counted from the schedule, under a limit. */
#include <math.h>

#include "base/memory.h"
#include "measure/session.h"
#include "results/record.h"

enum {
    BISECTIONS = 6,
    CONFIRMATIONS = 5
};

static const double back_off = 0.9;

struct probe {
    bool holds;
    double p99_us, service_us;
};

static bool try_rate(const struct vb_session *session, double rate, double share_of_round,
                     struct probe *probe, struct vb_error *error)
{
    double size = share_of_round * (double)vb_session_round_size(session, rate);
    uint64_t count = vb_round_up((uint64_t)ceil(size), session->spec->batch);
    struct vb_load load = vb_session_load(session, &session->workload->reported, count, rate);
    VB_AUTO_ROUND round = {0};
    vb_session_announce(session, "searching for the highest rate", 0);
    if (!vb_loop_run(session->index, &load, &round, error))
        return false;
    bool overloaded = vb_round_is_overloaded(&load, &round);
    probe->p99_us = vb_latency_distribution(round.latency_ns, round.calls).p99;
    probe->service_us = vb_latency_distribution(round.service_ns, round.calls).p50;
    probe->holds =
        !overloaded && !round.failures && probe->p99_us <= session->spec->p99_limit * 1e6;
    json_array_append_new(vb_json_find(session->record, "load.trials"),
                          json_pack("{sf sf sb}", "offered_qps", rate, "p99_us", probe->p99_us,
                                    "holds", probe->holds));
    return true;
}

static bool search(const struct vb_session *session, double *rate, struct vb_error *error)
{
    double low = 0, high = session->capacity, limit_us = session->spec->p99_limit * 1e6;
    struct probe probe = {0};
    /* No lower rate can help once a typical call alone takes longer than the limit. */
    for (int i = 0; i < BISECTIONS && (low > 0 || probe.service_us <= limit_us); i++) {
        double middle = (low + high) / 2;
        if (!try_rate(session, middle, 0.5, &probe, error))
            return false;
        *(probe.holds ? &low : &high) = middle;
    }
    /* Bisection ends at the edge, where a rate may have held by luck. */
    for (int i = 0; i < CONFIRMATIONS && low > 0; i++, low *= back_off) {
        if (!try_rate(session, low, 1, &probe, error))
            return false;
        if (probe.holds)
            break;
    }
    *rate = low;
    return low > 0 ||
           VB_UNSUPPORTED(error, "no rate keeps p99 under %.6g us: it is %.6g us at %.6g a second",
                          limit_us, probe.p99_us, high);
}

bool vb_session_find_rate(struct vb_session *session, struct vb_error *error)
{
    if (session->spec->p99_limit <= 0)
        return true;
    if (vb_json_number(session->earlier, "load.offered_qps") > 0)
        return json_object_set(session->record, "load",
                               json_object_get(session->earlier, "load")) == 0;
    json_t *load = json_object_get(session->record, "load");
    json_object_set_new(load, "trials", json_array());
    double rate = 0;
    if (!search(session, &rate, error))
        return false;
    json_object_set_new(load, "offered_qps", json_real(rate));
    return true;
}
