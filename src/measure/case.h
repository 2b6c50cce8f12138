/* A case: one engine, with its settings, on one dataset under one load. */
#ifndef VB_MEASURE_CASE_H
#define VB_MEASURE_CASE_H

#include "data/filter.h"
#include "service/stack.h"

enum {
    VB_MAX_ROUND_QUERIES = 10000000,
    VB_MAX_QUERIES_IN_FLIGHT = 1 << 21
};

extern const char *const vb_arrival_names[];

/* Zero it, call vb_options_set_defaults with vb_case_options, and set `base` and `query`. All
 * text is borrowed. A zero in a row with no default means "not given". */
struct vb_case {
    const char *base, *query; /* files */
    uint64_t rows;            /* of the base, from its start */
    int dtype;                /* 0: as stored; otherwise 1 + enum vb_dtype */
    int metric;
    const char *truth;
    struct vb_filter_spec filter;

    const char *engine;
    struct vb_text_list set, search; /* NAME=VALUE */
    int layer;
    uint64_t build_threads, engine_threads, seed;

    uint64_t k, batch, threads;
    double rate, p99_limit;
    int arrivals;
    double recall;
    const char *tune;

    const char *change; /* a count, or a share with % */
    double write_rate;

    uint64_t queries, rounds;
    double time, timeout;
    const char *cpus, *numa;
    const char *cache;
    bool normalize, restart, keep_index;
};

/* Every field but `base` and `query`: the flags of `bench`, and the keys of an experiment. */
extern const struct vb_option vb_case_options[];

/* All that can be checked without reading the data: the engine, its settings, the CPUs, and how
 * the options go together. VB_ERROR_UNSUPPORTED is no mistake of the user's: vb_pass_run turns it
 * into the case's status. */
bool vb_case_check(const struct vb_case *spec, struct vb_error *error);

/* The engine at the case's layer. */
const struct vb_engine *vb_case_engine(const struct vb_case *spec, struct vb_error *error);

/* Whether the filter is a condition on an attribute that is stored with the rows. */
bool vb_case_stores_filter(const struct vb_case *spec);

static inline bool vb_case_writes(const struct vb_case *spec)
{
    return spec->change || spec->write_rate > 0;
}

/* Such a case has an index and a process to itself. */
static inline bool vb_case_has_lifecycle(const struct vb_case *spec)
{
    return vb_case_writes(spec) || spec->restart;
}

/* The rows in each write to a base of `rows` rows; 0 if `change` is malformed. */
uint64_t vb_case_changed_rows(const struct vb_case *spec, uint64_t rows);

/* The case's settings, parsed by the table of `engine`. */
bool vb_case_settings(const struct vb_case *spec, const struct vb_engine *engine,
                      struct vb_settings *settings, struct vb_error *error);

/* Equal for cases that can share one index, and so one process. Reads no data.
 * Release with g_free. */
char *vb_case_group(const struct vb_case *spec);

/* The search parameter that is tuned to a recall. Whatever `tune` leaves open is zero. */
struct vb_effort {
    char name[64];
    uint64_t low, high;
};

bool vb_case_effort(const struct vb_case *spec, struct vb_effort *effort, struct vb_error *error);

/* Every field that has a value, by its option's name. */
json_t *vb_case_to_json(const struct vb_case *spec);

/* The case as it travels to a child process. The decoded one keeps its text in `text`. */
json_t *vb_case_encode(const struct vb_case *spec);
bool vb_case_decode(struct vb_case *spec, const json_t *encoded, GStringChunk *text,
                    struct vb_error *error);

#endif
