/* Where a case's vectors come from: the user's files, the catalogue, a generator, or one file
 * split in two. What has to be made or fetched is kept in the cache. */
#ifndef VB_EXPERIMENT_DATASET_H
#define VB_EXPERIMENT_DATASET_H

#include <glib.h>

#include "base/progress.h"
#include "vecbench/matrix.h"

struct vb_source_spec {
    const char *base, *query;
    const char *public_set; /* its name in the catalogue */
    uint64_t hold_out;
    int generate; /* an enum vb_data_kind, or -1 */
    uint64_t dim, query_rows, seed;

    uint64_t rows; /* to generate */
    const char *cache;
};

struct vb_data_source {
    struct vb_source_spec spec; /* its text is borrowed */
    uint64_t rows, query_rows;
    size_t dim;
    enum vb_dtype dtype;
    struct vb_public_source *public_set; /* NULL unless it is from the catalogue */

    /* Set by vb_data_source_identify. */
    char *identity;
    char *base, *query; /* the files to measure on, which may not be made yet */
};

/* Checks the files and finds their shape. */
struct vb_data_source *vb_data_source_new(const struct vb_source_spec *spec,
                                          struct vb_error *error);
void vb_data_source_free(struct vb_data_source *source);

bool vb_data_source_identify(struct vb_data_source *source, struct vb_error *error);

/* The bytes that vb_data_source_prepare would add to the cache. */
uint64_t vb_data_source_disk(const struct vb_data_source *source);
bool vb_data_source_prepare(const struct vb_data_source *source, const struct vb_progress *progress,
                            struct vb_error *error);

/* The metric that the catalogue or an HDF5 file gives, if there is one. */
bool vb_data_source_metric(const struct vb_data_source *source, enum vb_metric *metric);

/* A hash of the bytes of the file that `name` is, or is a dataset in. Release with g_free. */
char *vb_hash_named_file(const char *cache, const char *name, struct vb_error *error);

#endif
