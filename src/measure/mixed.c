/* A mixed load: the clients search in a closed loop while writes arrive at a fixed rate. */
#include <math.h>

#include "base/clock.h"
#include "measure/lifecycle.h"
#include "results/record.h"

static const double headroom = 2;     /* the clients must not run out of queries */
static const double kept_share = 0.9; /* of the rate; less is falling behind */

struct writer {
    const struct vb_session *session;
    struct vb_ledger *ledger;
    struct vb_change change; /* inserted and not yet removed, if `removed` is set */
    double seconds;          /* of the round */
    GArray *latencies;       /* of each write, in seconds */
    struct vb_error error;
};

/* A write is one call, so that it costs one rebuild at most: insertions and removals take turns. */
static bool write_once(struct writer *writer, double *seconds)
{
    const struct vb_session *session = writer->session;
    if (!writer->change.removed)
        return vb_change_make(&writer->change, session, writer->ledger, -1, &writer->error) &&
               vb_change_insert(&writer->change, session->index, seconds, &writer->error);
    bool ok = vb_change_remove(&writer->change, session->index, seconds, &writer->error);
    vb_change_free(&writer->change);
    return ok;
}

static void write_on_schedule(void *context, uint64_t start_ns)
{
    struct writer *writer = context;
    double rate = writer->session->spec->write_rate, seconds = 0;
    for (long i = 0; i < lround(writer->seconds * rate); i++) {
        double now = vb_seconds_since(start_ns);
        if (now >= writer->seconds)
            return;
        g_usleep((gulong)(fmax((double)i / rate - now, 0) * 1e6));
        if (!write_once(writer, &seconds))
            return;
        g_array_append_val(writer->latencies, seconds);
    }
}

static json_t *describe(const struct writer *writer, const struct vb_load *load,
                        const struct vb_round *round)
{
    double writes = writer->latencies->len;
    double answered = (double)((round->calls - round->failures) * load->batch);
    return json_pack(
        "{sf sf sI so so so}", "qps", answered / round->seconds, "achieved_write_rate",
        writes / fmax(round->seconds, writer->seconds), "errors", (json_int_t)round->failures,
        "latency_us",
        vb_json_distribution(vb_latency_distribution(round->latency_ns, round->calls)), "seconds",
        vb_json_real(round->seconds), "write_seconds",
        vb_json_real(vb_median((double *)writer->latencies->data, writer->latencies->len)));
}

static bool run(struct writer *writer, json_t *figures, struct vb_error *error)
{
    const struct vb_session *session = writer->session;
    const struct vb_case *spec = session->spec;
    double qps = fmax(session->capacity, vb_json_number(session->record, "summary.qps"));
    double budget = fmin(spec->time * session->rounds / (double)spec->rounds,
                         VB_MAX_ROUND_QUERIES / headroom / qps);
    /* Whole periods, so that each write's rebuild falls inside the round. */
    writer->seconds = ceil(budget * spec->write_rate - 1e-9) / spec->write_rate;
    double calls = ceil(fmin(headroom * qps * writer->seconds, 10.0 * VB_MAX_ROUND_QUERIES) /
                        (double)spec->batch);
    struct vb_load load = vb_session_load(session, &session->workload->reported,
                                          ((uint64_t)calls + spec->threads) * spec->batch, 0);
    load.cpus = NULL; /* a rebuild's threads would inherit the client's one CPU */
    load.seconds = writer->seconds;
    load.alongside = write_on_schedule;
    load.context = writer;
    VB_AUTO_ROUND round = {0};
    vb_session_announce(session, "searching and writing", 0);
    bool has_peak = vb_session_reset_peak(session);
    if (!vb_loop_run(session->index, &load, &round, error) ||
        !vb_round_check_failures(&round, error))
        return false;
    double unused = 0;
    if (writer->error.kind || (writer->change.removed && !write_once(writer, &unused))) {
        *error = writer->error;
        return false;
    }
    if (!vb_record_write_peak(session, has_peak, load.count / load.batch * sizeof *round.latency_ns,
                              figures, error))
        return false;
    json_object_set_new(figures, "mixed", describe(writer, &load, &round));
    vb_session_note_failures(session, &round);
    if (vb_json_number(figures, "mixed.achieved_write_rate") < kept_share * spec->write_rate)
        vb_case_flag(session->record, "writes_behind");
    return true;
}

bool vb_time_mixed_load(const struct vb_session *session, struct vb_ledger *ledger, json_t *figures,
                        struct vb_error *error)
{
    g_autoptr(GArray) latencies = g_array_new(FALSE, FALSE, sizeof(double));
    struct writer writer = {.session = session, .ledger = ledger, .latencies = latencies};
    bool ok = run(&writer, figures, error);
    vb_change_free(&writer.change);
    return ok;
}
