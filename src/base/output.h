/* Output files that appear whole or not at all: written beside the target, then renamed. */
#ifndef VB_BASE_OUTPUT_H
#define VB_BASE_OUTPUT_H

#include <stddef.h>
#include <stdint.h>

#include "vecbench/error.h"

struct vb_output {
    char *path;      /* as the user gave it */
    char *temporary; /* for libraries that open files by name; NULL for a pipe or a device */
    char *target;    /* `path` with links resolved */
    int fd;
};

bool vb_output_open(struct vb_output *output, const char *path, struct vb_error *error);
bool vb_output_write(struct vb_output *output, const void *bytes, size_t size,
                     struct vb_error *error);

/* Gives `temporary` a name in the target's folder, for a library that resolves links. Until then it
 * lies under /proc, so that a process which is killed leaves nothing behind. */
bool vb_output_name(struct vb_output *output, struct vb_error *error);

/* Fails if the disk lacks room for `size` more bytes, and otherwise makes writing them faster. */
bool vb_output_reserve(struct vb_output *output, uint64_t size, struct vb_error *error);

/* Puts the file in place and releases `output`, whether or not it succeeds. */
bool vb_output_commit(struct vb_output *output, struct vb_error *error);

/* Leaves any old file as it was. Does nothing to a zeroed or committed output. */
void vb_output_discard(struct vb_output *output);

#define VB_AUTO_OUTPUT __attribute__((cleanup(vb_output_discard))) struct vb_output

/* Open, write and commit in one call. */
bool vb_output_save(const char *path, const void *bytes, size_t size, struct vb_error *error);

/* Fails if the file could not be opened, so that a long job is not lost to a bad name. */
bool vb_output_check(const char *path, struct vb_error *error);

/* Makes a folder and its parents, unless they exist. */
bool vb_output_folder(const char *path, struct vb_error *error);

/* Fails if the two names lead to one file. */
bool vb_output_check_distinct(const char *output, const char *input, struct vb_error *error);

/* Adds a file or folder to those that the next function deletes (`old` is NULL), or takes it out
 * (`new` is NULL). The path is borrowed in between. */
void vb_output_replace_pending(char *old, char *new);

/* Deletes the temporary file of every open output. Safe in a signal handler. */
void vb_output_remove_pending(void);

#endif
