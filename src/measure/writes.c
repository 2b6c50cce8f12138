/* Single writes, each timed up to the next correct answer. The row that a query found nearest is
 * replaced by a copy with a new id, so the same query must then give the copy and not the row. */
#include <inttypes.h>

#include "base/clock.h"
#include "measure/lifecycle.h"
#include "measure/pass_record.h"
#include "results/record.h"

/* For a store that shows a write only after a while, counted from its first answer. */
static const double patience_seconds = 2;

/* An approximate index may miss a row, so a write that is never seen is made again with another. */
static const unsigned most_unseen = 5;

/* Ties go to the lowest id, so with a smaller k the row's own duplicates would hide its copy. */
static const size_t least_k = 10;

enum figure {
    INSERT,
    REMOVE,
    WRITE,
    NEXT_QUERY,
    FIGURE_COUNT
};

struct prober {
    const struct vb_session *session;
    void *client;
    size_t k;
    int64_t *ids;
};

struct trial {
    double seconds[FIGURE_COUNT];
    bool seen;
    int64_t stale; /* a removed row that the last answer held, or -1 */
};

static bool ask(const struct prober *prober, const struct vb_matrix *rows, uint64_t row,
                struct vb_error *error)
{
    const struct vb_engine *engine = prober->session->index->engine;
    struct vb_matrix query = vb_matrix_slice(rows, row, 1);
    struct vb_time_parts unused = {0};
    struct vb_search search = {&query, prober->k, NULL, prober->ids, &unused};
    return engine->search(prober->client, &search, error) ||
           vb_engine_failed(engine, "search", error);
}

static void judge(const struct prober *prober, const struct vb_change *change, struct trial *trial)
{
    trial->seen = false;
    trial->stale = -1;
    for (size_t i = 0; i < prober->k; i++) {
        trial->seen |= prober->ids[i] == change->first_id;
        for (uint64_t j = 0; j < change->rows.rows; j++)
            trial->stale = prober->ids[i] == change->removed[j] ? prober->ids[i] : trial->stale;
    }
    trial->seen &= trial->stale < 0;
}

/* Asks the query and the copy's own vector by turns, pausing for a tenth of the time so far. */
static bool await_change(const struct prober *prober, const struct vb_change *change,
                         uint64_t query, struct trial *trial, struct vb_error *error)
{
    const struct vb_matrix *queries = &prober->session->workload->reported.fed;
    uint64_t written = vb_now_ns();
    double first = 0;
    for (unsigned tries = 0;; tries++) {
        if (!(tries % 2 ? ask(prober, &change->rows, 0, error)
                        : ask(prober, queries, query, error)))
            return false;
        double waited = trial->seconds[NEXT_QUERY] = vb_seconds_since(written);
        first = tries ? first : waited;
        judge(prober, change, trial);
        if (trial->seen || waited - first > patience_seconds)
            return true;
        g_usleep((gulong)((waited - first) * 1e5));
    }
}

static bool try_write(const struct prober *prober, struct vb_ledger *ledger, uint64_t query,
                      struct vb_change *change, struct trial *trial, struct vb_error *error)
{
    const struct vb_session *session = prober->session;
    vb_change_free(change);
    if (!ask(prober, &session->workload->reported.fed, query, error) ||
        !vb_change_make(change, session, ledger, prober->ids[0], error) ||
        !vb_change_insert(change, session->index, &trial->seconds[INSERT], error) ||
        !vb_change_remove(change, session->index, &trial->seconds[REMOVE], error) ||
        !await_change(prober, change, query, trial, error))
        return false;
    trial->seconds[WRITE] = trial->seconds[INSERT] + trial->seconds[REMOVE];
    return true;
}

static void describe(const struct trial *trials, unsigned count, json_t *figures)
{
    static const char *const names[] = {"insert_seconds", "remove_seconds", "write_seconds",
                                        "next_query_seconds"};
    g_autofree double *values = g_new(double, count);
    for (int figure = 0; figure < FIGURE_COUNT; figure++) {
        for (unsigned i = 0; i < count; i++)
            values[i] = trials[i].seconds[figure];
        json_object_set_new(figures, names[figure], json_real(vb_median(values, count)));
    }
}

static bool run_trials(const struct prober *prober, struct vb_ledger *ledger, json_t *figures,
                       struct vb_error *error)
{
    const struct vb_session *session = prober->session;
    g_autofree struct trial *trials = g_new0(struct trial, session->rounds);
    VB_AUTO_CHANGE change = {0};
    bool has_peak = vb_session_reset_peak(session);
    for (unsigned done = 0, made = 0, unseen = 0; done < session->rounds; made++) {
        struct trial *trial = &trials[done];
        vb_session_announce(session, "writing", (double)done / session->rounds);
        if (!try_write(prober, ledger, made % session->workload->reported.fed.rows, &change, trial,
                       error))
            return false;
        done += trial->seen;
        unseen = trial->seen ? 0 : unseen + 1;
        if (trial->stale >= 0)
            vb_pass_record_end(session->record, "wrong",
                               "row %" PRId64 " is still found %g s after it was deleted",
                               trial->stale, patience_seconds);
        else if (unseen == most_unseen)
            vb_pass_record_end(session->record, "wrong",
                               "the new row was never found, after each of %u writes", unseen);
        else
            continue;
        return true;
    }
    describe(trials, session->rounds, figures);
    return vb_record_write_peak(session, has_peak, change.rows.rows * change.rows.stride, figures,
                                error);
}

bool vb_time_single_writes(const struct vb_session *session, struct vb_ledger *ledger,
                           json_t *figures, struct vb_error *error)
{
    size_t k = MAX(session->spec->k, MIN(least_k, ledger->base_rows));
    g_autofree int64_t *ids = g_new0(int64_t, k);
    void *client = vb_index_open_client(session->index, error);
    bool ok =
        client && run_trials(&(struct prober){session, client, k, ids}, ledger, figures, error);
    vb_index_close_client(session->index, client);
    return ok;
}
