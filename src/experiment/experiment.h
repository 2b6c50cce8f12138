/* An experiment file, with the changes that the command line makes to it. docs/experiments.md
 * describes its keys. */
#ifndef VB_EXPERIMENT_EXPERIMENT_H
#define VB_EXPERIMENT_EXPERIMENT_H

#include "base/yaml.h"

enum {
    VB_EXPERIMENT_MAX_CASES = 250000
};

struct vb_experiment {
    char *path, *name;
    char *text; /* as written; once changed, as it now stands */

    /* A map whose `datasets` and `engines` are lists of maps, with every range written out. */
    struct vb_yaml *root;
};

#define VB_AUTO_EXPERIMENT __attribute__((cleanup(vb_experiment_free))) struct vb_experiment

/* Checks the file's structure and keys. vb_plan_make checks the values. */
bool vb_experiment_load(struct vb_experiment *experiment, const char *path, struct vb_error *error);
void vb_experiment_free(struct vb_experiment *experiment);

struct vb_changes {
    struct vb_text_list with;     /* KEY=VALUE: a key, a variable or an engine's parameter */
    struct vb_text_list engines;  /* keep only these, by name or label */
    struct vb_text_list datasets; /* keep only these, by name */
};

bool vb_experiment_change(struct vb_experiment *experiment, const struct vb_changes *changes,
                          struct vb_error *error);

/* Writes out every "32..512 by 32" at or below `node` as a list. */
bool vb_experiment_expand_ranges(struct vb_yaml *node, struct vb_error *error);

#endif
