/* Finds the cheapest value of one search parameter that reaches a recall, on held-out queries. */
#include <math.h>

#include "base/options.h"
#include "measure/pass_record.h"
#include "measure/session.h"
#include "results/record.h"

/* A value that only just reaches the target here would miss it on the reported queries half the
 * time. It must clear it by this many standard errors of the difference between the two sets. */
static const double safety = 2.33;

static const uint64_t glance_queries = 200; /* enough to reject a value that is far too low */
static const double least_gain = 5e-4;
static const uint64_t plateau_factor = 16; /* stop when this much more effort gains nothing */
static const uint64_t resolution = 32;     /* bisect to within 1 part in this */

struct trial {
    uint64_t value;
    double recall, deviation, scored, qps;
    bool reaches;
};

static bool is_effort(const struct vb_option *row)
{
    return row->type == VB_OPTION_COUNT && (row->flags & VB_OPTION_SEARCH_TIME) && row->fallback;
}

/* The user's choice, else the engine's, else the table's. Leaves the name empty if none has one. */
static bool choose_effort(const struct vb_session *session, struct vb_effort *effort,
                          struct vb_error *error)
{
    if (!vb_case_effort(session->spec, effort, error))
        return false;
    struct vb_index_facts facts = vb_index_describe(session->index);
    const struct vb_option *table = session->index->engine->options;
    const char *own = facts.effort;
    for (const struct vb_option *row = table; !own && !facts.exact && row && row->name; row++)
        if (is_effort(row))
            own = row->name;
    if (!effort->name[0] && own)
        g_strlcpy(effort->name, own, sizeof effort->name);
    const struct vb_option *row = vb_option_find(table, effort->name);
    if (row)
        g_strlcpy(effort->name, row->name, sizeof effort->name);
    if (effort->low)
        return true;
    bool has_max = facts.effort_max && g_strcmp0(own, effort->name) == 0;
    effort->low = row ? (uint64_t)MAX(ceil(row->min), 1) : 1;
    /* Graphs raise these widths to k, so a lower value would only misname the setting. */
    if (g_strv_contains((const char *[]){"ef", "itopk_size", "expansion_search", NULL},
                        effort->name))
        effort->low = MAX(effort->low, session->spec->k);
    effort->high = has_max ? facts.effort_max : session->workload->tuning.base->rows;
    if (row && row->max != 0)
        effort->high = MIN(effort->high, (uint64_t)row->max);
    effort->high = MAX(effort->high, effort->low);
    return true;
}

static bool apply(const struct vb_session *session, const char *name, uint64_t value,
                  struct vb_error *error)
{
    return vb_settings_put_count(session->settings, name, value, error) &&
           vb_index_tune(session->index, session->settings, error);
}

static bool ask(const struct vb_session *session, const struct vb_query_set *set,
                struct trial *trial, struct vb_error *error)
{
    uint64_t count = set->fed.rows;
    struct vb_load load = vb_session_load(session, set, count, 0);
    VB_AUTO_ROUND round = {0};
    g_autofree double *recalls = g_new(double, count);
    struct vb_recall recall;
    vb_session_announce(session, "tuning", 0);
    if (!vb_loop_run(session->index, &load, &round, error) ||
        !vb_round_check_failures(&round, error) ||
        !vb_session_score(session, set, &round, load.k, recalls, &recall, error))
        return false;
    double squares = 0;
    for (uint64_t i = 0; i < count; i++)
        squares += isnan(recalls[i]) ? 0 : pow(recalls[i] - recall.recall, 2);
    trial->scored = (double)(count - recall.empty_queries);
    trial->recall = recall.recall;
    trial->deviation = sqrt(squares / fmax(trial->scored - 1, 1));
    trial->qps = (double)count / round.seconds;
    return true;
}

static bool try_value(const struct vb_session *session, const char *name, uint64_t value,
                      struct trial *trial, struct vb_error *error)
{
    const struct vb_case *spec = session->spec;
    const struct vb_query_set *all = &session->workload->tuning;
    VB_AUTO_QUERY_SET glance = {0};
    *trial = (struct trial){.value = value};
    if (!apply(session, name, value, error) ||
        !vb_query_set_pick(all, MIN(all->fed.rows, glance_queries), false, &glance, error) ||
        !ask(session, &glance, trial, error))
        return false;
    bool hopeless = trial->recall + 4 * trial->deviation / sqrt(trial->scored) < spec->recall;
    if (all->fed.rows > glance_queries && !hopeless && !ask(session, all, trial, error))
        return false;

    double qps = spec->rate > 0 ? fmin(spec->rate, trial->qps) : trial->qps;
    uint64_t reported =
        MIN(session->workload->reported.fed.rows, vb_session_round_size(session, qps));
    double margin = safety * trial->deviation * sqrt(1 / trial->scored + 1 / (double)reported);
    trial->reaches = trial->recall - margin >= spec->recall - 1e-9;
    json_array_append_new(vb_json_find(session->record, "tuning.trials"),
                          json_pack("{sI so so}", "value", (json_int_t)value, "recall",
                                    vb_json_real(trial->recall), "qps", vb_json_real(trial->qps)));
    return true;
}

/* Doubles until the target is reached, then bisects. Failing that, `best` has the best recall. */
static bool search(const struct vb_session *session, const struct vb_effort *effort,
                   struct trial *best, struct vb_error *error)
{
    struct trial trial;
    uint64_t too_low = effort->low - 1;
    for (uint64_t value = effort->low;; value = MIN(2 * value, effort->high)) {
        if (!try_value(session, effort->name, value, &trial, error))
            return false;
        if (trial.reaches || !best->value || trial.recall > best->recall + least_gain)
            *best = trial;
        if (trial.reaches)
            break;
        too_low = value;
        /* Graph searches look at k candidates at the least, so nothing changes below k. */
        uint64_t plateau = plateau_factor * MAX(best->value, session->spec->k);
        if (value == effort->high || (best->recall > 0 && value >= plateau))
            return true;
    }
    while (best->value - too_low > MAX(1, best->value / resolution)) {
        if (!try_value(session, effort->name, (too_low + best->value) / 2, &trial, error))
            return false;
        if (trial.reaches)
            *best = trial;
        else
            too_low = trial.value;
    }
    return true;
}

static bool tune_afresh(struct vb_session *session, struct vb_error *error)
{
    struct vb_effort effort;
    if (!choose_effort(session, &effort, error))
        return false;
    if (!effort.name[0])
        return true;
    json_t *tuning = json_pack("{so sI s[]}", "parameter", vb_json_text(effort.name), "queries",
                               (json_int_t)session->workload->tuning.fed.rows, "trials");
    json_object_set_new(session->record, "tuning", tuning);
    struct trial best = {0};
    if (!search(session, &effort, &best, error))
        return false;
    json_object_set_new(tuning, "value", json_integer((json_int_t)best.value));
    json_object_set_new(tuning, "recall", vb_json_real(best.recall));
    return true;
}

bool vb_session_start_effort(const struct vb_session *session, struct vb_error *error)
{
    struct vb_effort effort = {0};
    if (session->spec->recall <= 0)
        return true;
    if (!choose_effort(session, &effort, error))
        return false;
    bool has_value = !effort.name[0] || json_object_get(session->settings->search, effort.name) ||
                     vb_option_find(session->index->engine->options, effort.name);
    return has_value ||
           apply(session, effort.name, CLAMP(session->spec->k, effort.low, effort.high), error);
}

bool vb_session_tune(struct vb_session *session, struct vb_error *error)
{
    if (session->spec->recall <= 0)
        return true;
    if (session->tuning)
        json_object_set(session->record, "tuning", session->tuning);
    else if (!tune_afresh(session, error))
        return false;
    const char *name = json_string_value(vb_json_find(session->record, "tuning.parameter"));
    double value = vb_json_number(session->record, "tuning.value");
    if (name && !apply(session, name, (uint64_t)value, error))
        return false;
    vb_pass_record_params(session->record, session->settings);
    return true;
}
