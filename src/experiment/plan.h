/* The cases that an experiment asks for, each with all that is known before it runs. */
#ifndef VB_EXPERIMENT_PLAN_H
#define VB_EXPERIMENT_PLAN_H

#include "experiment/dataset.h"
#include "experiment/experiment.h"
#include "measure/case.h"

/* An experiment's keys beyond vb_case_options. */
struct vb_case_extras {
    const char *name, *label;
    struct vb_source_spec source;
    uint64_t passes;
};

extern const struct vb_option vb_dataset_keys[], vb_engine_keys[], vb_schedule_keys[];

struct vb_needs {
    uint64_t memory;
    uint64_t index_disk; /* in the cache; 0 if the engine's index is not kept there */
};

struct vb_planned_case {
    struct vb_case spec;
    struct vb_case_extras extras;
    struct vb_data_source *source;
    const struct vb_engine *engine; /* NULL if it is not installed */
    const char *unsupported;        /* why it cannot run on this build or machine, or NULL */
    enum vb_filter_kind filter;
    uint64_t rows; /* that it searches */
    struct vb_needs needs;

    /* Equal for the cases that search the same rows, and for those that share an index. Both rise
     * in the order of first appearance. */
    unsigned block, group;
    const char *id; /* set by vb_plan_identify */
};

struct vb_plan {
    GArray *cases;       /* of struct vb_planned_case, sorted by block and then by group */
    GHashTable *sources; /* of struct vb_data_source */
    GHashTable *numbers; /* of the blocks, groups and cases seen so far, by their text */
    GStringChunk *text;
};

#define VB_AUTO_PLAN __attribute__((cleanup(vb_plan_free))) struct vb_plan

/* Checks every value, engine and file, and reads no more of the data than its shape. */
bool vb_plan_make(struct vb_plan *plan, const struct vb_experiment *experiment,
                  struct vb_error *error);
void vb_plan_free(struct vb_plan *plan);

static inline struct vb_planned_case *vb_plan_at(const struct vb_plan *plan, size_t position)
{
    return &g_array_index(plan->cases, struct vb_planned_case, position);
}

/* The steps of vb_plan_make. The middle two take a case whose keys are set. */
void vb_plan_init(struct vb_plan *plan);
bool vb_plan_find_data(struct vb_plan *plan, struct vb_planned_case *planned,
                       struct vb_error *error);
bool vb_plan_add(struct vb_plan *plan, struct vb_planned_case *planned, struct vb_error *error);
void vb_plan_sort(struct vb_plan *plan);

/* All that the experiment says of a case, by key. */
json_t *vb_planned_case_json(const struct vb_planned_case *planned);

/* Gives each case a hash of all that its result depends on, which means reading the data. */
bool vb_plan_identify(struct vb_plan *plan, struct vb_error *error);

/* Fails as unsupported unless the case fits in `memory` bytes, and on the cache's disk along with
 * whatever of its data is not there yet. */
bool vb_case_fits(const struct vb_planned_case *planned, uint64_t memory, bool index_is_cached,
                  struct vb_error *error);

/* The engine and its settings, and the load put on it, in a few words. Release with g_free. */
char *vb_case_describe_engine(const struct vb_planned_case *planned);
char *vb_case_describe_data(const struct vb_planned_case *planned);
char *vb_case_describe_load(const struct vb_planned_case *planned);

#endif
