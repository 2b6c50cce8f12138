/* Case records as flat structs, for reports and comparisons. */
#ifndef VB_RESULTS_CASES_H
#define VB_RESULTS_CASES_H

#include "results/scan.h"

/* A summary figure with its entry in "spread". */
struct vb_figure {
    double value, n, min, max, low, high;
};

/* docs/records.md explains the fields. What a record lacks is NaN or NULL. */
struct vb_result {
    struct vb_line line; /* the whole record */
    double format;
    const char *record, *id, *run, *started, *status, *reason, *flags, *hardware, *layer;

    const char *engine, *label, *params, *search_params, *tuned_parameter, *dtype, *scanned;
    const char *version, *revision, *instructions, *device, *backend;
    double exact;

    const char *dataset, *dataset_kind, *dataset_hash, *query_hash, *metric;
    double rows, dim, normalized, data_seed, seed;
    const char *numa;
    double k, batch, threads, engine_threads, build_threads, recall_target;
    const char *filter_kind, *filter_spec, *filter_hash, *arrivals;
    double selectivity, offered_qps, p99_limit_us;

    const char *operator_name, *operator_case, *operator_shape, *operator_hash;
    double max_error, gb_s, gflop_s;

    const char *basis;
    struct vb_figure qps, p50, p95, p99, build, next_query;
    double queries, distinct_queries, errors;
    double latency_min, latency_mean, latency_p999, latency_max, service_p50, service_p99;
    double recall, recall_by_id, recall_at_10, recall_min, recall_p99, recall_p999, recall_max;
    double cpu_util, mem_read_mb_s, mem_write_mb_s;
    double load_seconds, transfer_seconds, first_query_us, index_bytes;
    double peak_rss_bytes, anon_bytes, file_bytes, index_rss_bytes, peak_gpu_bytes;
    double engine_anon_bytes, engine_file_bytes;
    double changed_rows, write_seconds, rebuild_seconds, reload_seconds;
    double rebuild_peak_bytes, recall_after_writes;
    double write_rate, achieved_write_rate, mixed_qps, mixed_p99, mixed_max;
    double timeouts, server_cpu_util, embedding_us, server_us, index_us, speedup, serialised;
};

/* Where each member comes from. Also the columns of the CSV and SQLite exports. */
extern const struct vb_field vb_result_fields[];

struct vb_cases {
    GPtrArray *items; /* of struct vb_result, in the order of the files */
    json_t *runs;     /* an array of run records */
    json_t *scores;   /* an array of memory and agent records: of those with one id, the last */
    GPtrArray *notes; /* of text: what was skipped */
    GStringChunk *strings;
    GPtrArray *files; /* the bytes that each case's `line` points into */
};

/* Reads files of records, or folders that hold a results.jsonl; `paths` ends with NULL. The passes
 * of an interrupted case are merged into one. Free `cases` whether or not this succeeds. */
bool vb_cases_load(const char *const *paths, struct vb_cases *cases, struct vb_error *error);

/* The same for a caller that uses the scores: they are enough, and no note calls them left out. */
bool vb_cases_load_with_scores(const char *const *paths, struct vb_cases *cases,
                               struct vb_error *error);
void vb_cases_free(struct vb_cases *cases);

#define VB_AUTO_CASES __attribute__((cleanup(vb_cases_free))) struct vb_cases

/* The file that a path given to vb_cases_load stands for. Release with g_free. */
char *vb_results_path(const char *path);

static inline bool vb_text_is(const char *text, const char *wanted)
{
    return text && strcmp(text, wanted) == 0;
}

/* Whether the timings are those of right answers. */
static inline bool vb_result_is_measured(const struct vb_result *c)
{
    return (vb_text_is(c->status, "ok") || vb_text_is(c->status, "recall_not_reached")) &&
           c->qps.value > 0;
}

#endif
