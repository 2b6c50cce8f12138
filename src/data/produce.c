#include "data/produce.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/matrix.h"
#include "base/memory.h"
#include "base/threads.h"

/* One thread writes at a time, so more than this would only wait. */
static const unsigned most_threads = 16;

/* Writing one takes far longer than waking the next thread. */
static const size_t block_bytes = (size_t)2 << 20;

static const double awake_seconds = 0.001;

struct job {
    const struct vb_producer *producer;
    struct vb_writer *writer;
    struct vb_error *error;

    /* Blocks are written in order. Waiting threads sleep; OpenMP's `ordered` would spin. */
    GMutex lock;
    GCond turn_changed;
    atomic_uint_fast64_t next_row, written_rows;
    bool failed;
};

static bool put_in_turn(struct job *job, const struct vb_matrix *block, uint64_t first)
{
    struct vb_writer *writer = job->writer;
    /* The next in line stays awake for a moment, so that the file is never left waiting. */
    for (uint64_t start = vb_now_ns(); atomic_load(&job->written_rows) + block->rows == first &&
                                       vb_seconds_since(start) < awake_seconds;)
        g_thread_yield();
    g_mutex_lock(&job->lock);
    while (!job->failed && writer->position != first)
        g_cond_wait(&job->turn_changed, &job->lock);
    bool ok = !job->failed && (block->dtype == writer->layout.dtype
                                   ? vb_writer_put_own(writer, block, job->error)
                                   : vb_writer_put(writer, block, first, job->error));
    job->failed = !ok;
    vb_progress_update(job->producer->progress, writer->file.path,
                       (double)writer->position / (double)writer->layout.rows);
    g_cond_broadcast(&job->turn_changed);
    g_mutex_unlock(&job->lock);
    atomic_fetch_add(&job->written_rows, block->rows);
    return ok;
}

static void work(struct job *job, struct vb_matrix block)
{
    uint64_t rows = job->writer->layout.rows, step = block.rows;
    for (uint64_t first; (first = atomic_fetch_add(&job->next_row, step)) < rows;) {
        block.rows = MIN(step, rows - first);
        for (uint64_t row = 0; row < block.rows; row++)
            job->producer->make_row(job->producer->context, first + row,
                                    vb_matrix_row(&block, row));
        if (!put_in_turn(job, &block, first))
            return;
    }
}

bool vb_produce(const struct vb_producer *producer, struct vb_writer *writer,
                struct vb_error *error)
{
    uint64_t step = vb_divide_up(block_bytes, writer->buffer.stride);
    unsigned threads = MIN(vb_thread_count(producer->threads), most_threads);
    VB_AUTO_MATRIX blocks = {0};
    if (!(producer->dtype == writer->layout.dtype
              ? vb_writer_alloc_rows(writer, threads * step, &blocks, error)
              : vb_matrix_alloc(&blocks, threads * step, writer->layout.dim, producer->dtype,
                                error)))
        return false;
    struct job job = {.producer = producer, .writer = writer, .error = error};
    g_mutex_init(&job.lock);
    g_cond_init(&job.turn_changed);
#pragma omp parallel num_threads(threads)
    work(&job, vb_matrix_slice(&blocks, omp_get_thread_num() * step, step));
    g_cond_clear(&job.turn_changed);
    g_mutex_clear(&job.lock);
    return !job.failed;
}
