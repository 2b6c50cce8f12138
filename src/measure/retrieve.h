/* Retrieval for the quality scoreboards: puts haystacks of vectors in any engine at any layer, in a
 * child process, and asks each query once. */
#ifndef VB_MEASURE_RETRIEVE_H
#define VB_MEASURE_RETRIEVE_H

#include "base/progress.h"
#include "measure/case.h"

/* Some passages, and the queries that search them. Neither count is 0. */
struct vb_haystack {
    uint64_t first_member, members;
    uint64_t first_query, queries;
};

struct vb_corpus_spec {
    struct vb_matrix *passages;      /* dense float32; released as the corpus takes it over */
    const struct vb_matrix *queries; /* dense float32 */
    const uint32_t *members;         /* rows of `passages`, none twice in a haystack; NULL: all */
    size_t member_count;
    const struct vb_haystack *haystacks;
    size_t haystack_count;
};

/* The same in memory that children can map. */
struct vb_corpus {
    int fd;
    json_t *layout; /* NULL unless it is open */
    uint64_t queries;
};

bool vb_corpus_open(struct vb_corpus *corpus, const struct vb_corpus_spec *spec,
                    struct vb_error *error);
void vb_corpus_close(struct vb_corpus *corpus);

/* How a query is kept from the other haystacks when all share the filler. */
enum vb_isolation {
    VB_ISOLATE_AUTO,    /* by filter if the engine takes one for each search, or else rebuild */
    VB_ISOLATE_REBUILD, /* an index for each haystack, as always without filler */
    VB_ISOLATE_FILTER,  /* one index of everything */
    VB_ISOLATE_WRITES,  /* one index of the filler, which each haystack enters and leaves */
};

extern const char *const vb_isolation_names[];

/* Rows that every query searches besides its haystack. */
struct vb_filler_rows {
    const char *file;
    uint64_t count;         /* the first so many that are not skipped */
    const uint8_t *skipped; /* a bitset over the file's first `scanned` rows */
    uint64_t scanned;
    enum vb_isolation isolation;
};

struct vb_retrieved {
    /* {"status", "reason", "engine", "layer", "params", "search_params", "hardware", "exact",
     * "scanned", "isolation", "engine_info", "build", "memory"}, as records have them. */
    json_t *record;

    /* If the status is "ok". Each query has k hits, nearest first: a position among its haystack's
     * members, their count plus a position in the filler, or -1. */
    const int64_t *hits;
    uint64_t *latency_ns;

    void *mapping;
    size_t mapping_size;
};

/* Of `spec`, only the engine, its settings, layer, metric, k, threads for building, seed, timeout
 * and placement count. `filler` may be NULL. Whatever goes wrong becomes the status. */
bool vb_retrieve(const struct vb_corpus *corpus, const struct vb_case *spec,
                 const struct vb_filler_rows *filler, const struct vb_progress *progress,
                 struct vb_retrieved *retrieved);

/* The same without filler and in this process, for a built-in engine on a corpus so small that
 * handing it to a child would take as long as the searches. Leaves the passages as they are. */
bool vb_retrieve_here(const struct vb_corpus_spec *corpus, const struct vb_case *spec,
                      struct vb_retrieved *retrieved);
void vb_retrieved_free(struct vb_retrieved *retrieved);

#define VB_AUTO_RETRIEVED __attribute__((cleanup(vb_retrieved_free))) struct vb_retrieved

/* The isolation that a run will use. Unsupported if the engine cannot serve the one asked for. */
bool vb_isolation_choose(const struct vb_case *spec, enum vb_isolation *isolation,
                         struct vb_error *error);

/* The searching itself, for vb_retrieve in its child and for vb_retrieve_here. */
int vb_retrieve_child(const json_t *job, const struct vb_engine *engine);
void vb_retrieve_into(const struct vb_corpus_spec *corpus, const struct vb_case *spec,
                      struct vb_retrieved *retrieved);

#endif
