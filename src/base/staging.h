/* A hidden folder in which several outputs are made, so that they appear together or not at all. */
#ifndef VB_BASE_STAGING_H
#define VB_BASE_STAGING_H

#include "base/error.h"

struct vb_staging {
    char *target;
    GPtrArray *paths; /* the folder, then its files */
};

/* `target` must not exist, unless it is an empty folder. */
bool vb_staging_open(struct vb_staging *staging, const char *target, struct vb_error *error);

/* The path for a new file in the folder, which the staging owns. */
const char *vb_staging_add(struct vb_staging *staging, const char *name);

/* Renames the folder to the target; or if `file` is not NULL, that one of its files. */
bool vb_staging_commit(struct vb_staging *staging, const char *file, struct vb_error *error);

/* Deletes whatever was not committed. */
void vb_staging_close(struct vb_staging *staging);

#endif
