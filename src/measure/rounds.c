/* The timed rounds of a case: their figures, their score, and what those mean for its status. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/matrix.h"
#include "base/memory.h"
#include "engines/registry.h"
#include "measure/channel.h"
#include "measure/pass_record.h"
#include "measure/session.h"
#include "results/record.h"

static const double near_ceiling_share = 0.1;
static const double least_cpu_share = 0.75, most_cpu_share = 1.2;
static const double shortest_cpu_seconds = 1e-4, shortest_judged_seconds = 0.02;
static const double shortest_server_seconds = 0.1; /* its CPU time comes in clock ticks */
static const uint64_t few_queries = 500, many_repeats = 10, most_ceiling_answers = 10000000;

struct score {
    struct vb_neighbors answers; /* those last scored: most engines answer alike in every round */
    json_t *fields;              /* for a round */
    struct vb_recall worst;
    bool had_failures;
};

static void free_score(struct score *score)
{
    vb_neighbors_free(&score->answers);
    json_decref(score->fields);
}

static uint64_t faults(const struct vb_recall *recall)
{
    return recall->misses - recall->rounding_misses + recall->invalid_ids + recall->filtered_ids;
}

static bool score_round(const struct vb_session *session, const struct vb_query_set *set,
                        struct vb_round *round, struct score *score, struct vb_error *error)
{
    bool is_window = set != &session->workload->reported;
    size_t k = round->answers.k, rows = round->answers.rows;
    if (!is_window && score->answers.ids && !round->failures && !score->had_failures &&
        memcmp(score->answers.ids, round->answers.ids, rows * k * sizeof(int64_t)) == 0)
        return true;
    g_autofree double *recalls = g_new(double, rows);
    struct vb_recall all, ten = {.recall = NAN};
    if (!vb_session_score(session, set, round, k, recalls, &all, error) ||
        (k > 10 && !vb_session_score(session, set, round, 10, NULL, &ten, error)))
        return false;
    if (!score->answers.ids || faults(&all) > faults(&score->worst) || all.invalid_ids ||
        all.filtered_ids)
        score->worst = all;
    free_score(score);
    score->answers = round->answers;
    score->had_failures = round->failures;
    round->answers = (struct vb_neighbors){0};
    score->fields =
        json_pack("{so so so so}", "recall", vb_json_real(all.recall), "recall_by_id",
                  vb_json_real(all.recall_by_id), "recall_at_10", vb_json_real(ten.recall),
                  "query_recall", vb_json_distribution(vb_recall_distribution(recalls, rows)));
    json_int_t scored = 0;
    for (size_t i = 0; i < rows; i++)
        scored += !isnan(recalls[i]);
    if (is_window)
        json_object_set_new(score->fields, "scored", json_integer(scored));
    return true;
}

static bool send_samples(const struct vb_session *session, const char *kind, unsigned number,
                         const uint64_t *ns, uint64_t count, struct vb_error *error)
{
    if (!ns)
        return true;
    json_t *samples = vb_samples_pack(kind, number, ns, count, error);
    if (samples)
        vb_channel_send(session->position, json_pack("{so}", "samples", samples));
    return samples != NULL;
}

static json_t *mean_us(uint64_t ns, const struct vb_round *round)
{
    return ns ? json_real((double)ns * 1e-3 / (double)(round->calls - round->failures))
              : json_null();
}

static json_t *describe_stack(const struct vb_round *round)
{
    const struct vb_time_parts *parts = &round->parts;
    double server_util = round->server_cpu_seconds / round->seconds;
    return json_pack("{sI so s{so so so}}", "timeouts", (json_int_t)round->timeouts,
                     "server_cpu_util",
                     vb_json_real(round->seconds < shortest_server_seconds ? NAN : server_util),
                     "split_us", "embedding", mean_us(parts->embedding_ns, round), "server",
                     mean_us(parts->server_ns, round), "index", mean_us(parts->index_ns, round));
}

/* Sorts the round's samples. */
static json_t *describe_round(const struct vb_load *load, const struct vb_round *round)
{
    double seconds = round->seconds;
    double answered = (double)load->count - (double)(round->failures * load->batch);
    uint64_t served = round->service_ns ? round->calls : 0;
    return json_pack(
        "{sI sf sI so so so so so so}", "queries", (json_int_t)load->count, "seconds", seconds,
        "errors", (json_int_t)round->failures, "qps", vb_json_real(answered / seconds),
        "latency_us",
        vb_json_distribution(vb_latency_distribution(round->latency_ns, round->calls)),
        "service_us", vb_json_distribution(vb_latency_distribution(round->service_ns, served)),
        "cpu_util",
        vb_json_real(seconds < shortest_cpu_seconds ? NAN : round->cpu_seconds / seconds),
        "mem_read_mb_s", vb_json_real(round->traffic.read / seconds * 1e-6), "mem_write_mb_s",
        vb_json_real(round->traffic.written / seconds * 1e-6));
}

void vb_session_note_failures(const struct vb_session *session, const struct vb_round *round)
{
    if (!round->failures)
        return;
    vb_case_flag(session->record, "errors");
    json_object_set_new(session->record, "last_error", vb_json_setting(round->failure.message));
}

/* Rounds that the budget cuts short take the queries in turn, or a few of them would stand for all.
 * A tuned case does not: each of its passes would be one more chance to miss the target. */
static bool takes_turns(const struct vb_session *session, uint64_t count)
{
    return !session->spec->queries && session->spec->recall <= 0 &&
           count < MIN(VB_WANTED_QUERIES, session->workload->reported.fed.rows);
}

static bool reaches_target(const struct vb_session *session, double recall)
{
    return recall >= session->spec->recall - 1e-9;
}

/* How many queries fit a round depends on the machine's load, which must not decide the status. */
static bool may_have_missed_by_chance(const struct vb_session *session, const struct vb_load *plan,
                                      const struct score *score)
{
    return plan->count < plan->queries->rows &&
           reaches_target(session, vb_json_number(session->record, "tuning.recall")) &&
           !reaches_target(session, vb_json_number(score->fields, "recall"));
}

/* The case's first round may enlarge the plan. */
static bool time_round(const struct vb_session *session, struct vb_load *plan, unsigned number,
                       struct score *score, struct vb_error *error)
{
    const struct vb_query_set *set = &session->workload->reported;
    VB_AUTO_QUERY_SET window = {0};
    if (takes_turns(session, plan->count)) {
        /* The spare batch is the one that primes each client. */
        if (!vb_query_set_window(set, (session->earlier_rounds + number) * plan->count, plan->count,
                                 plan->batch, &window, error))
            return false;
        set = &window;
    }
    const struct vb_load load = vb_session_load(session, set, plan->count, plan->rate);
    vb_session_announce(session, "measuring", (double)number / session->rounds);
    VB_AUTO_ROUND round = {0};
    if (!vb_loop_run(session->index, &load, &round, error) ||
        !vb_round_check_failures(&round, error))
        return false;
    vb_channel_send(session->position, json_pack("{ss sf}", "stage", "scoring", "done",
                                                 (double)number / session->rounds));
    if (!score_round(session, set, &round, score, error))
        return false;
    if (!number && !session->earlier && may_have_missed_by_chance(session, plan, score)) {
        plan->count = vb_round_up(plan->queries->rows, plan->batch);
        vb_neighbors_free(&score->answers);
        return time_round(session, plan, number, score, error);
    }
    if (!send_samples(session, "latency", number, round.latency_ns, round.calls, error) ||
        !send_samples(session, "service", number, round.service_ns, round.calls, error))
        return false;
    if (vb_round_is_overloaded(&load, &round))
        vb_case_flag(session->record, "overloaded");
    json_t *fields = describe_round(&load, &round);
    json_object_update(fields, score->fields);
    if (session->spec->layer != VB_LAYER_INDEX)
        json_object_update_new(fields, describe_stack(&round));
    vb_session_note_failures(session, &round);
    json_array_append_new(json_object_get(session->record, "rounds"), fields);
    return true;
}

/* The same loop and the same calls, with an engine that does nothing: the best of a few tries. */
static bool measure_ceiling(const struct vb_session *session, struct vb_error *error)
{
    const struct vb_query_set *set = &session->workload->reported;
    const struct vb_case *spec = session->spec;
    VB_AUTO_SETTINGS settings = {0};
    VB_AUTO_INDEX index = {0};
    if (!vb_settings_init(&settings, &vb_engine_null, error) ||
        !vb_index_create(&index, &settings, &(struct vb_engine_setup){0}, error) ||
        !vb_index_build(&index, set->base, error))
        return false;
    uint64_t count = MIN(VB_WANTED_QUERIES, most_ceiling_answers / spec->k);
    struct vb_load load =
        vb_session_load(session, set, MAX(count, 4 * spec->batch * spec->threads), 0);
    load.server = 0;
    double ceiling = 0;
    for (int i = 0; i < 3; i++) {
        VB_AUTO_ROUND round = {0};
        if (!vb_loop_run(&index, &load, &round, error))
            return false;
        ceiling = fmax(ceiling, (double)load.count / round.seconds);
    }
    json_object_set_new(session->record, "harness",
                        json_pack("{so}", "ceiling_qps", vb_json_real(ceiling)));
    return true;
}

static void raise_flags(const struct vb_session *session, const struct vb_load *load)
{
    const struct vb_case *spec = session->spec;
    json_t *record = session->record;
    uint64_t turns = takes_turns(session, load->count) ? spec->rounds : 1;
    uint64_t distinct = MIN(load->count * turns, load->queries->rows);
    if (!spec->queries && load->count < VB_WANTED_QUERIES)
        vb_case_flag(record, "short");
    if (distinct < few_queries && load->count * spec->rounds >= many_repeats * distinct)
        vb_case_flag(record, "few_queries");
    if (vb_json_number(record, "summary.qps") >
        near_ceiling_share * vb_json_number(record, "harness.ceiling_qps"))
        vb_case_flag(record, "near_ceiling");
    if (vb_json_number(record, "summary.latency_us.p99") >
        vb_json_number(record, "load.p99_limit_us"))
        vb_case_flag(record, "over_limit");
    /* Under an offered load, clients are meant to be idle at times, and above the index layer
     * they wait for locks and servers. */
    double share =
        vb_json_number(record, "summary.cpu_util") / (double)(spec->threads * spec->engine_threads);
    if (spec->layer == VB_LAYER_INDEX &&
        vb_json_number(record, "summary.seconds") >= shortest_judged_seconds &&
        (share > most_cpu_share || (share < least_cpu_share && load->rate <= 0)))
        vb_case_flag(record, "cpu_mismatch");
}

bool vb_session_judge(const struct vb_session *session, const struct vb_recall *recall,
                      const char *when, const char *filtered)
{
    json_t *record = session->record;
    uint64_t misses = recall->misses - recall->rounding_misses;
    if (recall->invalid_ids)
        vb_pass_record_end(record, "wrong", "%s%" PRIu64 " answers are no row of the base", when,
                           recall->invalid_ids);
    else if (recall->filtered_ids)
        vb_pass_record_end(record, "wrong", "%s%" PRIu64 " answers %s", when, recall->filtered_ids,
                           filtered);
    else if (misses && json_is_true(json_object_get(record, "exact")))
        vb_pass_record_end(record, "wrong",
                           "%sclaims to be exact, but misses %" PRIu64
                           " true neighbours beyond ties and rounding (recall %.6g)",
                           when, misses, recall->recall);
    else
        return false;
    return true;
}

static void judge_recall(const struct vb_session *session)
{
    json_t *record = session->record;
    double reached = vb_json_number(record, "summary.recall"), target = session->spec->recall;
    /* An exact engine that is not wrong has missed nothing but ties. */
    if (target <= 0 || reaches_target(session, reached) ||
        json_is_true(json_object_get(record, "exact")))
        return;
    const char *name = json_string_value(vb_json_find(record, "tuning.parameter"));
    g_autofree char *how =
        name ? g_strdup_printf("with %s=%.0f, which gave %.4f on the tuning queries", name,
                               vb_json_number(record, "tuning.value"),
                               vb_json_number(record, "tuning.recall"))
             : g_strdup("and the engine names no search parameter to tune");
    vb_pass_record_end(record, "recall_not_reached", "recall is %.4f, short of %g, %s", reached,
                       target, how);
}

static json_t *describe_queries(const struct score *score, uint64_t available)
{
    const struct vb_recall *recall = &score->worst;
    return json_pack(
        "{sI sI sI sI sI sI sI sI}", "available", (json_int_t)available, "distinct",
        (json_int_t)score->answers.rows, "empty", (json_int_t)recall->empty_queries, "misses",
        (json_int_t)recall->misses, "rounding_misses", (json_int_t)recall->rounding_misses,
        "repeated_ids", (json_int_t)recall->repeated_ids, "invalid_ids",
        (json_int_t)recall->invalid_ids, "filtered_ids", (json_int_t)recall->filtered_ids);
}

/* Every round has the same size, in this pass and in later ones. */
static struct vb_load plan_rounds(const struct vb_session *session)
{
    double rate = fmax(vb_json_number(session->record, "load.offered_qps"), 0);
    const json_t *model = json_array_get(json_object_get(session->earlier, "rounds"), 0);
    uint64_t count = (uint64_t)json_integer_value(json_object_get(model, "queries"));
    if (!count)
        count = vb_session_round_size(session, fmin(session->capacity, rate > 0 ? rate : INFINITY));
    return vb_session_load(session, &session->workload->reported, count, rate);
}

bool vb_session_time_rounds(struct vb_session *session, struct vb_error *error)
{
    struct vb_load load = plan_rounds(session);
    __attribute__((cleanup(free_score))) struct score score = {0};
    json_object_set_new(session->record, "rounds", json_array());
    bool wrong = false;
    for (unsigned number = 0; number < session->rounds && !wrong; number++) {
        if (!time_round(session, &load, number, &score, error))
            return false;
        wrong = vb_session_judge(session, &score.worst, "", "fail the filter");
    }
    json_object_set_new(session->record, "queries", describe_queries(&score, load.queries->rows));
    vb_case_summarize(session->record);
    if (!wrong)
        judge_recall(session);
    if (!measure_ceiling(session, error))
        return false;
    raise_flags(session, &load);
    return true;
}
