#include "quality/predictions.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/json_put.h"
#include "quality/evidence.h"
#include "results/record.h"

static void put(GString *out, const char *before, const char *text)
{
    g_string_append(out, before);
    if (text)
        vb_json_put_text(out, text);
    else
        g_string_append(out, "null");
}

static uint64_t filler_position(const struct vb_trial *trial, const struct vb_question *question,
                                int64_t hit)
{
    return hit - vb_haystack_of(trial->benchmark, question)->members;
}

static void put_id(GString *out, const struct vb_trial *trial, const struct vb_question *question,
                   int64_t hit)
{
    const struct vb_passage *passage = vb_passage_of_hit(trial->benchmark, question, hit);
    if (passage)
        vb_json_put_text(out, passage->id);
    else
        g_string_append_printf(out, "\"filler%" PRIu64 "_1\"",
                               filler_position(trial, question, hit));
}

static void put_ids(GString *out, const struct vb_trial *trial, size_t number)
{
    const int64_t *hits = vb_trial_hits(trial, number);
    for (size_t i = 0; i < trial->k && hits[i] >= 0; i++)
        put_id(g_string_append(out, i ? "," : ""), trial, vb_question_at(trial->benchmark, number),
               hits[i]);
}

static const char *reply_of(const struct vb_trial *trial, size_t number)
{
    return trial->replies ? trial->replies[number] : NULL;
}

/* Its scorer needs a prediction even to give the recall, and an id even where there was no hit. */
static void put_locomo_sample(GString *out, const struct vb_trial *trial,
                              const struct vb_haystack *haystack)
{
    g_autofree char *key = g_strdup_printf(",\"vecbench_dialog_top_%zu_prediction", trial->k);
    const char *separator = "\n";
    for (size_t i = haystack->first_query; i < haystack->first_query + haystack->queries; i++) {
        const char *source = vb_question_at(trial->benchmark, i)->source;
        if (trial->replies && !trial->replies[i])
            continue;
        g_string_append_len(g_string_append(out, separator), source, (gssize)strlen(source) - 1);
        put(g_string_append(out, key), "\":", trial->replies ? trial->replies[i] : "");
        put_ids(g_string_append(g_string_append(out, key), "_context\":["), trial, i);
        g_string_append(out, vb_trial_hits(trial, i)[0] < 0 ? "\"none\"]}" : "]}");
        separator = ",\n";
    }
}

static GString *locomo(const struct vb_trial *trial)
{
    const struct vb_benchmark *benchmark = trial->benchmark;
    GString *out = g_string_new("[");
    for (size_t i = 0; i < benchmark->haystacks->len; i++) {
        put(out, i ? ",\n{\"sample_id\":" : "{\"sample_id\":", benchmark->haystack_names->pdata[i]);
        put_locomo_sample(g_string_append(out, ",\"qa\":["), trial,
                          &g_array_index(benchmark->haystacks, struct vb_haystack, i));
        g_string_append(out, "]}");
    }
    return g_string_append(out, "]\n");
}

static GString *longmemeval_answers(const struct vb_trial *trial, const char *judge)
{
    GString *out = g_string_new(NULL);
    for (size_t i = 0; i < trial->benchmark->questions->len; i++) {
        double verdict = trial->scores[VB_SCORE_JUDGED][i];
        if (!trial->replies[i])
            continue;
        put(out, "{\"question_id\":", vb_question_at(trial->benchmark, i)->id);
        put(out, ",\"hypothesis\":", trial->replies[i]);
        if (!isnan(verdict)) {
            put(out, ",\"autoeval_label\":{\"model\":", judge);
            g_string_append(out, verdict > 0 ? ",\"label\":true}" : ",\"label\":false}");
        }
        g_string_append(out, "}\n");
    }
    return out;
}

static void put_ranked_items(GString *out, const struct vb_trial *trial, size_t number)
{
    const struct vb_question *question = vb_question_at(trial->benchmark, number);
    const int64_t *hits = vb_trial_hits(trial, number);
    for (size_t i = 0; i < trial->k && hits[i] >= 0; i++) {
        const struct vb_passage *passage = vb_passage_of_hit(trial->benchmark, question, hits[i]);
        g_autofree char *filler =
            passage ? NULL
                    : vb_filler_text(trial->filler, filler_position(trial, question, hits[i]));
        put_id(g_string_append(out, i ? ",{\"corpus_id\":" : "{\"corpus_id\":"), trial, question,
               hits[i]);
        put(out, ",\"text\":", passage ? passage->text : filler);
        put(out, ",\"timestamp\":", passage ? passage->date : NULL);
        g_string_append_c(out, '}');
    }
}

static json_t *longmemeval_metrics(struct vb_ranker *ranker, size_t k, size_t number,
                                   bool by_session)
{
    static const char *const names[VB_RANKING_SCORES] = {
        "recall_all", "recall_any", [VB_SCORE_NDCG] = "ndcg_any"};
    json_t *metrics = json_object();
    for (size_t cutoff = 0; (cutoff = vb_next_cutoff(cutoff, k));) {
        double scores[VB_RANKING_SCORES];
        vb_ranker_score(ranker, number, cutoff, by_session, scores);
        for (size_t i = 0; i < VB_RANKING_SCORES; i++) {
            g_autofree char *name = names[i] ? g_strdup_printf("%s@%zu", names[i], cutoff) : NULL;
            json_object_set_new(metrics, name, vb_json_real(scores[i]));
        }
    }
    return metrics;
}

/* The haystacks are left out: no scorer reads them, and they are nearly all of the input. */
static GString *longmemeval_retrieval(const struct vb_trial *trial)
{
    g_autoptr(vb_ranker) ranker = vb_ranker_new(trial);
    bool has_turns = !trial->benchmark->whole_sessions;
    GString *out = g_string_new(NULL);
    for (size_t i = 0; i < trial->benchmark->questions->len; i++) {
        const struct vb_question *question = vb_question_at(trial->benchmark, i);
        put(out, "{\"question_id\":", question->id);
        put(out, ",\"question_type\":", question->type);
        put(out, ",\"question\":", question->text);
        put(out, ",\"answer\":", question->answer);
        put(out, ",\"question_date\":", question->date);
        put(out, ",\"retrieval_results\":{\"query\":", question->text);
        put_ranked_items(g_string_append(out, ",\"ranked_items\":["), trial, i);
        json_auto_t *metrics = json_pack(
            "{so so}", "session", longmemeval_metrics(ranker, trial->k, i, has_turns), "turn",
            has_turns ? longmemeval_metrics(ranker, trial->k, i, false) : json_object());
        g_autofree char *text = json_dumps(metrics, JSON_COMPACT);
        g_string_append_printf(out, "],\"metrics\":%s}}\n", text);
    }
    return out;
}

/* For the benchmarks whose scorers read no file. */
static GString *plain(const struct vb_trial *trial)
{
    GString *out = g_string_new(NULL);
    for (size_t i = 0; i < trial->benchmark->questions->len; i++) {
        const struct vb_question *question = vb_question_at(trial->benchmark, i);
        json_auto_t *scores = json_object();
        for (size_t score = 0; score < VB_SCORE_COUNT; score++)
            if (!isnan(trial->scores[score][i]))
                json_object_set_new(scores, vb_score_names[score],
                                    json_real(trial->scores[score][i]));
        g_autofree char *text = json_dumps(scores, JSON_COMPACT);
        put(out, "{\"id\":", question->id);
        put(out, ",\"answer\":", reply_of(trial, i));
        put_ids(g_string_append(out, ",\"retrieved\":["), trial, i);
        g_string_append_printf(out, "],\"scores\":%s}\n", text);
    }
    return out;
}

size_t vb_predictions(const struct vb_trial *trial, const char *judge,
                      struct vb_prediction_file files[VB_MAX_PREDICTION_FILES])
{
    switch (trial->benchmark->format) {
    case VB_FORMAT_LOCOMO:
        files[0] = (struct vb_prediction_file){"predictions", ".json", locomo(trial)};
        return 1;
    case VB_FORMAT_LONGMEMEVAL:
        files[0] = (struct vb_prediction_file){"retrieval", ".jsonl", longmemeval_retrieval(trial)};
        if (!trial->replies)
            return 1;
        files[1] =
            (struct vb_prediction_file){"predictions", ".jsonl", longmemeval_answers(trial, judge)};
        return 2;
    default:
        files[0] = (struct vb_prediction_file){"predictions", ".jsonl", plain(trial)};
        return 1;
    }
}
