/* Rounds into a summary, and passes into a case. */
#include <glib.h>
#include <math.h>
#include <string.h>

#include "results/record.h"

static const double noisy_reach = 1.10;

bool vb_case_has_status(const json_t *record, const char *status)
{
    return g_strcmp0(json_string_value(json_object_get(record, "status")), status) == 0;
}

void vb_case_flag(json_t *record, const char *flag)
{
    if (!json_is_array(json_object_get(record, "flags")))
        json_object_set_new(record, "flags", json_array());
    json_t *flags = json_object_get(record, "flags");
    if (!vb_json_lists(flags, flag))
        json_array_append_new(flags, json_string(flag));
}

/* The values at `path` in a list of objects, without the nulls. */
static json_t *pluck(const json_t *objects, const char *path)
{
    json_t *values = json_array();
    for (size_t i = 0; i < json_array_size(objects); i++) {
        json_t *value = vb_json_find(json_array_get(objects, i), path);
        if (value && !json_is_null(value))
            json_array_append(values, value);
    }
    return values;
}

static struct vb_estimate estimate_of(const json_t *numbers)
{
    size_t count = json_array_size(numbers);
    g_autofree double *values = g_new(double, count + 1);
    for (size_t i = 0; i < count; i++)
        values[i] = json_number_value(json_array_get(numbers, i));
    return vb_estimate(values, count);
}

static json_t *combine_numbers(const char *name, const json_t *numbers)
{
    static const char *const summed[] = {"queries", "seconds", "errors", "timeouts", NULL};
    struct vb_estimate estimate = estimate_of(numbers);
    double value = estimate.median;
    if (strcmp(name, "min") == 0) {
        value = estimate.min;
    } else if (strcmp(name, "max") == 0 || g_str_has_prefix(name, "peak_")) {
        value = estimate.max;
    } else if (g_strv_contains(summed, name)) {
        value = 0;
        for (size_t i = 0; i < estimate.count; i++)
            value += json_number_value(json_array_get(numbers, i));
    }
    bool whole = json_is_integer(json_array_get(numbers, 0)) && fabs(value) < 0x1p62;
    return whole ? json_integer(llround(value)) : vb_json_real(value);
}

/* One value that stands for a list of like values; objects are combined field by field. */
static json_t *combine(const char *name, const json_t *values)
{
    json_t *first = json_array_get(values, 0);
    if (json_is_number(first))
        return combine_numbers(name, values);
    if (!json_is_object(first))
        return first ? json_incref(first) : json_null();
    json_t *combined = json_object();
    for (size_t i = 0; i < json_array_size(values); i++)
        json_object_update_missing(combined, json_array_get(values, i));
    for (void *at = json_object_iter(combined); at; at = json_object_iter_next(combined, at)) {
        json_auto_t *field = pluck(values, json_object_iter_key(at));
        json_object_iter_set_new(combined, at, combine(json_object_iter_key(at), field));
    }
    return combined;
}

/* As `combine`, for what each process measures once: there `seconds` is no sum. */
static json_t *combine_passes(const json_t *objects)
{
    json_t *combined = combine("", objects);
    json_auto_t *seconds = pluck(objects, "seconds");
    if (json_array_size(seconds))
        json_object_set_new(combined, "seconds", combine_numbers("", seconds));
    return combined;
}

/* One object for each pass, combined from its rounds, which lie together. */
static json_t *combine_by_pass(const json_t *rounds)
{
    json_t *passes = json_array();
    json_auto_t *together = json_array();
    for (size_t i = 0; i < json_array_size(rounds); i++) {
        json_t *round = json_array_get(rounds, i), *next = json_array_get(rounds, i + 1);
        json_array_append(together, round);
        if (!next || json_integer_value(json_object_get(next, "pass")) !=
                         json_integer_value(json_object_get(round, "pass"))) {
            json_array_append_new(passes, combine("", together));
            json_array_clear(together);
        }
    }
    return passes;
}

static json_t *spread_of(const json_t *objects, const char *path)
{
    json_auto_t *numbers = pluck(objects, path);
    struct vb_estimate estimate = estimate_of(numbers);
    if (!estimate.count)
        return json_null();
    return json_pack("{sI sf sf so so}", "n", (json_int_t)estimate.count, "min", estimate.min,
                     "max", estimate.max, "low", vb_json_real(estimate.low), "high",
                     vb_json_real(estimate.high));
}

/* Where each round had queries of its own, recall is the mean over them all: a median of rounds
 * that hold a few queries each would hide the bad ones. */
static void pool_queries(json_t *record, json_t *summary, const json_t *rounds)
{
    static const char *const recalls[] = {"recall", "recall_by_id", "recall_at_10"};
    for (size_t r = 0; r < G_N_ELEMENTS(recalls); r++) {
        double sum = 0, count = 0;
        for (size_t i = 0; i < json_array_size(rounds); i++) {
            double scored = vb_json_number(json_array_get(rounds, i), "scored");
            if (scored > 0) {
                sum += scored * vb_json_number(json_array_get(rounds, i), recalls[r]);
                count += scored;
            }
        }
        json_object_set_new(summary, recalls[r], vb_json_real(count > 0 ? sum / count : NAN));
    }
    json_int_t asked = json_integer_value(json_object_get(summary, "queries"));
    json_int_t available = json_integer_value(vb_json_find(record, "queries.available"));
    json_object_set_new(json_object_get(record, "queries"), "distinct",
                        json_integer(MIN(asked, available)));
}

void vb_case_summarize(json_t *record)
{
    const json_t *rounds = json_object_get(record, "rounds");
    if (!json_array_size(rounds))
        return;
    json_auto_t *passes = combine_by_pass(rounds);
    bool several = json_array_size(passes) > 1;
    const json_t *units = several ? passes : rounds;
    json_t *summary = combine("", units);
    json_object_del(summary, "pass");
    if (json_object_del(summary, "scored") == 0)
        pool_queries(record, summary, rounds);
    json_object_set_new(record, "summary", summary);
    json_object_set_new(
        record, "spread",
        json_pack("{ss so so so so so}", "basis", several ? "passes" : "rounds", "qps",
                  spread_of(units, "qps"), "p50_us", spread_of(units, "latency_us.p50"), "p95_us",
                  spread_of(units, "latency_us.p95"), "p99_us", spread_of(units, "latency_us.p99"),
                  "build_seconds", spread_of(json_object_get(record, "builds"), "seconds")));
    if (vb_json_number(record, "spread.qps.high") > noisy_reach * vb_json_number(summary, "qps"))
        vb_case_flag(record, "noisy");
}

static const json_t *deciding_pass(const json_t *passes)
{
    for (size_t i = 0; i < json_array_size(passes); i++) {
        const json_t *pass = json_array_get(passes, i);
        if (!vb_case_has_status(pass, "ok"))
            return pass;
    }
    return json_array_get(passes, 0);
}

static void absorb_pass(json_t *record, const json_t *pass, size_t number)
{
    const json_t *rounds = json_object_get(pass, "rounds"), *flags = json_object_get(pass, "flags");
    for (size_t i = 0; i < json_array_size(rounds); i++) {
        json_t *round = json_pack("{sI}", "pass", (json_int_t)number);
        json_object_update_missing(round, json_array_get(rounds, i));
        json_array_append_new(json_object_get(record, "rounds"), round);
    }
    /* These two are judged afresh, over all the passes. */
    for (size_t i = 0; i < json_array_size(flags); i++) {
        const char *flag = json_string_value(json_array_get(flags, i));
        if (flag && strcmp(flag, "noisy") != 0 && strcmp(flag, "cpu_mismatch") != 0)
            vb_case_flag(record, flag);
    }
}

/* Fewer than half of the passes cannot move the median, and show in the interval instead. */
static void flag_if_common(json_t *record, const json_t *passes, const char *flag)
{
    size_t flagged = 0;
    for (size_t i = 0; i < json_array_size(passes); i++)
        flagged += vb_json_lists(json_object_get(json_array_get(passes, i), "flags"), flag);
    if (2 * flagged >= json_array_size(passes))
        vb_case_flag(record, flag);
}

json_t *vb_case_merge(const json_t *passes)
{
    json_t *record = json_deep_copy(deciding_pass(passes));
    json_object_update_new(record, json_pack("{ss s[] s[] so}", "record", "case", "rounds", "flags",
                                             "builds", pluck(passes, "build")));
    for (size_t i = 0; i < json_array_size(passes); i++)
        absorb_pass(record, json_array_get(passes, i), i);
    flag_if_common(record, passes, "cpu_mismatch");
    static const char *const measured_once[] = {"build", "memory", "harness", "lifecycle",
                                                "concurrency"};
    for (size_t i = 0; i < G_N_ELEMENTS(measured_once); i++) {
        json_auto_t *objects = pluck(passes, measured_once[i]);
        if (json_array_size(objects))
            json_object_set_new(record, measured_once[i], combine_passes(objects));
    }
    json_object_del(record, "pass");
    json_object_del(record, "passes");
    vb_case_summarize(record);
    if (json_is_object(json_object_get(record, "lifecycle")))
        json_object_set_new(json_object_get(record, "spread"), "next_query_seconds",
                            spread_of(passes, "lifecycle.next_query_seconds"));
    return record;
}
