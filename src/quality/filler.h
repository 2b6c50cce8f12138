/* Filler: real passages that every question must search besides its haystack. None is a copy of
 * another, or of one of the benchmark's, in its text or in its vector. */
#ifndef VB_QUALITY_FILLER_H
#define VB_QUALITY_FILLER_H

#include <stdio.h>

#include "base/guard.h"
#include "quality/benchmark.h"
#include "service/model.h"

struct vb_filler_spec {
    struct vb_text_list texts; /* files, read in turn */
    const char *vectors;       /* NULL, or a file of vectors: of those texts, if there are any */
    uint64_t count;
    bool keeps_texts;
};

struct vb_filler {
    char *vectors;       /* a file */
    GByteArray *skipped; /* a bitset over its rows */
    uint64_t scanned;
    json_t *facts; /* for the record */

    /* Texts wait on disk, so that ten million cost little memory. */
    struct vb_scratch scratch;
    FILE *texts;
    GArray *text_ends; /* of uint64_t */
};

/* Fails if the filler runs out. `passages` are the benchmark's rows. Free the filler either way. */
bool vb_filler_gather(struct vb_filler *filler, const struct vb_filler_spec *spec,
                      const struct vb_benchmark *benchmark, const struct vb_matrix *passages,
                      struct vb_model *embedder, const struct vb_progress *progress,
                      struct vb_error *error);
void vb_filler_free(struct vb_filler *filler);

/* NULL if texts were not kept. Release with g_free. */
char *vb_filler_text(const struct vb_filler *filler, uint64_t position);

#endif
