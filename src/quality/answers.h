/* Scoring a reply against a reference by their words, as the benchmarks' own scorers do. All text
 * is valid UTF-8. */
#ifndef VB_QUALITY_ANSWERS_H
#define VB_QUALITY_ANSWERS_H

#include <stdbool.h>

enum vb_wording {
    VB_WORDS_PLAIN,  /* lower case, no ASCII punctuation, no a, an or the: MemoryAgentBench's */
    VB_WORDS_LOCOMO, /* also no "and", and for F1 each word's stem */
};

/* The words, with one space between them. Release with g_free. */
char *vb_answer_normalize(const char *text, enum vb_wording wording);

/* 0 if they share no word. */
double vb_answer_f1(const char *reply, const char *reference, enum vb_wording wording);

/* Both are lists with commas: the mean over the reference's parts of each one's best F1. */
double vb_answer_list_f1(const char *reply, const char *reference, enum vb_wording wording);

/* After plain normalising. */
bool vb_answer_equals(const char *reply, const char *reference);
bool vb_answer_contains(const char *reply, const char *reference);

/* Whether it says "not mentioned" or "no information available". */
bool vb_answer_abstains(const char *reply);

#endif
