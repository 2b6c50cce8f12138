/* A memory benchmark in one form, whatever its files: haystacks of passages, and questions. */
#ifndef VB_QUALITY_BENCHMARK_H
#define VB_QUALITY_BENCHMARK_H

#include "measure/retrieve.h"
#include "quality/document.h"

enum vb_benchmark_format {
    VB_FORMAT_PLAIN,
    VB_FORMAT_LOCOMO,
    VB_FORMAT_LONGMEMEVAL,
    VB_FORMAT_LONGMEMEVAL_V2,
    VB_FORMAT_MEMBENCH,
};

extern const char *const vb_benchmark_format_names[];

/* Texts here and below are interned, so equal ones share an address; but not LoCoMo's turns. */
struct vb_passage {
    uint32_t haystack;
    const char *id;
    const char *text;    /* what is embedded */
    const char *shown;   /* to the reader, if that is more; or NULL */
    const char *date;    /* or NULL */
    const char *session; /* or NULL */

    /* Positions in its haystack, of the first passage with its id and of the first in its session.
     */
    uint32_t id_key, session_key;
};

/* How a reply is set against the reference. */
enum vb_answer_rule {
    VB_RULE_WORDS,       /* F1 */
    VB_RULE_LIST,        /* F1 of each part between commas */
    VB_RULE_FIRST_PART,  /* F1 against what comes before a semicolon */
    VB_RULE_TRAP,        /* of the two choices, it must take the one that abstains */
    VB_RULE_CHOICE,      /* the reference is a choice's label */
    VB_RULE_JUDGED_ONLY, /* the reference is no answer but a rubric, or an explanation */
};

/* A range of vb_benchmark's `words` or `gold`. */
struct vb_range {
    uint32_t first, count;
};

struct vb_question {
    uint32_t haystack;
    const char *id, *type, *text;
    const char *answer, *date; /* or NULL */
    const char *hint;          /* NULL, or for the reader */
    const char *source;        /* NULL, or the JSON object that it came from */
    const char *place;         /* in the document, while it is being read */
    enum vb_answer_rule rule;
    bool unanswerable;
    bool scores_evidence; /* false also if no evidence is found */

    struct vb_range choices;     /* words: a label and its text, in turn */
    struct vb_range evidence;    /* words: ids */
    struct vb_range as_released; /* words: LoCoMo's ids before mending */
    struct vb_range gold;        /* each passage that has one of the ids */
};

struct vb_benchmark_spec {
    const char *path;
    bool whole_sessions; /* LongMemEval: a passage is a session, not a turn */
    uint64_t questions;  /* 0: all. Otherwise so many, evenly spaced */
};

struct vb_benchmark {
    enum vb_benchmark_format format;
    bool whole_sessions, has_sessions;
    char *hash;
    json_t *irregularities; /* name → count */

    GArray *passages, *questions; /* by haystack */
    GArray *haystacks;            /* of struct vb_haystack, whose members are the passages */
    GPtrArray *haystack_names;
    GPtrArray *words;
    GArray *gold; /* of uint32_t: positions in a haystack */

    /* Each text once, or as often as one haystack holds it. None is empty: endpoints refuse that.
     */
    GPtrArray *row_texts;
    GArray *rows; /* of uint32_t, one for each passage */

    GStringChunk *strings;
};

/* By a file's first value. */
enum vb_benchmark_format vb_benchmark_format_of(const struct vb_node *first);

/* Free the benchmark whether or not this succeeds. */
bool vb_benchmark_load(struct vb_benchmark *benchmark, const struct vb_benchmark_spec *spec,
                       struct vb_error *error);
void vb_benchmark_free(struct vb_benchmark *benchmark);

#define VB_AUTO_BENCHMARK __attribute__((cleanup(vb_benchmark_free))) struct vb_benchmark

static inline const struct vb_question *vb_question_at(const struct vb_benchmark *benchmark,
                                                       size_t i)
{
    return &g_array_index(benchmark->questions, struct vb_question, i);
}

static inline const char *vb_word_at(const struct vb_benchmark *benchmark, struct vb_range range,
                                     size_t i)
{
    return benchmark->words->pdata[range.first + i];
}

static inline const struct vb_haystack *vb_haystack_of(const struct vb_benchmark *benchmark,
                                                       const struct vb_question *question)
{
    return &g_array_index(benchmark->haystacks, struct vb_haystack, question->haystack);
}

/* NULL for filler, and for no hit. */
static inline const struct vb_passage *vb_passage_of_hit(const struct vb_benchmark *benchmark,
                                                         const struct vb_question *question,
                                                         int64_t hit)
{
    const struct vb_haystack *haystack = vb_haystack_of(benchmark, question);
    return (uint64_t)hit < haystack->members
               ? &g_array_index(benchmark->passages, struct vb_passage,
                                haystack->first_member + hit)
               : NULL;
}

#endif
