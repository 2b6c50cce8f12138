#include "measure/lifecycle.h"

#include <math.h>

#include "base/clock.h"
#include "base/matrix.h"
#include "exact/filtered.h"
#include "measure/pass_record.h"
#include "results/record.h"

static const double most_scored_queries = 1000;
static const double least_kept_recall = 0.5; /* a rebuild may differ, but not by this much */

bool vb_change_make(struct vb_change *change, const struct vb_session *session,
                    struct vb_ledger *ledger, int64_t marker, struct vb_error *error)
{
    uint64_t count = vb_case_changed_rows(session->spec, ledger->base_rows);
    *change = (struct vb_change){.removed = g_new(int64_t, count),
                                 .first_id = (int64_t)vb_ledger_rows(ledger)};
    vb_ledger_replace(ledger, marker, count, change->removed);
    return vb_ledger_make_rows(ledger, session->fed_base, change->first_id, &change->rows, error);
}

void vb_change_free(struct vb_change *change)
{
    vb_matrix_free(&change->rows);
    g_free(g_steal_pointer(&change->removed));
}

bool vb_change_insert(const struct vb_change *change, const struct vb_index *index, double *seconds,
                      struct vb_error *error)
{
    uint64_t start = vb_now_ns();
    bool ok = index->engine->insert(index->state, &change->rows, error);
    *seconds = vb_seconds_since(start);
    return ok || vb_engine_failed(index->engine, "insert", error);
}

bool vb_change_remove(const struct vb_change *change, const struct vb_index *index, double *seconds,
                      struct vb_error *error)
{
    uint64_t start = vb_now_ns();
    bool ok = index->engine->remove(index->state, change->removed, change->rows.rows, error);
    *seconds = vb_seconds_since(start);
    return ok || vb_engine_failed(index->engine, "remove", error);
}

bool vb_record_write_peak(const struct vb_session *session, bool was_reset, uint64_t own_bytes,
                          json_t *figures, struct vb_error *error)
{
    bool merges =
        session->spec->layer != VB_LAYER_INDEX && !vb_engine_has_own_layers(session->index->engine);
    vb_session_announce(session, "waiting for a merge", 0);
    if (merges && !vb_index_tune(session->index, session->settings, error)) /* which waits */
        return false;
    int64_t peak = was_reset ? vb_session_peak(session, own_bytes) : 0;
    json_object_set_new(figures, "peak_rss_bytes", vb_bytes_if_known(peak));
    /* What is known of a server's index dates from before the writes. */
    struct vb_gpu_facts gpu = vb_index_describe(session->index).gpu;
    if (gpu.name && session->spec->layer != VB_LAYER_SERVICE)
        json_object_set_new(figures, "peak_gpu_bytes", json_integer((json_int_t)gpu.peak_bytes));
    return true;
}

/* Against truth for the data as the ledger has it. The engine is told nothing of the removed. */
static bool score(const struct vb_session *session, const struct vb_ledger *ledger,
                  const char *when, const char *field, struct vb_error *error)
{
    struct vb_query_set set = session->workload->reported;
    double asked = fmin(
        vb_json_number(json_array_get(json_object_get(session->record, "rounds"), 0), "queries"),
        (double)set.fed.rows);
    set.queries.rows = set.fed.rows = (uint64_t)fmin(asked, most_scored_queries);
    struct vb_load load = vb_session_load(session, &session->workload->reported, set.fed.rows, 0);
    VB_AUTO_ROUND round = {0};
    VB_AUTO_MATRIX rows = {0};
    VB_AUTO_NEIGHBORS truth = {0};
    vb_session_announce(session, "scoring the changed data", 0);
    if (!vb_loop_run(session->index, &load, &round, error) ||
        !vb_round_check_failures(&round, error) ||
        !vb_ledger_make_rows(ledger, set.base, 0, &rows, error))
        return false;
    set.base = &rows;
    set.filter = (struct vb_filter){.kind = VB_FILTER_PREDICATE, .rows = rows.rows, .groups = 1};
    g_autofree uint8_t *alive = set.filter.bits = vb_ledger_filter(ledger, &set.filter.stride);
    struct vb_truth_spec wanted = {.metric = set.metric, .k = load.k, .filter = alive};
    if (!vb_truth(&rows, &set.queries, &wanted, &truth, error))
        return false;
    set.truth = truth;
    struct vb_recall recall;
    if (!vb_session_score(session, &set, &round, load.k, NULL, &recall, error))
        return false;
    json_object_set_new(json_object_get(session->record, "lifecycle"), field,
                        vb_json_real(recall.recall));
    vb_session_judge(session, &recall, when, "are deleted rows");
    return true;
}

bool vb_lifecycle_write(struct vb_session *session, struct vb_error *error)
{
    const struct vb_case *spec = session->spec;
    if (!vb_case_has_lifecycle(spec) || vb_case_has_status(session->record, "wrong"))
        return true;
    VB_AUTO_LEDGER ledger = vb_ledger_new(session->fed_base->rows, spec->seed);
    json_t *figures = json_object_get(session->record, "lifecycle");
    if (vb_case_writes(spec) &&
        !(spec->write_rate > 0 ? vb_time_mixed_load : vb_time_single_writes)(session, &ledger,
                                                                             figures, error))
        return false;
    if (vb_case_writes(spec) && !vb_case_has_status(session->record, "wrong") &&
        !score(session, &ledger, "after the writes, ", "recall_after_writes", error))
        return false;
    return !spec->restart || vb_ledger_save(&ledger, session->scratch, error);
}

bool vb_lifecycle_restart(struct vb_session *session, double reload_seconds, struct vb_error *error)
{
    struct vb_load load = vb_session_load(session, &session->workload->reported, 1, 0);
    load.threads = 1;
    load.cpus = NULL; /* a rebuild's threads would inherit the client's one CPU */
    VB_AUTO_ROUND round = {0};
    vb_session_announce(session, "asking the first query after the restart", 0);
    if (!vb_loop_run(session->index, &load, &round, error) ||
        !vb_round_check_failures(&round, error))
        return false;
    json_t *figures = json_object_get(session->record, "lifecycle");
    json_object_update_new(figures,
                           json_pack("{sf sf}", "reload_seconds", reload_seconds, "rebuild_seconds",
                                     (double)round.latency_ns[0] * 1e-9));
    VB_AUTO_LEDGER ledger = vb_ledger_new(session->fed_base->rows, 0);
    if (!vb_ledger_load(&ledger, session->scratch, error) ||
        !score(session, &ledger, "after the restart, ", "recall_after_restart", error))
        return false;
    double after = vb_json_number(figures, "recall_after_restart");
    double before = fmin(vb_json_number(figures, "recall_after_writes"),
                         vb_json_number(session->record, "summary.recall"));
    if (after < least_kept_recall * before && !vb_case_has_status(session->record, "wrong"))
        vb_pass_record_end(session->record, "wrong",
                           "recall fell from %.4f to %.4f across the restart: rows were lost",
                           before, after);
    return true;
}
