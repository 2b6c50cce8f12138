/* Scoring a ranking by the evidence that it holds. docs/memory.md defines the scores. */
#ifndef VB_QUALITY_EVIDENCE_H
#define VB_QUALITY_EVIDENCE_H

#include "quality/trial.h"

/* Fills in the scores from VB_SCORE_RECALL_ALL to VB_SCORE_OFFICIAL_RECALL, at k. */
void vb_evidence_score(struct vb_trial *trial);

/* The usual cut-offs below k, and then k. 0 follows the last. */
size_t vb_next_cutoff(size_t cutoff, size_t k);

/* {"5": {"recall_all", ...}, ...}: means, by passage or by session. */
json_t *vb_evidence_at_cutoffs(const struct vb_trial *trial, bool by_session);

typedef struct vb_ranker vb_ranker;

struct vb_ranker *vb_ranker_new(const struct vb_trial *trial);
void vb_ranker_free(struct vb_ranker *ranker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(vb_ranker, vb_ranker_free)

/* Without evidence, recall_all is 1 and the rest 0, as in LongMemEval's log. By session, the
 * ranking is read until `cutoff` sessions are met: all are NaN if k hits do not settle that. */
void vb_ranker_score(struct vb_ranker *ranker, size_t number, size_t cutoff, bool by_session,
                     double scores[VB_RANKING_SCORES]);

#endif
