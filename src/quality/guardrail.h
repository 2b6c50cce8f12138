/* The guardrail: an engine against exact search, question by question. */
#ifndef VB_QUALITY_GUARDRAIL_H
#define VB_QUALITY_GUARDRAIL_H

#include "quality/trial.h"

/* The record's "guardrail". `changes` gets a line of JSON for each question whose evidence or
 * answer changed; the record holds only the first few. */
json_t *vb_guardrail(const struct vb_trial *trial, const struct vb_trial *exact, double margin,
                     GString *changes);

#endif
