/* Checks of file names, to be made before any work is done. */
#ifndef VB_FORMATS_NAMES_H
#define VB_FORMATS_NAMES_H

#include "vecbench/files.h"

/* What a file is read or written as. In HDF5 it picks the dataset when the name gives none. */
enum vb_content {
    VB_CONTENT_BASE = VB_ROLE_BASE,
    VB_CONTENT_QUERIES = VB_ROLE_QUERIES,
    VB_CONTENT_ANY = VB_ROLE_ANY,
    VB_CONTENT_NEIGHBORS, /* truth or answers */
};

/* The path in `name`, without the colon and what it picks. Release it with g_free. */
char *vb_file_path(const char *name);

/* The files that a name leads to, in order: those that match a pattern, those of a dataset's
 * folder (for VB_CONTENT_ANY, all of them), or just one. Release them with g_strfreev. */
char **vb_file_paths(const char *name, enum vb_content content);

/* A pipe or a device: what is written to it cannot be taken back. */
bool vb_file_is_stream(const char *path);

/* A dataset's folder, or an HDF5 file that is named whole: a base, its queries and their truth. */
bool vb_file_is_set(const char *name);

/* Fails if both names lead to one file, whatever datasets they name. */
bool vb_file_check_distinct(const char *output, const char *input, struct vb_error *error);

/* Fails unless `output` names a format fit for `content`, can be written, and is none of `inputs`,
 * which ends with NULL or is NULL. */
bool vb_file_check_output(const char *output, enum vb_content content, const char *const *inputs,
                          struct vb_error *error);

#endif
