#include "data/produce.h"

#include "base/matrix.h"
#include "base/memory.h"
#include "base/threads.h"

enum {
    WRITE_BYTES = 2 << 20,
    MOST_WRITES_A_ROUND = 8,
    TASK_BYTES = 32 << 10, /* a full round has 512 */
};

struct job {
    const struct vb_producer *producer;
    struct vb_writer *writer;
    struct vb_matrix rounds; /* room for two, as the file has its rows */
    uint64_t write_rows, round_rows, task_rows;
    struct vb_matrix unconverted; /* a task's rows for each thread, if the file has another type */
    struct vb_error *error;
    uint64_t failed_round;
};

static void fail(struct job *job, uint64_t round, const struct vb_error *error)
{
#pragma omp critical
    if (round < job->failed_round) {
        *job->error = *error;
        __atomic_store_n(&job->failed_round, round, __ATOMIC_RELAXED);
    }
}

/* None after the last round. */
static struct vb_matrix rows_of(const struct job *job, uint64_t round)
{
    uint64_t rows = job->writer->layout.rows, first = MIN(round * job->round_rows, rows);
    return vb_matrix_slice(&job->rounds, round % 2 * job->round_rows,
                           MIN(job->round_rows, rows - first));
}

static bool make_rows(const struct job *job, struct vb_matrix rows, uint64_t first,
                      struct vb_error *error)
{
    struct vb_matrix made =
        job->unconverted.rows
            ? vb_matrix_slice(&job->unconverted, omp_get_thread_num() * job->task_rows, rows.rows)
            : rows;
    for (uint64_t row = 0; row < rows.rows; row++)
        job->producer->make_row(job->producer->context, first + row, vb_matrix_row(&made, row));
    return made.data == rows.data ||
           vb_convert_rows(&made, first, &rows, &(struct vb_conversion){0}, error);
}

static bool write_rows(const struct job *job, struct vb_matrix rows, struct vb_error *error)
{
    struct vb_writer *writer = job->writer;
    for (uint64_t done = 0; done < rows.rows; done += job->write_rows) {
        struct vb_matrix part =
            vb_matrix_slice(&rows, done, MIN(job->write_rows, rows.rows - done));
        if (!vb_writer_put_own(writer, &part, error))
            return false;
    }
    vb_progress_update(job->producer->progress, writer->file.path,
                       (double)writer->position / (double)writer->layout.rows);
    return true;
}

/* One thread writes the last round while the others make this one, and then it joins them. */
static void work(struct job *job)
{
    uint64_t rounds = vb_divide_up(job->writer->layout.rows, job->round_rows);
    struct vb_error error;
    for (uint64_t round = 0;
         round <= rounds && round <= __atomic_load_n(&job->failed_round, __ATOMIC_RELAXED);
         round++) {
        struct vb_matrix rows = rows_of(job, round);
        if (round && omp_get_thread_num() == 0 && !write_rows(job, rows_of(job, round - 1), &error))
            fail(job, round, &error);
#pragma omp for schedule(dynamic)
        for (uint64_t first = 0; first < rows.rows; first += job->task_rows)
            if (!make_rows(job,
                           vb_matrix_slice(&rows, first, MIN(job->task_rows, rows.rows - first)),
                           round * job->round_rows + first, &error))
                fail(job, round, &error);
    }
}

bool vb_produce(const struct vb_producer *producer, struct vb_writer *writer,
                struct vb_error *error)
{
    unsigned threads = vb_thread_count(producer->threads);
    size_t dim = writer->layout.dim;
    struct job job = {.producer = producer,
                      .writer = writer,
                      .write_rows = vb_divide_up(WRITE_BYTES, writer->buffer.stride),
                      .task_rows = vb_divide_up(TASK_BYTES, dim * vb_dtype_size(producer->dtype)),
                      .error = error,
                      .failed_round = UINT64_MAX};
    job.round_rows = job.write_rows * CLAMP(threads / 2, 1, MOST_WRITES_A_ROUND);
    bool ok =
        vb_writer_alloc_rows(writer, 2 * job.round_rows, &job.rounds, error) &&
        (producer->dtype == writer->layout.dtype ||
         vb_matrix_alloc(&job.unconverted, threads * job.task_rows, dim, producer->dtype, error));
    if (ok) {
#pragma omp parallel num_threads(threads)
        work(&job);
    }
    vb_matrix_free(&job.rounds);
    vb_matrix_free(&job.unconverted);
    return ok && job.failed_round == UINT64_MAX;
}
