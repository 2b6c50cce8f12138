#include "quality/trial.h"

#include <math.h>

#include "quality/evidence.h"
#include "quality/per_task.h"
#include "results/record.h"

const char *const vb_score_names[] = {
    "recall_all", "recall_any",      "recall",          "ndcg",       "official_recall",
    "f1",         "choice_accuracy", "judged_accuracy", "abstention", "false_abstention"};

void vb_trial_init(struct vb_trial *trial, const struct vb_benchmark *benchmark,
                   const struct vb_filler *filler, size_t k)
{
    *trial = (struct vb_trial){.benchmark = benchmark, .filler = filler, .k = k};
    for (size_t score = 0; score < VB_SCORE_COUNT; score++) {
        trial->scores[score] = g_new(double, benchmark->questions->len);
        for (size_t i = 0; i < benchmark->questions->len; i++)
            trial->scores[score][i] = NAN;
    }
}

void vb_trial_free(struct vb_trial *trial)
{
    for (size_t score = 0; score < VB_SCORE_COUNT; score++)
        g_free(trial->scores[score]);
    for (size_t i = 0; trial->replies && i < trial->benchmark->questions->len; i++)
        g_free(trial->replies[i]);
    g_free(trial->replies);
    json_decref(trial->answering);
    vb_retrieved_free(&trial->retrieved);
    *trial = (struct vb_trial){0};
}

struct tally {
    const char *type;
    json_int_t questions, counts[VB_SCORE_COUNT];
    double sums[VB_SCORE_COUNT];
};

static void add(struct tally *tally, const struct vb_trial *trial, size_t question)
{
    tally->questions++;
    for (size_t score = 0; score < VB_SCORE_COUNT; score++)
        if (!isnan(trial->scores[score][question])) {
            tally->sums[score] += trial->scores[score][question];
            tally->counts[score]++;
        }
}

static double mean_of(const struct tally *tally, enum vb_score score)
{
    return tally->counts[score] ? tally->sums[score] / (double)tally->counts[score] : NAN;
}

static json_t *describe(const struct tally *tally)
{
    json_t *means = json_pack("{sI sI}", "questions", tally->questions, "with_evidence",
                              tally->counts[VB_SCORE_RECALL_ALL]);
    for (size_t score = 0; score < VB_SCORE_COUNT; score++)
        json_object_set_new(means, vb_score_names[score], vb_json_real(mean_of(tally, score)));
    return means;
}

/* Adds LongMemEval's mean over the types to `summary`. */
static json_t *describe_types(const struct vb_trial *trial, json_t *summary)
{
    g_autoptr(GPtrArray) tallies = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_type = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < trial->benchmark->questions->len; i++) {
        const char *type = vb_question_at(trial->benchmark, i)->type;
        struct tally *tally = g_hash_table_lookup(by_type, type);
        if (!tally) {
            tally = g_memdup2(&(struct tally){.type = type}, sizeof *tally);
            g_ptr_array_add(tallies, tally);
            g_hash_table_insert(by_type, (void *)type, tally);
        }
        add(tally, trial, i);
    }
    json_t *types = json_object();
    double judged = 0, judged_types = 0;
    for (size_t i = 0; i < tallies->len; i++) {
        const struct tally *tally = tallies->pdata[i];
        json_object_set_new(types, tally->type, describe(tally));
        judged += tally->counts[VB_SCORE_JUDGED] ? mean_of(tally, VB_SCORE_JUDGED) : 0;
        judged_types += tally->counts[VB_SCORE_JUDGED] > 0;
    }
    json_object_set_new(summary, "judged_mean_of_types", vb_json_real(judged / judged_types));
    return types;
}

/* Only the scores that rest on a reply: retrieval fails for all questions or for none. */
static json_t *per_task(const struct vb_trial *trial)
{
    if (!trial->replies)
        return json_null();
    size_t count = trial->benchmark->questions->len;
    json_t *types = json_array(), *lists = json_pack("{so}", "type", types);
    for (size_t i = 0; i < count; i++)
        json_array_append_new(types, json_string(vb_question_at(trial->benchmark, i)->type));
    for (size_t score = VB_SCORE_F1; score < VB_SCORE_COUNT; score++)
        json_object_set_new(lists, vb_score_names[score],
                            vb_per_task_scores(trial->scores[score], count));
    return lists;
}

json_t *vb_trial_summarize(const struct vb_trial *trial)
{
    size_t count = trial->benchmark->questions->len;
    struct tally all = {0}, unanswerable = {0};
    for (size_t i = 0; i < count; i++) {
        add(&all, trial, i);
        if (vb_question_at(trial->benchmark, i)->unanswerable)
            add(&unanswerable, trial, i);
    }
    json_t *summary = describe(&all), *types = describe_types(trial, summary);
    g_autofree uint64_t *ns = g_memdup2(trial->retrieved.latency_ns, count * sizeof *ns);
    json_object_update_new(
        summary, json_pack("{so so so so}", "judged_abstention",
                           vb_json_real(mean_of(&unanswerable, VB_SCORE_JUDGED)), "at",
                           vb_evidence_at_cutoffs(trial, false), "session_at",
                           trial->benchmark->has_sessions ? vb_evidence_at_cutoffs(trial, true)
                                                          : json_null(),
                           "latency_us", vb_json_distribution(vb_latency_distribution(ns, count))));
    return json_pack("{so so so}", "summary", summary, "by_type", types, "per_task",
                     per_task(trial));
}
