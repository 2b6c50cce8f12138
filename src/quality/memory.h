/* The memory-quality scoreboard: one benchmark, one embedder, reader and judge, and each engine at
 * each size. docs/memory.md describes it. */
#ifndef VB_QUALITY_MEMORY_H
#define VB_QUALITY_MEMORY_H

#include "quality/contender.h"
#include "quality/filler.h"

struct vb_memory_spec {
    const char *dataset, *folder, *cache;
    struct vb_contender_params contenders;
    struct vb_model_params models;
    uint64_t k, questions, context_characters, answer_tokens;
    int granularity;
    const char *sizes;
    struct vb_text_list filler_texts;
    const char *filler_vectors;
    double margin;
};

/* All but `dataset`, `contenders` and `models`. */
extern const struct vb_option vb_memory_options[];

struct vb_memory_listener {
    const struct vb_progress *progress;

    /* Gets each record as it is finished, and may add to it. */
    bool (*take)(void *context, json_t *record, struct vb_error *error);
    void *context;
};

/* Writes each trial's files into the folder. An engine that fails has a record that says so. */
bool vb_memory_run(const struct vb_memory_spec *spec, const struct vb_memory_listener *listener,
                   struct vb_error *error);

#endif
