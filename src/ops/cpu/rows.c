/* rms_norm, causal_softmax and rope: threads share the rows, and take them in batches, so that
 * short rows cost little beyond their arithmetic. Rows that are not dense pass through scratch
 * memory. */
#include "base/memory.h"
#include "base/scratch.h"
#include "ops/cpu/cpu.h"

enum {
    BATCH_BYTES = 16 << 10,
    ROW_COST = 128 /* however short, a row takes about as long as so many bytes do */
};

struct job {
    const struct vb_cpu_call *call;
    size_t width, size; /* of a row, and of an element */
    size_t run, batch;  /* a batch lies within one run of rows */
    bool stream;
};

/* One thread's memory. */
struct spare {
    char *x, *y, *tables[2];
    float *floats;
};

static bool take_spare(const struct job *job, struct spare *spare)
{
    size_t row = vb_round_up((job->width + VB_CPU_SLACK) * sizeof(double), 64);
    size_t batch = vb_round_up(job->batch * job->width * job->size, 64);
    struct vb_error unused;
    char *memory = vb_thread_scratch(3 * row + 2 * batch, 1, &unused);
    if (memory)
        *spare = (struct spare){memory + 3 * row,
                                memory + 3 * row + batch,
                                {memory + row, memory + 2 * row},
                                (float *)memory};
    return memory != NULL;
}

/* How many rows at a time lie evenly spaced in both x and y. For rope, those of one token. */
static size_t run_length(const struct vb_cpu_call *call)
{
    const struct vb_tensor *y = &call->tensors[0], *x = &call->tensors[1];
    int64_t run = vb_size_from_end(x, 2);
    for (int axis = 3; axis <= x->rank && call->op->id != VB_OP_ROPE &&
                       vb_stride_from_end(x, axis) == run * vb_stride_from_end(x, 2) &&
                       vb_stride_from_end(y, axis) == run * vb_stride_from_end(y, 2);
         axis++)
        run *= vb_size_from_end(x, axis);
    return (size_t)run;
}

static struct vb_plane plane_of(const struct job *job, const struct vb_tensor *tensor, size_t row)
{
    return (struct vb_plane){vb_cpu_slice(tensor, 1, row),
                             vb_stride_from_end(tensor, 2) * (ptrdiff_t)job->size,
                             vb_stride_from_end(tensor, 1) * (ptrdiff_t)job->size};
}

static int64_t position_of(const struct vb_tensor *positions, size_t token)
{
    const void *at = vb_cpu_slice(positions, 0, token % (size_t)vb_tensor_count(positions));
    return positions->type == VB_ELEMENT_I64   ? *(const int64_t *)at
           : positions->type == VB_ELEMENT_I32 ? *(const int32_t *)at
           : positions->type == VB_ELEMENT_I16 ? *(const int16_t *)at
                                               : *(const int8_t *)at;
}

static void compute_batch(const struct job *job, const struct vb_batch *rows, size_t first,
                          const void *w, const struct spare *spare)
{
    const struct vb_cpu_call *call = job->call;
    const struct vb_tensor *t = call->tensors;
    if (call->op->id == VB_OP_RMS_NORM) {
        call->kernels->rms_norm(rows, w, t[2].type, (float)call->attributes[0].value);
    } else if (call->op->id == VB_OP_CAUSAL_SOFTMAX) {
        size_t height = (size_t)vb_size_from_end(&t[1], 2);
        call->kernels->softmax(rows, height - 1 - first % height, height);
    } else {
        size_t position = (size_t)position_of(&t[2], first / job->run);
        call->kernels->rope(
            rows, vb_cpu_dense_row(call, &t[3], vb_cpu_slice(&t[3], 1, position), spare->tables[0]),
            vb_cpu_dense_row(call, &t[4], vb_cpu_slice(&t[4], 1, position), spare->tables[1]),
            call->attributes[0].value == 1);
    }
}

/* Returns 1 if there is no memory. */
static double compute_range(const void *context, size_t first, size_t end)
{
    const struct job *job = context;
    const struct vb_cpu_call *call = job->call;
    const struct vb_tensor *t = call->tensors;
    struct spare spare;
    if (!take_spare(job, &spare))
        return 1;
    const void *w = call->op->id == VB_OP_RMS_NORM
                        ? vb_cpu_dense_row(call, &t[2], t[2].data, spare.tables[0])
                        : NULL;
    ptrdiff_t size = (ptrdiff_t)job->size, row_bytes = (ptrdiff_t)job->width * size;
    for (size_t row = first, count = 0; row < end; row += count) {
        count = MIN(job->batch, MIN(end - row, job->run - row % job->run));
        struct vb_plane x = plane_of(job, &t[1], row), y = plane_of(job, &t[0], row);
        bool direct = y.column_step == size &&
                      (!job->stream || ((uintptr_t)y.at | (uintptr_t)y.row_step) % 64 == 0);
        struct vb_batch rows = {
            t[1].type, y, x, count, job->width, spare.floats, job->stream && direct};
        if (x.column_step != size) {
            rows.x = (struct vb_plane){spare.x, row_bytes, size};
            call->kernels->move(rows.x, x, count, job->width, job->size, false);
        }
        if (!direct)
            rows.y = (struct vb_plane){spare.y, row_bytes, size};
        compute_batch(job, &rows, row, w, &spare);
        if (!direct)
            call->kernels->move(y, rows.y, count, job->width, job->size, job->stream);
    }
    if (job->stream)
        call->kernels->end_stream();
    return 0;
}

bool vb_cpu_by_rows(const struct vb_cpu_call *call, struct vb_error *error)
{
    const struct vb_tensor *x = &call->tensors[1];
    size_t width = (size_t)vb_size_from_end(x, 1), size = vb_elements[x->type].size;
    double bytes = 2 * (double)vb_tensor_count(x) * (double)size;
    struct job job = {.call = call,
                      .width = width,
                      .size = size,
                      .run = run_length(call),
                      .batch = vb_divide_up(BATCH_BYTES, width * size),
                      .stream = vb_cpu_should_stream(bytes)};
    size_t rows = (size_t)vb_tensor_rows(x);
    double effort = call->op->id == VB_OP_CAUSAL_SOFTMAX ? 4 : 1.5;
    unsigned threads = vb_cpu_threads(call, (bytes + (double)rows * ROW_COST) * effort);
    return vb_cpu_share(threads, rows, compute_range, &job) == 0 ||
           VB_FAIL(error, "out of memory for rows of %zu elements", width);
}
