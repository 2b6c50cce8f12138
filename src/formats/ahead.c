#include "formats/ahead.h"

#include <pthread.h>

#include "base/matrix.h"
#include "base/memory.h"
#include "formats/reader_map.h"

struct fetch {
    struct vb_reader *reader;
    uint64_t end, block_rows;
    struct vb_matrix block; /* a spent one, and then the next */
    bool ok;
    struct vb_error error;
};

/* Blocks are of even size, because a small last one would be searched less efficiently. */
static void *fetch_block(void *argument)
{
    struct fetch *fetch = argument;
    uint64_t end = MIN(fetch->end, fetch->reader->rows), left = end - fetch->reader->position;
    vb_matrix_free(&fetch->block);
    fetch->block.rows = 0;
    fetch->ok =
        fetch->reader->position >= end ||
        vb_reader_take(fetch->reader, vb_divide_up(left, vb_divide_up(left, fetch->block_rows)),
                       &fetch->block, &fetch->error);
    return NULL;
}

static bool skip_to(struct vb_reader *reader, uint64_t row, struct vb_error *error)
{
    reader->skips_unseen = true;
    return row <= reader->position || vb_reader_skip(reader, row - reader->position, error);
}

bool vb_read_ahead(struct vb_reader *reader, uint64_t first, uint64_t end, uint64_t block_rows,
                   vb_block_visitor *visit, void *context, struct vb_error *error)
{
    if (!skip_to(reader, first, error))
        return false;
    struct fetch next = {reader, end, block_rows, .ok = true};
    VB_AUTO_MATRIX block = {0};
    bool ok = true;
    for (fetch_block(&next); ok && next.ok && next.block.rows; first += block.rows) {
        struct vb_matrix spent = block;
        block = next.block;
        next.block = spent;
        pthread_t thread;
        bool started = reader->position < MIN(end, reader->rows) &&
                       pthread_create(&thread, NULL, fetch_block, &next) == 0;
        ok = visit(context, &block, first, error);
        if (started)
            pthread_join(thread, NULL);
        else if (ok)
            fetch_block(&next);
    }
    vb_matrix_free(&next.block);
    if (ok && !next.ok)
        *error = next.error;
    return ok && next.ok;
}

bool vb_map_ahead(struct vb_reader *reader, uint64_t first, uint64_t end, uint64_t block_rows,
                  vb_block_visitor *visit, void *context, struct vb_error *error)
{
    struct fetch fetch = {reader, end, block_rows, .ok = true};
    bool ok = skip_to(reader, first, error);
    while (ok && fetch.ok && reader->position < MIN(end, reader->rows)) {
        first = reader->position;
        fetch_block(&fetch);
        vb_reader_expect(reader, MIN(block_rows, end - reader->position));
        ok = !fetch.ok || visit(context, &fetch.block, first, error);
    }
    vb_matrix_free(&fetch.block);
    if (!fetch.ok)
        *error = fetch.error;
    return ok && fetch.ok;
}
