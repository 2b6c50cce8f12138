/* One case being measured, inside the child process, on an index that is ready. */
#ifndef VB_MEASURE_SESSION_H
#define VB_MEASURE_SESSION_H

#include "measure/loop.h"
#include "measure/workload.h"

enum {
    VB_LEAST_TUNED_QUERIES = 500 /* in a round, so that the recall reported can be trusted */
};

struct vb_session {
    const struct vb_case *spec;
    const struct vb_index *index;
    struct vb_settings *settings;
    const struct vb_workload *workload;
    const json_t *earlier;
    json_t *tuning; /* NULL, or the result of an earlier tuning that serves this case too */
    json_t *record;

    const struct vb_matrix *fed_base;
    const char *scratch;   /* NULL at the index layer */
    int64_t harness_bytes; /* of this process's memory */

    int position;                    /* in the job */
    unsigned rounds, earlier_rounds; /* of this pass, and of those before it */
    struct vb_load load;             /* all but the queries, their count and the rate */
    enum vb_dtype arithmetic;        /* whose rounding excuses a miss */
    double capacity;                 /* queries a second, from the warm-up */
};

/* Tells the parent what comes next, which restarts the timeout. `done` is for a progress bar. */
void vb_session_announce(const struct vb_session *session, const char *stage, double done);

/* The session's load, on the first `count` queries of `set`, going round again if need be. */
struct vb_load vb_session_load(const struct vb_session *session, const struct vb_query_set *set,
                               uint64_t count, double rate);

/* The queries in a round at this rate. */
uint64_t vb_session_round_size(const struct vb_session *session, double qps);

/* Whether the round fell behind the rate that was offered. Its samples must be unsorted. */
bool vb_round_is_overloaded(const struct vb_load *load, const struct vb_round *round);

/* Scores the queries that the round got answers to. `per_query` may be NULL, and is NaN for the
 * others, whose place in the round's answers is overwritten. */
bool vb_session_score(const struct vb_session *session, const struct vb_query_set *set,
                      struct vb_round *round, size_t k, double *per_query, struct vb_recall *recall,
                      struct vb_error *error);

/* Flags the record if any of the round's requests failed. */
void vb_session_note_failures(const struct vb_session *session, const struct vb_round *round);

/* Ends the record as "wrong", and is true, if the answers were. `when` begins the reason, and
 * `filtered` says what answers that fail the filter are. */
bool vb_session_judge(const struct vb_session *session, const struct vb_recall *recall,
                      const char *when, const char *filtered);

/* Of what holds the index: this process or the server. False, and 0, for someone else's server. */
bool vb_session_reset_peak(const struct vb_session *session);

/* `own_bytes` is what the caller holds in this process, and does not count. */
int64_t vb_session_peak(const struct vb_session *session, uint64_t own_bytes);

/* The steps, in order. Each adds to the record. */
bool vb_session_tune(struct vb_session *session, struct vb_error *error);

/* The first query comes before tuning, and a parameter beyond the table may have no default. */
bool vb_session_start_effort(const struct vb_session *session, struct vb_error *error);
bool vb_session_warm_up(struct vb_session *session, struct vb_error *error);
bool vb_session_find_rate(struct vb_session *session, struct vb_error *error);
bool vb_session_time_rounds(struct vb_session *session, struct vb_error *error);
bool vb_session_test_concurrency(struct vb_session *session, struct vb_error *error);

#endif
