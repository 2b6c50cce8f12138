#include "formats/shards.h"

struct shards {
    struct vb_decoder decoder;
    char **names;
    uint64_t *rows; /* of each; VB_UNKNOWN until it is counted or read */
    size_t count;

    size_t current;        /* `count` after the last */
    uint64_t first_row;    /* of the current one */
    struct vb_reader open; /* the current one, if it has a name */
};

static bool count_shard(const struct vb_reader *reader, struct shards *shards, size_t i,
                        struct vb_error *error)
{
    VB_AUTO_READER shard = {0};
    if (shards->rows[i] != VB_UNKNOWN)
        return true;
    if (!vb_reader_open(&shard, shards->names[i], reader->file.content, 0, error) ||
        !vb_reader_count(&shard, error))
        return false;
    shards->rows[i] = shard.rows;
    return true;
}

/* Opens the shard that has reader->position, at that row, unless that is past the last. */
static bool catch_up(const struct vb_reader *reader, struct shards *shards, struct vb_error *error)
{
    struct vb_reader *open = &shards->open;
    while (shards->current < shards->count) {
        uint64_t row = reader->position - shards->first_row;
        if (row > open->position && !count_shard(reader, shards, shards->current, error))
            return false;
        if (row < shards->rows[shards->current]) {
            if (!open->name && !vb_reader_open(open, shards->names[shards->current],
                                               reader->file.content, 0, error))
                return false;
            open->skips_unseen = reader->skips_unseen;
            return row == open->position || vb_reader_skip(open, row - open->position, error);
        }
        shards->first_row += shards->rows[shards->current++];
        vb_reader_close(open);
    }
    return true;
}

static bool read_rows(struct vb_reader *reader, void *values, uint64_t *rows,
                      struct vb_error *error)
{
    struct shards *shards = (struct shards *)reader->decoder;
    struct vb_reader ahead = *reader; /* the caller moves the real position */
    size_t stride = vb_layout_stride(&reader->layout);
    for (uint64_t done = 0, part = 0; done < *rows; done += part, ahead.position += part) {
        if (!catch_up(&ahead, shards, error))
            return false;
        if (shards->current == shards->count) {
            *rows = done;
            break;
        }
        part = *rows - done;
        if (!vb_reader_fill(&shards->open, (char *)values + done * stride, &part, error))
            return false;
        if (part < *rows - done)
            shards->rows[shards->current] = shards->open.position;
    }
    return true;
}

static bool take_rows(struct vb_reader *reader, uint64_t rows, struct vb_matrix *matrix,
                      struct vb_error *error)
{
    struct shards *shards = (struct shards *)reader->decoder;
    while (catch_up(reader, shards, error)) {
        if (shards->current == shards->count)
            return true;
        if (!vb_reader_take(&shards->open, rows, matrix, error))
            return false;
        if (matrix->rows)
            return true;
        vb_matrix_free(matrix);
        shards->rows[shards->current] = shards->open.position;
    }
    return false;
}

static bool count_rows(struct vb_reader *reader, uint64_t *rows, struct vb_error *error)
{
    struct shards *shards = (struct shards *)reader->decoder;
    *rows = 0;
    for (size_t i = 0; i < shards->count && *rows < reader->limit; *rows += shards->rows[i++])
        if (!count_shard(reader, shards, i, error))
            return false;
    return true;
}

static void close_shards(struct vb_decoder *decoder)
{
    struct shards *shards = (struct shards *)decoder;
    vb_reader_close(&shards->open);
    g_strfreev(shards->names);
    g_free(shards->rows);
    g_free(shards);
}

bool vb_shards_open(struct vb_reader *reader, char **names, struct vb_error *error)
{
    struct vb_layout *layout = &reader->layout;
    struct shards *shards = g_new0(struct shards, 1);
    shards->decoder = (struct vb_decoder){read_rows, count_rows, take_rows, close_shards};
    shards->names = g_strdupv(names);
    shards->count = g_strv_length(names);
    shards->rows = g_new(uint64_t, shards->count);
    reader->decoder = &shards->decoder;
    const char *first = NULL;
    for (size_t i = 0; i < shards->count; i++) {
        VB_AUTO_READER shard = {0};
        if (!vb_reader_open(&shard, names[i], reader->file.content, 0, error))
            return false;
        if (!shard.source.regular)
            return VB_FAIL(error, "%s: a shard is opened twice, so it cannot be a pipe", names[i]);
        shards->rows[i] = shard.rows;
        if (__builtin_add_overflow(layout->rows, shard.rows, &layout->rows))
            layout->rows = VB_UNKNOWN;
        if (shard.rows && !first)
            first = names[i], layout->dim = shard.dim, layout->dtype = shard.dtype;
        if (shard.rows && (shard.dim != layout->dim || shard.dtype != layout->dtype))
            return VB_FAIL(error, "%s: has rows of %zu %s values, but %s has %zu %s", names[i],
                           shard.dim, vb_dtype_name(shard.dtype), first, (size_t)layout->dim,
                           vb_dtype_name(layout->dtype));
    }
    return true;
}
