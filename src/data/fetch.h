/* Brings a set of the catalogue into a folder of its own, which appears whole or not at all. */
#ifndef VB_DATA_FETCH_H
#define VB_DATA_FETCH_H

#include "base/progress.h"
#include "data/catalogue.h"

struct vb_fetch_params {
    const char *mirror; /* NULL: VECBENCH_MIRROR, or else each file's own address */
    double stall_seconds;
    uint64_t retries;
};

extern const struct vb_option vb_fetch_options[];

/* The folder under `parent` for the set's first `rows` rows. Release with g_free. */
char *vb_fetch_folder(const struct vb_public_set *set, uint64_t rows, const char *parent);

/* Whether `folder` holds every file. A prefix has no truth. */
bool vb_is_fetched(const struct vb_public_set *set, uint64_t rows, const char *folder);

/* Fetches the set unless `folder` exists, and checks the vectors' shape either way. */
bool vb_fetch(const struct vb_public_set *set, uint64_t rows, const char *folder,
              const struct vb_fetch_params *params, const struct vb_progress *progress,
              struct vb_error *error);

#endif
