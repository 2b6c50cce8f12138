#include "data/sample.h"

#include <inttypes.h>

#include "base/random.h"

uint64_t vb_sample_row(uint64_t rows, uint64_t picks, uint64_t pick, uint64_t seed)
{
    uint64_t first = (unsigned __int128)rows * pick / picks;
    uint64_t end = (unsigned __int128)rows * (pick + 1) / picks;
    struct vb_random random = vb_random_stream(seed, pick);
    return first + vb_random_below(&random, end - first);
}

bool vb_read_row(struct vb_reader *reader, uint64_t id, struct vb_matrix *row,
                 struct vb_error *error)
{
    if (id >= reader->position && !(vb_reader_skip(reader, id - reader->position, error) &&
                                    vb_reader_next(reader, 1, row, error)))
        return false;
    return row->rows || VB_FAIL(error, "%s: changed while it was being read", reader->name);
}

bool vb_sampler_start(struct vb_sampler *sampler, struct vb_reader *reader, uint64_t picks,
                      uint64_t seed, struct vb_error *error)
{
    *sampler = (struct vb_sampler){.reader = reader, .picks = picks, .seed = seed};
    if (!vb_reader_count(reader, error))
        return false;
    return picks <= reader->rows ||
           VB_FAIL(error, "%s: has %" PRIu64 " rows, fewer than the %" PRIu64 " asked for",
                   reader->name, reader->rows, picks);
}

bool vb_sampler_next(struct vb_sampler *sampler, struct vb_matrix *rows, uint64_t *first_row,
                     struct vb_error *error)
{
    struct vb_reader *reader = sampler->reader;
    if (sampler->picks >= reader->rows) {
        *first_row = reader->position;
        return vb_reader_next(reader, 0, rows, error);
    }
    *rows = (struct vb_matrix){0};
    if (sampler->done == sampler->picks) /* damage after the last pick must not go unseen */
        return vb_reader_skip(reader, reader->rows - reader->position, error);

    /* Where picks are far apart, reading whole blocks would mostly be waste. */
    const uint64_t far_apart = 64;
    uint64_t row = vb_sample_row(reader->rows, sampler->picks, sampler->done++, sampler->seed);
    if (row >= reader->position &&
        !(vb_reader_skip(reader, row - reader->position, error) &&
          vb_reader_next(reader, reader->rows / sampler->picks >= far_apart, &sampler->block,
                         error)))
        return false;
    *rows = vb_matrix_slice(&sampler->block, sampler->block.rows - (reader->position - row), 1);
    *first_row = row;
    return true;
}
