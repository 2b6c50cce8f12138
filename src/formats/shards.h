/* Several files that are read as one: those that match a pattern, or a folder's Parquet files. */
#ifndef VB_FORMATS_SHARDS_H
#define VB_FORMATS_SHARDS_H

#include "formats/rows.h"

/* The names of one or more files, each with what follows the colon in `name`. A name may also be
 * several, joined by line breaks. Release them with g_strfreev. */
char **vb_shards_find(const char *name, enum vb_content content, struct vb_error *error);

/* Whether a folder has Parquet files with a base's usual names. */
bool vb_shards_has_base(const char *folder);

/* Takes the place of a format's read_header. */
bool vb_shards_open(struct vb_reader *reader, char **names, struct vb_error *error);

#endif
