/* One streaming reader and one writer for every vector file format, in constant memory.
 * A name is a path, `file.hdf5:dataset` or the like, or leads to shards: see docs/formats.md. */
#ifndef VB_FORMATS_ROWS_H
#define VB_FORMATS_ROWS_H

#include "formats/format.h"
#include "formats/sink.h"
#include "formats/source.h"
#include "formats/values.h"

struct vb_reader {
    const char *name; /* borrowed */
    uint64_t rows;    /* to be read; VB_UNKNOWN in text or compressed vecs until it is counted */
    size_t dim;       /* 0 in an empty vecs file */
    enum vb_dtype dtype;
    uint64_t position; /* rows read or skipped so far */
    bool finite_only;  /* set it, and vb_reader_load refuses NaN and infinity */
    bool skips_unseen; /* set it, and vb_reader_skip seeks even past rows that have a check */

    /* For src/formats only. */
    struct vb_file_name file;
    struct vb_layout layout;
    struct vb_source source;
    struct vb_decoder *decoder; /* NULL where the values are plain bytes in the file */
    struct vb_matrix buffer, columns;
    uint64_t limit;
};

/* Reads no more than `max_rows` rows (0: all). A cropped file is accepted if it holds them. */
bool vb_reader_open(struct vb_reader *reader, const char *name, enum vb_content content,
                    uint64_t max_rows, struct vb_error *error);

/* Makes `rows` known, by one pass over the file if it must. Call it before reading. */
bool vb_reader_count(struct vb_reader *reader, struct vb_error *error);

/* Instead of counting, takes `rows` from gzip's trailer, if that gives a likely number. It is right
 * for one member under 4 GiB; when it is wrong, reading to the end fails. */
bool vb_reader_guess_count(struct vb_reader *reader);

/* A view of the next rows, 2 MiB at most and no more than `max_rows` (0: no limit), valid until the
 * next call and not dense. It has no rows at the end. The values are not checked. */
bool vb_reader_next(struct vb_reader *reader, uint64_t max_rows, struct vb_matrix *block,
                    struct vb_error *error);

/* Reads the next `*rows` rows, or all that are left, into dense memory. The values are not checked.
 */
bool vb_reader_fill(struct vb_reader *reader, void *values, uint64_t *rows, struct vb_error *error);

/* Passes over rows that are known to exist, seeking where nothing in them needs a check. */
bool vb_reader_skip(struct vb_reader *reader, uint64_t rows, struct vb_error *error);

/* All the rows of a reader that was just opened, dense. */
bool vb_reader_load(struct vb_reader *reader, struct vb_matrix *matrix, struct vb_error *error);

/* The same, but read-only and with no copy where the layout allows. */
bool vb_reader_map(struct vb_reader *reader, struct vb_matrix *matrix, struct vb_error *error);

/* Up to `max_rows` of the next rows as a matrix of their own, mapped where the layout allows. It
 * may hold fewer, and holds none only at the end. The values are not checked. */
bool vb_reader_take(struct vb_reader *reader, uint64_t max_rows, struct vb_matrix *matrix,
                    struct vb_error *error);

/* Does nothing to a zeroed reader. Call it even if opening failed. */
void vb_reader_close(struct vb_reader *reader);

#define VB_AUTO_READER __attribute__((cleanup(vb_reader_close))) struct vb_reader

struct vb_writer {
    struct vb_conversion conversion; /* set `cut` after opening; read the counts at the end */
    struct vb_layout layout;
    uint64_t position;
    bool dropped_truth; /* an HDF5 file lost the neighbours of the rows that these replace */

    /* For src/formats only. */
    struct vb_file_name file;
    struct vb_sink sink;
    struct vb_encoder *encoder; /* NULL where the rows go to the sink as they are */
    struct vb_matrix buffer;
    uint64_t buffered;
};

/* Of `shape`, only rows, dim and dtype count; the dtype only where the suffix names none.
 * A vecs file may be given VB_UNKNOWN rows. */
bool vb_writer_open(struct vb_writer *writer, const char *name, enum vb_content content,
                    const struct vb_matrix *shape, struct vb_error *error);

/* Converts and appends. Messages count the block's rows from `first_row`. */
bool vb_writer_put(struct vb_writer *writer, const struct vb_matrix *block, uint64_t first_row,
                   struct vb_error *error);

/* For callers that make finite rows in the layout's dtype, and want no copy of them: allocates
 * rows with the gaps that the file has, and appends a slice of them, which it may spoil. */
bool vb_writer_alloc_rows(const struct vb_writer *writer, uint64_t rows, struct vb_matrix *block,
                          struct vb_error *error);
bool vb_writer_put_own(struct vb_writer *writer, const struct vb_matrix *block,
                       struct vb_error *error);

/* Writes all that is buffered. After it, nothing but the rename in vb_writer_commit can fail. */
bool vb_writer_finish(struct vb_writer *writer, struct vb_error *error);

/* Finishes, and puts the file in place. */
bool vb_writer_commit(struct vb_writer *writer, struct vb_error *error);

/* Releases the writer. Unless it was committed, any old file stays as it was. */
void vb_writer_close(struct vb_writer *writer);

/* Goes on to a second array in the same file: HDF5's next dataset, or big-ann's distances. */
bool vb_writer_next_array(struct vb_writer *writer, const char *dataset,
                          const struct vb_matrix *shape, struct vb_error *error);

#define VB_AUTO_WRITER __attribute__((cleanup(vb_writer_close))) struct vb_writer

#endif
