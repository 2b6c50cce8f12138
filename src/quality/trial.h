/* One engine at one size: what it retrieved for each question, and what came of that. */
#ifndef VB_QUALITY_TRIAL_H
#define VB_QUALITY_TRIAL_H

#include "quality/filler.h"

/* Each lies in [0, 1], and is NaN for a question that it does not apply to. */
enum vb_score {
    VB_SCORE_RECALL_ALL,
    VB_SCORE_RECALL_ANY,
    VB_SCORE_RECALL,
    VB_SCORE_NDCG,
    VB_SCORE_OFFICIAL_RECALL, /* LoCoMo's, on its ids as released */
    VB_SCORE_F1,
    VB_SCORE_CHOICE,
    VB_SCORE_JUDGED,
    VB_SCORE_ABSTENTION,       /* of an unanswerable question: whether the reply declined */
    VB_SCORE_FALSE_ABSTENTION, /* the same, of the others */
    VB_SCORE_COUNT
};

enum {
    VB_RANKING_SCORES = VB_SCORE_NDCG + 1
};

extern const char *const vb_score_names[VB_SCORE_COUNT];

struct vb_trial {
    const struct vb_benchmark *benchmark;
    const struct vb_filler *filler;
    size_t k;
    struct vb_retrieved retrieved;
    double *scores[VB_SCORE_COUNT]; /* one for each question */

    /* With a reader. A reply is NULL if it failed or was cut off. */
    char **replies;
    json_t *answering; /* for the record: counts, tokens and cost */
};

/* With every score NaN. */
void vb_trial_init(struct vb_trial *trial, const struct vb_benchmark *benchmark,
                   const struct vb_filler *filler, size_t k);
void vb_trial_free(struct vb_trial *trial);

#define VB_AUTO_TRIAL __attribute__((cleanup(vb_trial_free))) struct vb_trial

static inline const int64_t *vb_trial_hits(const struct vb_trial *trial, size_t question)
{
    return trial->retrieved.hits + question * trial->k;
}

/* {"summary", "by_type", "per_task"}. */
json_t *vb_trial_summarize(const struct vb_trial *trial);

#endif
