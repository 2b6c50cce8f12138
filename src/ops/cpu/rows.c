/* rms_norm, causal_softmax and rope: threads share the rows (for rope, the tokens), and a row that
 * is not dense passes through scratch memory. */
#include "base/memory.h"
#include "ops/cpu/cpu.h"

struct job {
    const struct vb_cpu_call *call;
    int axes;            /* of one unit of work: a row, or a token's heads */
    size_t count, width; /* its rows and their length */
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
    size_t unit =
        vb_round_up(job->count * job->width * vb_elements[job->call->tensors[1].type].size, 64);
    char *memory = vb_cpu_scratch(3 * row + 2 * unit);
    if (memory)
        *spare = (struct spare){memory + 3 * row,
                                memory + 3 * row + unit,
                                {memory + row, memory + 2 * row},
                                (float *)memory};
    return memory != NULL;
}

static struct vb_plane plane_of(const struct job *job, const struct vb_tensor *tensor, size_t unit)
{
    ptrdiff_t size = (ptrdiff_t)vb_elements[tensor->type].size;
    return (struct vb_plane){vb_cpu_slice(tensor, job->axes, unit),
                             vb_stride_from_end(tensor, 2) * size,
                             vb_stride_from_end(tensor, 1) * size};
}

static int64_t position_of(const struct vb_tensor *positions, size_t token)
{
    const void *at = vb_cpu_slice(positions, 0, token % (size_t)vb_tensor_count(positions));
    return positions->type == VB_ELEMENT_I64   ? *(const int64_t *)at
           : positions->type == VB_ELEMENT_I32 ? *(const int32_t *)at
           : positions->type == VB_ELEMENT_I16 ? *(const int16_t *)at
                                               : *(const int8_t *)at;
}

static void compute_unit(const struct vb_cpu_call *call, const struct vb_rows *rows, size_t unit,
                         const void *w, const struct spare *spare)
{
    const struct vb_tensor *t = call->tensors;
    if (call->op->id == VB_OP_RMS_NORM) {
        call->kernels->rms_norm(rows, w, t[2].type, (float)call->attributes[0].value);
    } else if (call->op->id == VB_OP_CAUSAL_SOFTMAX) {
        size_t height = (size_t)vb_size_from_end(&t[1], 2);
        call->kernels->softmax(rows, unit % height + 1 + rows->width - height);
    } else {
        size_t position = (size_t)position_of(&t[2], unit);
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
    ptrdiff_t size = (ptrdiff_t)vb_elements[t[1].type].size,
              row_bytes = (ptrdiff_t)job->width * size;
    struct vb_plane next = plane_of(job, &t[1], first);
    for (size_t unit = first; unit < end; unit++) {
        struct vb_plane x = next, y = plane_of(job, &t[0], unit);
        next = plane_of(job, &t[1], MIN(unit + 1, end - 1));
        bool direct = y.column_step == size &&
                      (!job->stream || ((uintptr_t)y.at | (uintptr_t)y.row_step) % 64 == 0);
        struct vb_rows rows = {
            t[1].type, y, x, job->count, job->width, next.at, spare.floats, job->stream && direct};
        if (x.column_step != size) {
            rows.x = (struct vb_plane){spare.x, row_bytes, size};
            rows.next = spare.x;
            call->kernels->move(rows.x, x, job->count, job->width, (size_t)size, false);
        }
        if (!direct)
            rows.y = (struct vb_plane){spare.y, row_bytes, size};
        compute_unit(call, &rows, unit, w, &spare);
        if (rows.y.at != y.at)
            call->kernels->move(y, rows.y, job->count, job->width, (size_t)size, job->stream);
    }
    if (job->stream)
        call->kernels->end_stream();
    return 0;
}

bool vb_cpu_by_rows(const struct vb_cpu_call *call, struct vb_error *error)
{
    const struct vb_tensor *x = &call->tensors[1];
    bool is_rope = call->op->id == VB_OP_ROPE;
    double bytes = 2 * (double)vb_tensor_count(x) * (double)vb_elements[x->type].size;
    struct job job = {call, 1 + is_rope, is_rope ? (size_t)vb_size_from_end(x, 2) : 1,
                      (size_t)vb_size_from_end(x, 1), vb_cpu_should_stream(bytes)};
    double effort = call->op->id == VB_OP_CAUSAL_SOFTMAX ? 4 : 1.5;
    return vb_cpu_share(call, (size_t)vb_tensor_rows(x) / job.count, bytes * effort, compute_range,
                        &job) == 0 ||
           VB_FAIL(error, "out of memory for rows of %zu elements", job.width);
}
