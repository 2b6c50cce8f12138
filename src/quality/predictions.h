/* A trial's answers and rankings, in the form that the benchmark's own scorer reads. */
#ifndef VB_QUALITY_PREDICTIONS_H
#define VB_QUALITY_PREDICTIONS_H

#include "quality/trial.h"

struct vb_prediction_file {
    const char *kind, *suffix; /* "predictions", ".json" */
    GString *text;
};

enum {
    VB_MAX_PREDICTION_FILES = 2
};

/* Returns how many files there are. The caller frees each text. A question whose reply failed is
 * left out of the answers, since a scorer would take it for a wrong one. `judge` may be NULL. */
size_t vb_predictions(const struct vb_trial *trial, const char *judge,
                      struct vb_prediction_file files[VB_MAX_PREDICTION_FILES]);

#endif
