/* From one file of vectors to an experiment over every installed engine, and to its winner. */
#ifndef VB_EXPERIMENT_CHOOSE_H
#define VB_EXPERIMENT_CHOOSE_H

#include "experiment/journal.h"

struct vb_choice_spec {
    const char *file;
    const char *metric;      /* NULL: the file's own, else cosine for floats and l2 for integers */
    const char *interpreter; /* for the Python engines */
    double recall, seconds;
    uint64_t k, threads;
    uint64_t memory; /* for the index; 0 sets no limit */
};

/* The text of the experiment that tries the candidates. Release with g_free. */
char *vb_choice_candidates(const struct vb_choice_spec *spec, struct vb_error *error);

struct vb_candidate {
    const struct vb_planned_case *planned;
    const json_t *record;
    double qps, recall, bytes; /* NaN if not measured */
    const char *objection;     /* NULL if it meets the spec */
};

/* The candidates that meet the spec, fastest first, and then the others. */
GArray *vb_choice_rank(const struct vb_choice_spec *spec, const struct vb_plan *plan,
                       const struct vb_journal *journal);

/* A candidate's parameters with the tuned value among them, each as NAME=VALUE. Those that need a
 * new build come first, and `search_from` gets their count. Release with g_strfreev. */
char **vb_candidate_settings(const struct vb_candidate *candidate, size_t *search_from);

/* The text of an experiment that measures only this candidate again. Release with g_free. */
char *vb_choice_experiment(const struct vb_experiment *candidates,
                           const struct vb_candidate *candidate);

#endif
