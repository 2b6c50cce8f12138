/* The answers that a report opens with, in plain sentences computed from the records. */
#ifndef VB_REPORT_FINDINGS_H
#define VB_REPORT_FINDINGS_H

#include "report/study.h"

struct vb_finding {
    char *headline; /* the claim, with its interval */
    char *detail;   /* may be empty */
    char *context;  /* the workload that it holds for */
    char **caveats;
};

/* One question. */
struct vb_topic {
    const char *title;
    GPtrArray *findings; /* most telling first */
    const char *advice;  /* what to run if the records leave it open, or NULL */
};

/* Of struct vb_topic: those that were answered, then those that were not. */
GArray *vb_findings(const struct vb_study *study);

/* Lines of text: what failed, what was skipped or left out. */
GPtrArray *vb_notices(const struct vb_study *study);

/* For the files that find the answers. */

struct vb_draft {
    GString *headline, *detail;
    GPtrArray *sources; /* the points that it rests on; the first gives its context */
};

struct vb_draft vb_draft_new(const struct vb_point *subject);
void vb_draft_cite(struct vb_draft *draft, const struct vb_point *point);

/* Adds the draft to the topic and releases it. `facets` are those that its points share. */
void vb_draft_publish(struct vb_draft *draft, const struct vb_study *study, unsigned facets,
                      struct vb_topic *topic);

/* "3.10× the throughput of flat (95% interval 2.90× to 3.30×)", for `what` "the throughput of"
 * and `whom` "flat". Says so if the interval includes 1. */
void vb_say_ratio(GString *text, struct vb_ratio ratio, const char *what, const char *whom);

/* "recall@10 ≥ 0.95" */
void vb_say_bucket(GString *text, const struct vb_point *point, enum vb_bucket bucket);

void vb_find_exact(const struct vb_study *study, struct vb_topic *topic);
void vb_find_approximate(const struct vb_study *study, struct vb_topic *topic);
void vb_find_load(const struct vb_study *study, struct vb_topic *topic);
void vb_find_filters(const struct vb_study *study, struct vb_topic *topic);
void vb_find_layers(const struct vb_study *study, struct vb_topic *topic);
void vb_find_stacks(const struct vb_study *study, struct vb_topic *topic);
void vb_find_clients(const struct vb_study *study, struct vb_topic *topic);
void vb_find_writes(const struct vb_study *study, struct vb_topic *topic);
void vb_find_builds(const struct vb_study *study, struct vb_topic *topic);
void vb_find_operators(const struct vb_study *study, struct vb_topic *topic);

#endif
