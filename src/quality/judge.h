/* Asking a model whether a reply is right, by LongMemEval's rules. */
#ifndef VB_QUALITY_JUDGE_H
#define VB_QUALITY_JUDGE_H

#include "service/model.h"

enum {
    VB_JUDGE_TOKENS =
        200 /* a verdict that is cut off is a failure, so a talkative judge has room */
};

struct vb_judged_reply {
    const char *type; /* some of LongMemEval's are judged more leniently; may be NULL */
    const char *question, *reference, *reply;
    bool unanswerable;
};

/* Release with g_free. */
char *vb_judge_prompt(const struct vb_judged_reply *item);

/* 1 or 0, by the first "yes" or "no". NaN if the judge failed, or said neither. */
double vb_judge_verdict(const struct vb_chat *chat);

/* Of a reader's or a judge's chat that gave no score. */
const char *vb_why_unscored(const struct vb_chat *chat);

#endif
