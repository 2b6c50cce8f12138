/* Loading a cached file is the kernel clearing pages and copying into them, which one core does at
 * a fraction of the memory's speed. The threads are not OpenMP's, which do not survive a fork. */
#include "formats/reader_threads.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/matrix.h"
#include "base/threads.h"

enum {
    LEAST_SHARE_BYTES = 8 << 20
};

struct share {
    const struct vb_reader *reader;
    struct vb_matrix rows;
    uint64_t first_row;
    bool loaded;
};

size_t vb_reader_thread_count(uint64_t useful)
{
    return useful < 2 ? 1 : MIN(useful, MIN(vb_thread_count(0), VB_MOST_READER_THREADS));
}

void vb_reader_run_shares(void *(*work)(void *share), void *shares, size_t size, size_t count)
{
    pthread_t threads[VB_MOST_READER_THREADS];
    size_t started = 1;
    while (started < count &&
           pthread_create(&threads[started], NULL, work, (char *)shares + started * size) == 0)
        started++;
    work(shares);
    for (size_t i = started; i < count; i++)
        work((char *)shares + i * size);
    for (size_t i = 1; i < started; i++)
        pthread_join(threads[i], NULL);
}

/* `records` has room for the block as a vecs file has it. Other files are read in place. */
static bool load_block(const struct vb_reader *reader, uint64_t first_row,
                       const struct vb_matrix *block, char *records)
{
    const struct vb_layout *layout = &reader->layout;
    size_t stride = vb_layout_stride(layout), size = block->rows * stride;
    if (pread(reader->source.fd, layout->prefix ? records : block->data, size,
              (off_t)(layout->offset + first_row * stride)) != (ssize_t)size)
        return false;
    int32_t dim = (int32_t)block->dim;
    for (uint64_t row = 0; layout->prefix && row < block->rows; row++, records += stride) {
        if (memcmp(records, &dim, sizeof dim) != 0)
            return false;
        memcpy(vb_matrix_row(block, row), records + layout->prefix, block->stride);
    }
    return !reader->finite_only || vb_matrix_check_finite(block, first_row, &(struct vb_error){0});
}

static void *load_share(void *argument)
{
    struct share *share = argument;
    const struct vb_layout *layout = &share->reader->layout;
    uint64_t step = vb_layout_block_rows(layout);
    g_autofree char *records = g_malloc(step * vb_layout_stride(layout));
    for (uint64_t row = 0; row < share->rows.rows; row += step) {
        struct vb_matrix block =
            vb_matrix_slice(&share->rows, row, MIN(step, share->rows.rows - row));
        if (!load_block(share->reader, share->first_row + row, &block, records))
            return NULL;
    }
    share->loaded = true;
    return NULL;
}

bool vb_reader_load_in_threads(struct vb_reader *reader, const struct vb_matrix *matrix)
{
    const struct vb_layout *layout = &reader->layout;
    size_t count = vb_reader_thread_count(matrix->rows * matrix->stride / LEAST_SHARE_BYTES);
    /* A truth file's distances are read next, from where its ids end. */
    if (count < 2 || !vb_source_is_plain(&reader->source) || reader->decoder ||
        layout->column_major || layout->big_endian || layout->has_distances)
        return false;

    struct share shares[VB_MOST_READER_THREADS];
    for (uint64_t i = 0; i < count; i++) {
        uint64_t first = matrix->rows * i / count, end = matrix->rows * (i + 1) / count;
        shares[i] = (struct share){.reader = reader,
                                   .rows = vb_matrix_slice(matrix, first, end - first),
                                   .first_row = first};
    }
    vb_reader_run_shares(load_share, shares, sizeof *shares, count);
    bool loaded = true;
    for (uint64_t i = 0; i < count; i++)
        loaded = loaded && shares[i].loaded;
    reader->position = loaded ? matrix->rows : 0;
    return loaded;
}
