/* What the rest of vecbench needs from Parquet, beyond vb_format_parquet. */
#ifndef VB_FORMATS_PARQUET_H
#define VB_FORMATS_PARQUET_H

#include "formats/parquet_library.h"
#include "formats/rows.h"

/* Loads the plug-in. A message says how to get it. */
const struct vb_parquet_library *vb_parquet_library(struct vb_error *error);

bool vb_parquet_read_header(struct vb_reader *reader, struct vb_error *error);

/* Goes on from there for a file with a column for each dimension. The reader then owns `file`. */
bool vb_parquet_open_wide(struct vb_reader *reader, const struct vb_parquet_library *library,
                          struct vb_parquet_file *file, struct vb_error *error);

/* Names the file in a message from the plug-in, and returns false. */
bool vb_parquet_blame(const struct vb_reader *reader, struct vb_error *error);

/* Gives the id of a Parquet writer's next row, before the row. Give every row one, or none. */
void vb_parquet_put_id(struct vb_writer *writer, int64_t id);

/* The `id` column of a base's files, read forwards. */
struct vb_parquet_ids {
    char **files; /* NULL if the base is not Parquet, or has no integer ids */
    size_t opened;
    char *column;
    struct vb_reader reader;
    struct vb_matrix block;
    uint64_t first_row; /* of the block */
};

bool vb_parquet_ids_open(struct vb_parquet_ids *ids, const char *base, struct vb_error *error);

/* Reads on until the block holds `row`. Past the last row, it is empty. */
bool vb_parquet_ids_reach(struct vb_parquet_ids *ids, uint64_t row, struct vb_error *error);
void vb_parquet_ids_close(struct vb_parquet_ids *ids);

#define VB_AUTO_PARQUET_IDS __attribute__((cleanup(vb_parquet_ids_close))) struct vb_parquet_ids

/* Parquet truth names values of the base's `id` column, and vecbench counts rows. These two turn
 * one into the other, in place, if `truth` is Parquet. The ids are those of `base`; or if that is
 * NULL or not Parquet, of the base in the truth's folder. Without any, they are the rows. */
bool vb_parquet_ids_to_rows(struct vb_neighbors *neighbors, const char *truth, const char *base,
                            struct vb_error *error);
bool vb_parquet_rows_to_ids(struct vb_neighbors *neighbors, const char *truth, const char *base,
                            struct vb_error *error);

#endif
