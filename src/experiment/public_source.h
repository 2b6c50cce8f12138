/* A set of the catalogue as an experiment's data. It is planned from the catalogue alone, and
 * fetched only when a case that can run needs it. */
#ifndef VB_EXPERIMENT_PUBLIC_SOURCE_H
#define VB_EXPERIMENT_PUBLIC_SOURCE_H

#include "data/fetch.h"

struct vb_public_source {
    struct vb_catalogue catalogue;
    const struct vb_public_set *set;
    uint64_t rows; /* to fetch */
    char *folder, *base, *query;
    bool is_tried;
    struct vb_error failure; /* so that an unreachable set is not tried again for every case */
};

/* The folder in the cache that holds fetched sets. Release with g_free. */
char *vb_public_sets_folder(const char *cache);

/* For a search of the first `rows` rows (0: all). */
struct vb_public_source *vb_public_source_new(const char *name, uint64_t rows, const char *cache,
                                              struct vb_error *error);
void vb_public_source_free(struct vb_public_source *source);

/* A hash of what the catalogue says of its files. Release with g_free. */
char *vb_public_source_identity(const struct vb_public_source *source);

bool vb_public_source_fetch(struct vb_public_source *source, const struct vb_progress *progress,
                            struct vb_error *error);

#endif
