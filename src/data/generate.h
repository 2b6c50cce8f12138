/* Generated vectors. Row i depends on the kind, the dimension, the seed and i alone: not on the row
 * count, the threads or the instruction set. docs/data.md describes the kinds. */
#ifndef VB_DATA_GENERATE_H
#define VB_DATA_GENERATE_H

#include "base/progress.h"
#include "vecbench/files.h"

enum vb_data_kind {
    VB_DATA_UNIFORM,
    VB_DATA_GAUSSIAN,
    VB_DATA_CLUSTERED,
    VB_DATA_EMBEDDING,
};

enum {
    VB_GENERATE_MAX_DIM = 65536
};

/* In enum order and ending with NULL, for option tables. */
extern const char *const vb_data_kind_names[];

struct vb_generate_spec {
    enum vb_data_kind kind;
    uint64_t dim, seed;
    uint64_t threads;                   /* 0: every CPU that the process may use */
    const struct vb_progress *progress; /* may be NULL */
};

/* Allocates dense float32 rows. Queries come from the base's distribution, and are not its rows. */
bool vb_generate(const struct vb_generate_spec *spec, enum vb_role role, uint64_t rows,
                 struct vb_matrix *matrix, struct vb_error *error);

/* The same rows, streamed to files. `queries` may be NULL. A file of bytes or integers gets the
 * values scaled and rounded. */
bool vb_generate_files(const struct vb_generate_spec *spec, const char *base, uint64_t base_rows,
                       const char *queries, uint64_t query_rows, struct vb_error *error);

#endif
