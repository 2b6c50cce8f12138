#include "quality/evidence.h"

#include <math.h>

#include "results/record.h"

/* `marks` is over a haystack's keys. A fresh pair of numbers stands in for clearing it. */
struct vb_ranker {
    const struct vb_trial *trial;
    double *gains, *ideals; /* of each rank; and of the first so many, summed */
    uint64_t *marks, mark;
};

struct vb_ranker *vb_ranker_new(const struct vb_trial *trial)
{
    const struct vb_benchmark *benchmark = trial->benchmark;
    struct vb_ranker *ranker = g_new(struct vb_ranker, 1);
    *ranker = (struct vb_ranker){trial, g_new(double, trial->k), g_new0(double, trial->k + 1),
                                 g_new0(uint64_t, benchmark->passages->len), 0};
    for (size_t i = 0; i < trial->k; i++) {
        double rank = (double)i + 1;
        ranker->gains[i] =
            1 / log2(benchmark->format == VB_FORMAT_LONGMEMEVAL ? fmax(rank, 2) : rank + 1);
        ranker->ideals[i + 1] = ranker->ideals[i] + ranker->gains[i];
    }
    return ranker;
}

void vb_ranker_free(struct vb_ranker *ranker)
{
    g_free(ranker->gains);
    g_free(ranker->ideals);
    g_free(ranker->marks);
    g_free(ranker);
}

/* NULL for filler. */
static uint64_t *mark_of(const struct vb_ranker *ranker, const struct vb_question *question,
                         int64_t hit, bool by_session)
{
    const struct vb_passage *passage = vb_passage_of_hit(ranker->trial->benchmark, question, hit);
    return passage ? &ranker->marks[by_session ? passage->session_key : passage->id_key] : NULL;
}

/* The hits that it takes to meet `cutoff` sessions; more than k if those are too few. Each passage
 * of the filler is a session. */
static size_t depth_for_sessions(struct vb_ranker *ranker, const struct vb_question *question,
                                 const int64_t *hits, size_t cutoff)
{
    size_t k = ranker->trial->k, depth = 0, sessions = 0;
    uint64_t met = ++ranker->mark;
    for (; depth < k && sessions < cutoff; depth++) {
        if (hits[depth] < 0)
            return k;
        uint64_t *mark = mark_of(ranker, question, hits[depth], true);
        sessions += !mark || *mark != met;
        if (mark)
            *mark = met;
    }
    return sessions < cutoff ? k + 1 : depth;
}

void vb_ranker_score(struct vb_ranker *ranker, size_t number, size_t cutoff, bool by_session,
                     double scores[VB_RANKING_SCORES])
{
    const struct vb_benchmark *benchmark = ranker->trial->benchmark;
    const struct vb_question *question = vb_question_at(benchmark, number);
    const int64_t *hits = vb_trial_hits(ranker->trial, number);
    size_t k = ranker->trial->k, wanted = 0, found = 0, relevant = 0, gained = 0;
    size_t depth = by_session ? depth_for_sessions(ranker, question, hits, cutoff) : cutoff;
    uint64_t is_wanted = ++ranker->mark, is_found = ++ranker->mark;
    for (size_t i = 0; i < question->gold.count; i++) {
        uint32_t position = g_array_index(benchmark->gold, uint32_t, question->gold.first + i);
        uint64_t *mark = mark_of(ranker, question, position, by_session);
        wanted += *mark != is_wanted;
        *mark = is_wanted;
    }
    /* LongMemEval counts each turn of a session, whose turns there are all evidence or none. */
    bool counts_turns = !by_session || benchmark->format == VB_FORMAT_LONGMEMEVAL;
    relevant = counts_turns ? question->gold.count : wanted;
    double gain = 0;
    for (size_t rank = 0; rank < MIN(depth, k); rank++) {
        uint64_t *mark = mark_of(ranker, question, hits[rank], by_session);
        if (!mark || *mark < is_wanted || (*mark == is_found && !counts_turns))
            continue;
        gain += ranker->gains[rank];
        gained++;
        found += *mark == is_wanted;
        *mark = is_found;
    }
    bool is_settled = depth <= k || gained == relevant;
    scores[VB_SCORE_RECALL_ALL] = found == wanted;
    scores[VB_SCORE_RECALL_ANY] = found > 0;
    scores[VB_SCORE_RECALL] = found ? (double)found / (double)wanted : 0;
    scores[VB_SCORE_NDCG] = found ? gain / ranker->ideals[MIN(relevant, MIN(depth, k))] : 0;
    for (size_t i = 0; !is_settled && i < VB_RANKING_SCORES; i++)
        scores[i] = NAN;
}

/* An id that names no turn is a miss, a repeated one counts twice, and no id at all gives 0. */
static double official_recall(const struct vb_trial *trial, size_t number)
{
    const struct vb_question *question = vb_question_at(trial->benchmark, number);
    const int64_t *hits = vb_trial_hits(trial, number);
    double found = 0;
    for (size_t i = 0; i < question->as_released.count; i++)
        for (size_t rank = 0; rank < trial->k; rank++) {
            const struct vb_passage *hit =
                vb_passage_of_hit(trial->benchmark, question, hits[rank]);
            if (hit && hit->id == vb_word_at(trial->benchmark, question->as_released, i)) {
                found++;
                break;
            }
        }
    return found / MAX(question->as_released.count, 1);
}

void vb_evidence_score(struct vb_trial *trial)
{
    g_autoptr(vb_ranker) ranker = vb_ranker_new(trial);
    for (size_t i = 0; i < trial->benchmark->questions->len; i++) {
        if (trial->benchmark->format == VB_FORMAT_LOCOMO)
            trial->scores[VB_SCORE_OFFICIAL_RECALL][i] = official_recall(trial, i);
        if (!vb_question_at(trial->benchmark, i)->scores_evidence)
            continue;
        double scores[VB_RANKING_SCORES];
        vb_ranker_score(ranker, i, trial->k, false, scores);
        for (size_t score = 0; score < VB_RANKING_SCORES; score++)
            trial->scores[score][i] = scores[score];
    }
}

size_t vb_next_cutoff(size_t cutoff, size_t k)
{
    static const size_t usual[] = {1, 3, 5, 10, 30, 50};
    for (size_t i = 0; i < G_N_ELEMENTS(usual); i++)
        if (usual[i] > cutoff && usual[i] < k)
            return usual[i];
    return cutoff < k ? k : 0;
}

json_t *vb_evidence_at_cutoffs(const struct vb_trial *trial, bool by_session)
{
    g_autoptr(vb_ranker) ranker = vb_ranker_new(trial);
    json_t *cutoffs = json_object();
    for (size_t cutoff = 0; (cutoff = vb_next_cutoff(cutoff, trial->k));) {
        double sums[VB_RANKING_SCORES] = {0}, scores[VB_RANKING_SCORES], count = 0;
        for (size_t i = 0; i < trial->benchmark->questions->len; i++) {
            if (!vb_question_at(trial->benchmark, i)->scores_evidence)
                continue;
            vb_ranker_score(ranker, i, cutoff, by_session, scores);
            for (size_t score = 0; score < VB_RANKING_SCORES; score++)
                sums[score] += scores[score];
            count++;
        }
        json_t *means = json_object();
        for (size_t score = 0; score < VB_RANKING_SCORES; score++)
            json_object_set_new(means, vb_score_names[score], vb_json_real(sums[score] / count));
        g_autofree char *name = g_strdup_printf("%zu", cutoff);
        json_object_set_new(cutoffs, name, means);
    }
    return cutoffs;
}
