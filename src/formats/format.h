/* What a file format is: two functions that turn a header into a layout and back. The reader and
 * the writer do the rest, with a decoder where rows are not plain bytes. names.c has the suffixes.
 */
#ifndef VB_FORMATS_FORMAT_H
#define VB_FORMATS_FORMAT_H

#include <glib.h>

#include "formats/names.h"
#include "formats/sink.h"
#include "formats/source.h"
#include "vecbench/matrix.h"

enum {
    VB_MAX_DIM = 1 << 24,
    VB_MOST_PARTS = 4096, /* arrays or fields that are looked through for the vectors */
};

/* Where a file keeps its values. */
struct vb_layout {
    uint64_t rows; /* VB_UNKNOWN: as many as the file holds */
    uint64_t dim;
    size_t axes; /* of the array, in a format that has arrays */
    enum vb_dtype dtype;
    uint64_t offset; /* of the first row */
    size_t prefix;   /* bytes before each row's values: vecs repeats the dimension there */
    bool big_endian, column_major;
    bool embedded;      /* other data may follow the rows */
    bool has_distances; /* the rows are ids, and the file has their distances too */
    bool is_truth;      /* the rows are ids, as far as the file says */
};

static inline size_t vb_layout_stride(const struct vb_layout *layout)
{
    return layout->prefix + layout->dim * vb_dtype_size(layout->dtype);
}

struct vb_reader;
struct vb_writer;

/* The first member of a format's own state. */
struct vb_decoder {
    /* Reads up to `*rows` dense rows from reader->position on; fewer only at the end. */
    bool (*read)(struct vb_reader *reader, void *values, uint64_t *rows, struct vb_error *error);

    /* Needed if the layout's rows may be unknown. It may stop at reader->limit. */
    bool (*count)(struct vb_reader *reader, uint64_t *rows, struct vb_error *error);

    /* NULL, or vb_reader_take without a copy. It leaves reader->position alone. */
    bool (*take)(struct vb_reader *reader, uint64_t rows, struct vb_matrix *matrix,
                 struct vb_error *error);

    void (*close)(struct vb_decoder *decoder);
};

/* The same for a format whose library writes the rows. */
struct vb_encoder {
    bool (*write)(struct vb_writer *writer, const struct vb_matrix *dense, struct vb_error *error);
    bool (*finish)(struct vb_writer *writer, struct vb_error *error);
    void (*close)(struct vb_encoder *encoder);
};

struct vb_format {
    const char *name;

    /* Fills in reader->layout, which starts with the suffix's dtype. */
    bool (*read_header)(struct vb_reader *reader, struct vb_error *error);

    /* Writes what comes before the rows of writer->layout, and may adjust it. NULL in a format
     * that is only read. */
    bool (*write_header)(struct vb_writer *writer, struct vb_error *error);

    bool has_parts; /* a name may go on after a colon, to pick a part of the file */
};

extern const struct vb_format vb_format_vecs, vb_format_bin, vb_format_npy, vb_format_idx,
    vb_format_hdf5, vb_format_npz, vb_format_safetensors, vb_format_text, vb_format_jsonl,
    vb_format_parquet;

struct vb_suffix {
    const char *text;
    const struct vb_format *format;
    enum vb_dtype dtype;
    bool typed; /* the suffix decides the dtype */
};

struct vb_file_name {
    char *path;
    char *dataset; /* NULL unless the name gives one, or a format has picked it */
    const struct vb_suffix *suffix;
    enum vb_content content;
    bool gzip;
};

bool vb_file_name_parse(struct vb_file_name *file, const char *name, enum vb_content content,
                        bool for_writing, struct vb_error *error);
void vb_file_name_free(struct vb_file_name *file);

#define VB_AUTO_FILE_NAME __attribute__((cleanup(vb_file_name_free))) struct vb_file_name

/* Finds `wanted` among the arrays or fields that a file has; or if it is NULL, the one with a usual
 * name for the file's content, or else the only one. `what` is their kind, for messages. */
bool vb_pick_part(const struct vb_file_name *file, const char *wanted, const char *what,
                  const char *const *names, size_t count, size_t *picked, struct vb_error *error);

/* The same among arrays. A choice between several is kept in file->dataset. */
bool vb_pick_array(struct vb_file_name *file, const GPtrArray *names, size_t *picked,
                   struct vb_error *error);

/* Fills in reader->layout from the start of a .npy file, wherever that lies. */
bool vb_npy_read_header(struct vb_reader *reader, const uint8_t *head, size_t head_size,
                        struct vb_error *error);

/* The dtype of a kind ('f', 'i' or 'u', as in NumPy) and size, if there is one, and back. */
bool vb_dtype_from_kind(char kind, size_t size, enum vb_dtype *dtype);

static inline char vb_dtype_kind(enum vb_dtype dtype)
{
    return vb_dtype_name(dtype)[0];
}

/* Sets rows and dim from an array's extents: one axis is one row, and axes after the second are
 * flattened into the rows. */
void vb_layout_set_shape(struct vb_layout *layout, const uint64_t *extents, size_t axes);

/* Whether the layout's rows take exactly this many bytes. */
bool vb_layout_takes(const struct vb_layout *layout, uint64_t bytes);

/* The rows in a block that stays in the CPU's cache. */
uint64_t vb_layout_block_rows(const struct vb_layout *layout);

/* Allocates rows as the file has them: each row's prefix lies just before it. */
bool vb_layout_alloc_rows(const struct vb_layout *layout, uint64_t rows, struct vb_matrix *block,
                          struct vb_error *error);

void vb_swap_bytes(void *values, uint64_t count, enum vb_dtype dtype);

#endif
