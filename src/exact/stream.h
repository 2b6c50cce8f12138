/* Truth for a base of any size: one pass over its file, a block at a time, within a memory limit.
 *
 * Ranks take the base in rounds. Each searches its part of a round's rows, and rank 0 merges what
 * they found and tells all of them the new ceilings. So after every round rank 0 holds the truth of
 * a prefix, as one process does after every block, and that is what a checkpoint keeps. */
#ifndef VB_EXACT_STREAM_H
#define VB_EXACT_STREAM_H

#include "base/progress.h"
#include "base/ranks.h"
#include "exact/block.h"

/* A prefix of the base whose truth is wanted. */
struct vb_prefix {
    uint64_t rows;      /* 0: all */
    const char *output; /* NULL, or the file that `finished` writes */
};

struct vb_stream {
    struct vb_base_file base;         /* its `rows` are not used */
    const struct vb_prefix *prefixes; /* rising */
    size_t prefix_count;
    bool insists; /* a base shorter than a prefix is an error, rather than taken whole */

    const struct vb_matrix *queries;
    struct vb_truth_spec spec; /* with k of 0, the rows strictly nearer than `radius` */
    double radius;
    const struct vb_filter_spec *filter; /* NULL, or in place of the spec's */
    vb_block_device *device;
    const struct vb_ranks *ranks;

    const char *checkpoint; /* NULL: none */
    double checkpoint_seconds;
    uint64_t first_id; /* that `finished` gives to row 0, so the earlier outputs depend on it */
    const struct vb_progress *progress;

    /* These are called on rank 0 with `context`. All but the last may be NULL. */
    void (*note)(void *context, const char *text);
    bool (*check_rows)(void *context, uint64_t rows, struct vb_error *error); /* at least so many */
    bool (*finished)(void *context, size_t prefix, struct vb_found *found, struct vb_error *error);
    void *context;
};

/* Every rank calls it, and all succeed or fail together. */
bool vb_stream_run(const struct vb_stream *stream, struct vb_error *error);

#endif
