/* The files that one pass over a base writes: one for each prefix whose truth is wanted. */
#ifndef VB_EXACT_TRUTH_FILES_H
#define VB_EXACT_TRUTH_FILES_H

#include "exact/stream.h"

#define VB_ROWS_MARK "{rows}"

struct vb_truth_files {
    const char *base;
    bool holds_ranges;
    uint64_t first_id;

    GArray *prefixes; /* of struct vb_prefix, rising */
};

/* `rows` is NULL for the whole base, or counts such as "1M,10M", each of which takes the place of
 * the mark in `output`. */
bool vb_truth_files_name(struct vb_truth_files *files, const char *output, const char *rows,
                         struct vb_error *error);
void vb_truth_files_free(struct vb_truth_files *files);

/* Fails unless each can be written, and is none of `inputs`. */
bool vb_truth_files_check(const struct vb_truth_files *files, char **inputs,
                          struct vb_error *error);

/* Fails if the format cannot hold the ids of so many rows. */
bool vb_truth_files_check_rows(const struct vb_truth_files *files, uint64_t rows,
                               struct vb_error *error);

bool vb_truth_files_save(const struct vb_truth_files *files, size_t prefix, struct vb_found *found,
                         struct vb_error *error);

/* The checkpoint's path, or NULL if the output is a pipe or a device. Release with g_free. */
char *vb_truth_files_checkpoint(const struct vb_truth_files *files);

#endif
