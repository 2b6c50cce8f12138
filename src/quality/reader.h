/* Answering each question from what was retrieved, and scoring the answers. */
#ifndef VB_QUALITY_READER_H
#define VB_QUALITY_READER_H

#include "quality/trial.h"

struct vb_reading {
    struct vb_model *reader, *judge; /* the second may be NULL */
    uint64_t context_characters, answer_tokens;
};

/* Fills in `replies`, `answering` and the scores from VB_SCORE_F1 on. A reply that fails is counted
 * and left unscored: this is false only if an endpoint is of no use at all. */
bool vb_trial_answer(struct vb_trial *trial, const struct vb_reading *reading,
                     const struct vb_progress *progress, struct vb_error *error);

#endif
