#include "quality/guardrail.h"

#include <stdlib.h>
#include <string.h>

#include "base/ascending.h"
#include "quality/paired.h"
#include "results/record.h"

enum {
    CHANGES_IN_RECORD = 50
};

static const struct {
    enum vb_score score;
    bool guards;
} compared[] = {{VB_SCORE_RECALL_ALL, true}, {VB_SCORE_RECALL, false}, {VB_SCORE_NDCG, false},
                {VB_SCORE_F1, true},         {VB_SCORE_CHOICE, true},  {VB_SCORE_JUDGED, true}};

static int64_t *sorted_hits(const struct vb_trial *trial, size_t number)
{
    int64_t *hits = g_memdup2(vb_trial_hits(trial, number), trial->k * sizeof *hits);
    qsort(hits, trial->k, sizeof *hits, vb_ascending_int64);
    return hits;
}

static bool holds(const int64_t *sorted, size_t k, int64_t hit)
{
    return bsearch(&hit, sorted, k, sizeof hit, vb_ascending_int64) != NULL;
}

struct tally {
    json_int_t evidence, answers;
    double shared, exact_hits;
};

/* NULL if nothing that matters changed. */
static json_t *find_change(const struct vb_trial *trial, const struct vb_trial *exact,
                           size_t number, struct tally *tally)
{
    const struct vb_benchmark *benchmark = trial->benchmark;
    const struct vb_question *question = vb_question_at(benchmark, number);
    g_autofree int64_t *own = sorted_hits(trial, number), *right = sorted_hits(exact, number);
    for (size_t i = 0; i < trial->k; i++) {
        tally->exact_hits += right[i] >= 0;
        tally->shared += right[i] >= 0 && holds(own, trial->k, right[i]);
    }
    json_auto_t *lost = json_array(), *gained = json_array();
    for (size_t i = 0; question->scores_evidence && i < question->gold.count; i++) {
        uint32_t gold = g_array_index(benchmark->gold, uint32_t, question->gold.first + i);
        bool found = holds(own, trial->k, gold);
        if (found != holds(right, trial->k, gold))
            json_array_append_new(found ? gained : lost,
                                  json_string(vb_passage_of_hit(benchmark, question, gold)->id));
    }
    const char *reply = trial->replies ? trial->replies[number] : NULL;
    const char *exact_reply = exact->replies ? exact->replies[number] : NULL;
    bool in_evidence = json_array_size(lost) || json_array_size(gained);
    bool in_answer = reply && exact_reply && strcmp(reply, exact_reply) != 0;
    tally->evidence += in_evidence;
    tally->answers += in_answer;
    if (!in_evidence && !in_answer)
        return NULL;
    return json_pack("{ss ss ss sO sO ss? ss? ss?}", "id", question->id, "type", question->type,
                     "question", question->text, "lost", lost, "gained", gained, "reference",
                     question->answer, "answer", reply, "exact_answer", exact_reply);
}

json_t *vb_guardrail(const struct vb_trial *trial, const struct vb_trial *exact, double margin,
                     GString *changes)
{
    const double rounding = 1e-12;
    size_t count = trial->benchmark->questions->len;
    json_t *differences = json_object(), *fallen = json_array(), *first = json_array();
    bool is_guarded = false;
    for (size_t i = 0; i < G_N_ELEMENTS(compared); i++) {
        enum vb_score score = compared[i].score;
        json_t *paired = vb_paired_difference(trial->scores[score], exact->scores[score], count);
        is_guarded |= compared[i].guards && !json_is_null(paired);
        if (compared[i].guards && vb_json_number(paired, "difference") < -margin - rounding)
            json_array_append_new(fallen, json_string(vb_score_names[score]));
        json_object_set_new(differences, vb_score_names[score], paired);
    }
    struct tally tally = {0};
    for (size_t i = 0; i < count; i++) {
        json_auto_t *change = find_change(trial, exact, i, &tally);
        if (!change)
            continue;
        g_autofree char *line = json_dumps(change, 0);
        g_string_append_c(g_string_append(changes, line), '\n');
        if (json_array_size(first) < CHANGES_IN_RECORD)
            json_array_append(first, change);
    }
    return json_pack("{sf so so so so sI so so}", "margin", margin, "passed",
                     is_guarded ? json_boolean(!json_array_size(fallen)) : json_null(), "fallen",
                     fallen, "differences", differences, "overlap",
                     vb_json_real(tally.shared / tally.exact_hits), "evidence_changed",
                     tally.evidence, "answers_changed",
                     trial->replies ? json_integer(tally.answers) : json_null(), "changes", first);
}
