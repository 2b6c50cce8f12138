#include "measure/session.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "measure/channel.h"
#include "probe/tree.h"
#include "results/record.h"

static const double shortest_round_seconds = 0.1, longest_warm_up_seconds = 1;
static const double overload_share = 0.03, slow_call_seconds = 0.1;

void vb_session_announce(const struct vb_session *session, const char *stage, double done)
{
    vb_channel_send(session->position,
                    json_pack("{ss sb sf}", "stage", stage, "limited", true, "done", done));
}

struct vb_load vb_session_load(const struct vb_session *session, const struct vb_query_set *set,
                               uint64_t count, double rate)
{
    struct vb_load load = session->load;
    load.queries = &set->fed;
    load.filter = &set->filter;
    load.count = count;
    load.rate = rate;
    /* Calls so slow that a round holds only a few dwarf whatever a new client sets up. */
    load.prime = session->capacity * slow_call_seconds > (double)(load.batch * load.threads);
    return load;
}

static double round_seconds(const struct vb_case *spec)
{
    return spec->time / (double)spec->rounds;
}

uint64_t vb_session_round_size(const struct vb_session *session, double qps)
{
    const struct vb_case *spec = session->spec;
    if (spec->queries)
        return MAX(spec->queries, spec->batch * spec->threads);
    double one_call_each = (double)(spec->batch * spec->threads);
    double wanted = fmax(VB_WANTED_QUERIES, 4 * one_call_each);
    wanted = CLAMP(qps * shortest_round_seconds, wanted, 10 * wanted);
    double size = fmax(fmin(wanted, qps * round_seconds(spec)), one_call_each);
    if (json_object_get(session->record, "tuning"))
        size =
            fmax(size, (double)MIN(VB_LEAST_TUNED_QUERIES, session->workload->reported.fed.rows));
    return vb_round_up((uint64_t)fmin(size, VB_MAX_ROUND_QUERIES), spec->batch);
}

bool vb_round_is_overloaded(const struct vb_load *load, const struct vb_round *round)
{
    if (!round->service_ns)
        return false;
    /* After a mere stall, some of the last calls are on time again. */
    uint64_t least_wait_ns = UINT64_MAX;
    for (uint64_t call = round->calls * 9 / 10; call < round->calls; call++)
        least_wait_ns = MIN(least_wait_ns, round->latency_ns[call] - round->service_ns[call]);
    return (double)least_wait_ns * 1e-9 > overload_share * (double)load->count / load->rate;
}

/* The scorer sees a failed query as a perfect one, which is then taken out of the means. */
bool vb_session_score(const struct vb_session *session, const struct vb_query_set *set,
                      struct vb_round *round, size_t k, double *per_query, struct vb_recall *recall,
                      struct vb_error *error)
{
    struct vb_neighbors *answers = &round->answers;
    uint64_t batch = session->load.batch, failed = 0;
    for (uint64_t row = 0; round->failures && row < answers->rows; row++)
        if (round->failed[row / batch]) {
            memcpy(answers->ids + row * answers->k, set->truth.ids + row * set->truth.k,
                   answers->k * sizeof(int64_t));
            failed++;
        }
    if (!vb_query_set_score(set, answers, k, session->arithmetic, per_query, recall, error))
        return false;
    if (!failed)
        return true;
    double answered = (double)(answers->rows - failed), all = (double)answers->rows;
    recall->recall = answered > 0 ? 1 - (1 - recall->recall) * all / answered : NAN;
    recall->recall_by_id = answered > 0 ? 1 - (1 - recall->recall_by_id) * all / answered : NAN;
    for (uint64_t row = 0; per_query && row < answers->rows; row++)
        per_query[row] = round->failed[row / batch] ? NAN : per_query[row];
    return true;
}

bool vb_session_reset_peak(const struct vb_session *session)
{
    if (session->spec->layer != VB_LAYER_SERVICE)
        return vb_memory_reset_peak();
    return session->load.server && vb_tree_reset_peak(session->load.server);
}

int64_t vb_session_peak(const struct vb_session *session, uint64_t own_bytes)
{
    if (session->spec->layer != VB_LAYER_SERVICE)
        return MAX(vb_memory_in_use().peak - session->harness_bytes - (int64_t)own_bytes, 0);
    return session->load.server ? vb_tree_memory(session->load.server).peak : 0;
}

/* In growing steps, since nothing is known yet of how slow a call may be. It starts from the last
 * queries, which a short round does not reach. */
bool vb_session_warm_up(struct vb_session *session, struct vb_error *error)
{
    const struct vb_case *spec = session->spec;
    const struct vb_query_set *set = &session->workload->reported;
    double left = fmin(longest_warm_up_seconds, round_seconds(spec) / 5);
    uint64_t one_call_each = spec->batch * spec->threads, asked = 0, largest = 0;
    uint64_t enough = spec->queries ? spec->queries : VB_WANTED_QUERIES;
    for (uint64_t count = one_call_each; count;) {
        vb_session_announce(session, "warming up", 0);
        struct vb_load load = vb_session_load(session, set, count, 0);
        asked += count;
        load.first = set->fed.rows - asked % set->fed.rows;
        VB_AUTO_ROUND round = {0};
        if (!vb_loop_run(session->index, &load, &round, error))
            return false;
        if (count >= largest)
            session->capacity = (double)count / round.seconds;
        largest = MAX(largest, count);
        left -= round.seconds;
        double next = fmin(4 * (double)count, fmax(left, 0) * session->capacity);
        count = MIN((uint64_t)next, enough - MIN(enough, asked)) / one_call_each * one_call_each;
    }
    return true;
}
