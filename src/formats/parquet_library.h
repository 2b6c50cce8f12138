/* What the Parquet plug-in gives: a file's leaf columns, as the format stores them. Both sides are
 * built from one tree, and the entry point's name carries the version. Messages give the cause. */
#ifndef VB_FORMATS_PARQUET_LIBRARY_H
#define VB_FORMATS_PARQUET_LIBRARY_H

#include "vecbench/matrix.h"

enum vb_parquet_kind {
    VB_PARQUET_OTHER,
    VB_PARQUET_NUMBER,
    VB_PARQUET_TEXT
};

struct vb_parquet_leaf {
    const char *path; /* dotted, without the levels that only make a list: "meta.tags" */
    enum vb_parquet_kind kind;
    enum vb_dtype dtype; /* of a number */
    int16_t repeats;     /* lists around it */
    int16_t defined;     /* the definition level of a value that is there */
};

struct vb_parquet_text {
    uint32_t length;
    const char *bytes; /* valid until the next read */
};

/* Room for `count` of each; a read lowers it. A repetition level of 0 starts a row. */
struct vb_parquet_batch {
    size_t count;
    int16_t *definitions, *repetitions;
    void *values; /* only those that are there: numbers in the leaf's dtype, or vb_parquet_text */
};

struct vb_parquet_file {
    uint64_t rows;
    size_t leaf_count;
    const struct vb_parquet_leaf *leaves;
};

struct vb_parquet_output;

struct vb_parquet_library {
    struct vb_parquet_file *(*open)(const char *path, struct vb_error *error);

    /* The first row of the row group that has `row`. */
    uint64_t (*group_start)(const struct vb_parquet_file *file, uint64_t row);

    /* Goes to the start of the row group that has `*row`, and sets `*row` to its first. */
    bool (*seek)(struct vb_parquet_file *file, size_t leaf, uint64_t *row, struct vb_error *error);

    /* Goes back to where a leaf was left. Each keeps its place, and a page or two of memory. */
    void (*resume)(struct vb_parquet_file *file, size_t leaf);

    /* Reads on through the row groups. The count is 0 only at the end. */
    bool (*read)(struct vb_parquet_file *file, struct vb_parquet_batch *batch,
                 struct vb_error *error);
    void (*close)(struct vb_parquet_file *file);

    /* A table of `id` and a list column of any dtype but float16. NULL `ids` count from 0. */
    struct vb_parquet_output *(*create)(const char *path, const char *column, enum vb_dtype dtype,
                                        struct vb_error *error);
    bool (*append)(struct vb_parquet_output *output, const struct vb_matrix *dense,
                   const int64_t *ids, struct vb_error *error);
    bool (*finish)(struct vb_parquet_output *output, struct vb_error *error);
    void (*release)(struct vb_parquet_output *output);
};

VB_API const struct vb_parquet_library *vb_parquet_library_v1(void);

#endif
