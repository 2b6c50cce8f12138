#include "report/compare.h"

#include <math.h>

#include "report/duel.h"
#include "report/text.h"
#include "results/record.h"

static const double false_alarm_rate = 0.05; /* for all cases together, and both directions */
static const double recall_threshold = 0.01;

/* Assumed between processes where a case ran in only one, on a logarithmic scale. */
static const double process_noise = 0.03;

/* One case's measurements on each side: several if it was repeated. */
struct pair {
    GPtrArray *old, *new;
};

struct comparison {
    GPtrArray *pairs;
    GHashTable *by_key;
    const struct vb_study *old, *new;
    double threshold, confidence;
};

static void free_pair(void *data)
{
    struct pair *pair = data;
    g_ptr_array_unref(pair->old);
    g_ptr_array_unref(pair->new);
    g_free(pair);
}

/* Without the value that tuning arrives at. */
static json_t *asked_params(const struct vb_result *c)
{
    json_t *params = json_loads(c->params, 0, NULL);
    if (c->tuned_parameter)
        json_object_del(params, c->tuned_parameter);
    return params;
}

/* What was asked for, leaving out what may change between versions, such as the engine's own
 * version and the machine. */
static char *key_of(const struct vb_point *point)
{
    const struct vb_result *c = point->c;
    json_auto_t *params = asked_params(c);
    g_autofree char *sorted = json_dumps(params, JSON_SORT_KEYS);
    GString *key = g_string_new(vb_format(VB_UNIT_RECALL, c->recall_target).text);
    const char *const asked[] = {c->engine, c->label, c->dtype, sorted};
    for (size_t i = 0; i < G_N_ELEMENTS(asked); i++)
        vb_append(key, "\n", asked[i], NULL);
    for (int facet = 0; facet < VB_FACET_HARDWARE; facet++)
        vb_append(key, "\n", point->facets[facet], NULL);
    return g_string_free(key, FALSE);
}

static void add_side(struct comparison *comparison, const struct vb_study *study)
{
    for (size_t i = 0; i < study->cases->items->len; i++) {
        g_autofree char *key = key_of(&study->points[i]);
        struct pair *pair = g_hash_table_lookup(comparison->by_key, key);
        if (!pair) {
            pair = g_new(struct pair, 1);
            *pair = (struct pair){g_ptr_array_new(), g_ptr_array_new()};
            g_ptr_array_add(comparison->pairs, pair);
            g_hash_table_insert(comparison->by_key, g_strdup(key), pair);
        }
        g_ptr_array_add(study == comparison->old ? pair->old : pair->new, &study->points[i]);
    }
}

static const struct vb_result *last_case(const GPtrArray *side)
{
    return vb_point_at(side, side->len - 1)->c;
}

static bool differ(const char *a, const char *b)
{
    return a && b && strcmp(a, b) != 0;
}

/* What is known even of a case that never started. */
static char *outline_of(const struct vb_point *point)
{
    const struct vb_result *c = point->c;
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%.0f %.0f %g %g %g %g %g", c->rows, c->dim, c->k, c->batch, c->threads,
                    c->engine_threads, c->recall_target);
    const char *const asked[] = {c->engine, c->label, c->dataset, c->metric, c->filter_spec};
    for (size_t i = 0; i < G_N_ELEMENTS(asked); i++)
        vb_append(key, "\n", asked[i], NULL);
    for (int facet = VB_FACET_ARRIVALS; facet < VB_FACET_HARDWARE; facet++)
        vb_append(key, "\n", point->facets[facet], NULL);
    return g_string_free(key, FALSE);
}

static bool agree_where_both_speak(const struct vb_result *a, const struct vb_result *b)
{
    if (differ(a->dtype, b->dtype) || differ(a->numa, b->numa) ||
        islessgreater(a->normalized, b->normalized))
        return false;
    json_auto_t *first = asked_params(a), *second = asked_params(b);
    return vb_params_agree(first, second);
}

/* A case that could not start leaves a thinner record, and a new version of an engine may have a
 * new parameter. Neither may let a regression pass as one case missing and another added. */
static void pair_leftovers(GPtrArray *pairs)
{
    g_autoptr(GHashTable) waiting =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < pairs->len; i++) { /* those of OLD come first */
        struct pair *pair = pairs->pdata[i];
        if (pair->old->len && pair->new->len)
            continue;
        g_autofree char *key = outline_of(vb_point_at(pair->old->len ? pair->old : pair->new, 0));
        GPtrArray *alike = g_hash_table_lookup(waiting, key);
        if (!alike)
            g_hash_table_insert(waiting, g_steal_pointer(&key), alike = g_ptr_array_new());
        if (pair->old->len)
            g_ptr_array_add(alike, pair);
        for (guint j = 0; j < alike->len && !pair->old->len; j++) {
            struct pair *partner = alike->pdata[j];
            if (agree_where_both_speak(last_case(partner->old), last_case(pair->new))) {
                g_ptr_array_extend(partner->new, pair->new, NULL, NULL);
                g_ptr_array_remove_index(alike, j);
                g_ptr_array_remove_index(pairs, i--);
                break;
            }
        }
    }
}

/* Why a difference between the cases would say nothing of the code, or NULL. */
static const char *find_obstacle(const struct pair *pair)
{
    const struct vb_result *a = last_case(pair->old);
    for (size_t i = 0; i < pair->old->len + pair->new->len; i++) {
        const struct vb_result *b = i < pair->old->len
                                        ? vb_point_at(pair->old, i)->c
                                        : vb_point_at(pair->new, i - pair->old->len)->c;
        if (differ(a->dataset_hash, b->dataset_hash) || differ(a->query_hash, b->query_hash) ||
            differ(a->filter_hash, b->filter_hash) || differ(a->operator_hash, b->operator_hash))
            return "different data";
        if (differ(a->hardware, b->hardware))
            return "different hardware";
    }
    return NULL;
}

/* At a fixed rate the throughput is given, and the tail latency is the result. */
static bool is_judged_by_latency(const struct vb_result *c)
{
    return c->offered_qps > 0 && !(c->p99_limit_us > 0);
}

static void add_process(GArray *processes, GArray *rounds)
{
    double median = vb_median((double *)rounds->data, rounds->len);
    if (rounds->len)
        g_array_append_val(processes, median);
    g_array_set_size(rounds, 0);
}

/* One speed for each process that measured the case. */
static void add_speeds(GArray *processes, const struct vb_result *c)
{
    json_auto_t *record = json_loadb(c->line.text, c->line.length, 0, NULL);
    const json_t *rounds = json_object_get(record, "rounds");
    g_autoptr(GArray) together = g_array_new(FALSE, FALSE, sizeof(double));
    for (size_t i = 0; i < json_array_size(rounds); i++) {
        const json_t *round = json_array_get(rounds, i);
        double speed = is_judged_by_latency(c) ? 1 / vb_json_number(round, "latency_us.p99")
                                               : vb_json_number(round, "qps");
        if (speed > 0 && isfinite(speed))
            g_array_append_val(together, speed);
        /* A rate that was searched for is found once and then kept, so its passes are as one. */
        if (islessgreater(vb_json_number(round, "pass"),
                          vb_json_number(json_array_get(rounds, i + 1), "pass")) &&
            !(c->p99_limit_us > 0))
            add_process(processes, together);
    }
    add_process(processes, together);
}

/* The error within one process, from its rounds, with an allowance for what they cannot show. */
static struct vb_estimate estimate_alone(const struct vb_result *c)
{
    bool by_latency = is_judged_by_latency(c);
    struct vb_estimate estimate = vb_figure_estimate(by_latency ? &c->p99 : &c->qps);
    estimate.median = by_latency ? 1 / estimate.median : estimate.median;
    estimate.log_error = c->p99_limit_us > 0 ? NAN : hypot(estimate.log_error, process_noise);
    return estimate;
}

static struct vb_estimate estimate_speed(const GPtrArray *side, bool *one_process)
{
    g_autoptr(GArray) speeds = g_array_new(FALSE, FALSE, sizeof(double));
    for (size_t i = 0; i < side->len; i++)
        if (vb_result_is_measured(vb_point_at(side, i)->c))
            add_speeds(speeds, vb_point_at(side, i)->c);
    if (speeds->len > 1)
        return vb_estimate_by_mean((double *)speeds->data, speeds->len);
    *one_process = true;
    return estimate_alone(last_case(side));
}

static void say_change(GString *text, const char *before, double ratio)
{
    g_string_append_printf(text, "%s%+.1f%%", before, (ratio - 1) * 100);
}

static const char *judge_speed(const struct comparison *comparison, const struct pair *pair,
                               GString *text, json_t *row)
{
    bool one_process = false, by_latency = is_judged_by_latency(last_case(pair->new));
    struct vb_estimate old = estimate_speed(pair->old, &one_process);
    struct vb_estimate new = estimate_speed(pair->new, &one_process);
    struct vb_ratio speed = vb_estimate_ratio(&new, &old, comparison->confidence);
    json_object_update_new(row,
                           json_pack("{so so so}", "speed", vb_json_real(speed.value), "low",
                                     vb_json_real(speed.low), "high", vb_json_real(speed.high)));
    if (by_latency)
        vb_append(text, "p99 ", vb_format(VB_UNIT_MICROS, 1 / old.median).text, " -> ",
                  vb_format(VB_UNIT_MICROS, 1 / new.median).text, NULL);
    else
        vb_append(text, vb_format(VB_UNIT_PLAIN, old.median).text, " -> ",
                  vb_format(VB_UNIT_PLAIN, new.median).text, " a second", NULL);
    say_change(text, ", speed ", speed.value);
    if (isnan(speed.low)) {
        g_string_append(text, " (measured once: no interval)");
        return "unknown";
    }
    say_change(text, " (", speed.low);
    say_change(text, " to ", speed.high);
    g_string_append(text, one_process ? "; one process)" : ")");
    if (fabs(speed.value - 1) <= comparison->threshold)
        return "same";
    return speed.high < 1 ? "slower" : speed.low > 1 ? "faster" : "unclear";
}

/* The last case that is not ok, or else the last. */
static const struct vb_result *worst_case(const GPtrArray *side)
{
    for (size_t i = side->len; i-- > 0;)
        if (!vb_text_is(vb_point_at(side, i)->c->status, "ok"))
            return vb_point_at(side, i)->c;
    return last_case(side);
}

static const char *judge_status(const struct vb_result *old, const struct vb_result *new,
                                GString *text)
{
    vb_append(text, old->status, " -> ", new->status, new->reason ? ": " : "", new->reason, NULL);
    if (vb_text_is(new->status, "ok"))
        return "fixed";
    return vb_text_is(old->status, "ok") ||
                   (vb_result_is_measured(old) && !vb_result_is_measured(new))
               ? "broken"
               : "unknown";
}

static const char *judge_results(const struct comparison *comparison, const struct pair *pair,
                                 GString *text, json_t *row)
{
    const struct vb_result *old = worst_case(pair->old), *new = worst_case(pair->new);
    if (differ(old->status, new->status))
        return judge_status(old, new, text);
    if (!vb_result_is_measured(old) || !vb_result_is_measured(new)) {
        vb_append(text, new->status, " on both sides, and not timed", NULL);
        return vb_text_is(new->status, "ok") ? "same" : "unknown";
    }
    const char *verdict = judge_speed(comparison, pair, text, row);
    if (differ(old->scanned, new->scanned))
        vb_append(text, "; types differ: ", old->scanned, " -> ", new->scanned, NULL);
    if (!(fabs(new->recall - old->recall) > recall_threshold))
        return verdict;
    vb_append(text, "; recall ", vb_format(VB_UNIT_RECALL, old->recall).text, " -> ",
              vb_format(VB_UNIT_RECALL, new->recall).text, NULL);
    return new->recall < old->recall && !(new->recall >= new->recall_target) ? "less recall"
                                                                             : verdict;
}

static const char *judge(const struct comparison *comparison, const struct pair *pair,
                         GString *text, json_t *row)
{
    if (!pair->old->len || !pair->new->len) {
        g_string_append(text, pair->old->len ? "only in OLD" : "only in NEW");
        return pair->old->len ? "missing" : "added";
    }
    const char *verdict = judge_results(comparison, pair, text, row);
    const char *obstacle = find_obstacle(pair);
    if (!obstacle)
        return verdict;
    vb_append(text, "; ", obstacle, NULL);
    return strcmp(verdict, "broken") == 0 ? verdict : "incomparable";
}

static json_t *compare_pair(const struct comparison *comparison, const struct pair *pair)
{
    const struct vb_point *point = vb_point_at(pair->new->len ? pair->new : pair->old, 0);
    g_autofree char *workload =
        vb_point_describe(pair->new->len ? comparison->new : comparison->old, point, VB_WORKLOAD);
    g_autoptr(GString) name = g_string_new(vb_family(point));
    vb_append_item(name, " ", point->choice);
    if (point->c->recall_target > 0)
        vb_append(name, " tuned to ", vb_format_round(VB_UNIT_RECALL, point->c->recall_target).text,
                  NULL);
    vb_append_item(name, " · ", workload);

    g_autoptr(GString) text = g_string_new(NULL);
    json_t *row = json_pack("{sn ss}", "verdict", "name", name->str);
    json_object_set_new(row, "verdict", json_string(judge(comparison, pair, text, row)));
    json_object_set_new(row, "text", json_string(text->str));
    return row;
}

static json_t *compare_pairs(struct comparison *comparison)
{
    static const char *const bad[] = {"slower", "less recall", "broken", NULL};
    static const char *const good[] = {"same", "unclear", "faster", "fixed", NULL};
    size_t tests = 0;
    for (size_t i = 0; i < comparison->pairs->len; i++) {
        const struct pair *pair = comparison->pairs->pdata[i];
        tests += pair->old->len && pair->new->len &&vb_result_is_measured(last_case(pair->new));
    }
    comparison->confidence = 1 - false_alarm_rate / (double)MAX(tests, 1);

    json_t *rows = json_array();
    json_int_t regressions = 0, sound = 0;
    for (size_t i = 0; i < comparison->pairs->len; i++) {
        json_t *row = compare_pair(comparison, comparison->pairs->pdata[i]);
        const char *verdict = json_string_value(json_object_get(row, "verdict"));
        regressions += g_strv_contains(bad, verdict);
        sound += g_strv_contains(good, verdict);
        json_array_append_new(rows, row);
    }
    return json_pack("{sI sI sf s[] so}", "regressions", regressions, "compared",
                     regressions + sound, "confidence", comparison->confidence, "notes", "cases",
                     rows);
}

json_t *vb_compare(const char *old_path, const char *new_path, double threshold,
                   struct vb_error *error)
{
    VB_AUTO_CASES old_cases = {0};
    VB_AUTO_CASES new_cases = {0};
    if (!vb_cases_load((const char *[]){old_path, NULL}, &old_cases, error) ||
        !vb_cases_load((const char *[]){new_path, NULL}, &new_cases, error))
        return NULL;
    VB_AUTO_STUDY old = {0};
    VB_AUTO_STUDY new = {0};
    vb_study_init(&old, &old_cases);
    vb_study_init(&new, &new_cases);

    g_autoptr(GPtrArray) pairs = g_ptr_array_new_with_free_func(free_pair);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct comparison comparison = {pairs, by_key, &old, &new, .threshold = threshold};
    add_side(&comparison, &old);
    add_side(&comparison, &new);
    pair_leftovers(pairs);
    json_t *result = compare_pairs(&comparison);
    const GPtrArray *notes[] = {old_cases.notes, new_cases.notes};
    for (size_t side = 0; side < G_N_ELEMENTS(notes); side++)
        for (size_t i = 0; i < notes[side]->len; i++)
            json_array_append_new(json_object_get(result, "notes"),
                                  vb_json_text(notes[side]->pdata[i]));
    return result;
}
