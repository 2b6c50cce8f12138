/* The operators that choose indices: topksoftmax, topkrouter and random_sample. */
#include <float.h>
#include <math.h>

#include "base/memory.h"
#include "base/scratch.h"
#include "ops/cpu/cpu.h"

/* One thread's memory. */
struct spare {
    struct vb_selection selection;
    void *row;
};

static bool take_spare(size_t width, struct spare *spare)
{
    size_t room = vb_round_up(width + VB_CPU_SLACK, 16);
    struct vb_error unused;
    float *memory = vb_thread_scratch(6 * room, sizeof *memory, &unused);
    if (memory)
        *spare = (struct spare){
            {memory, memory + room, (int32_t *)(memory + 2 * room), (int32_t *)(memory + 3 * room)},
            memory + 4 * room};
    return memory != NULL;
}

static float sum_of(const float *values, size_t count)
{
    float sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

/* These two leave the row's outputs in the selection, and return a factor for its values. */
static float choose_by_softmax(const struct vb_cpu_call *call, const void *x, size_t width,
                               size_t wanted, const struct vb_selection *selection)
{
    enum vb_element type = call->tensors[2].type;
    call->kernels->select_largest(x, type, width, wanted, selection);
    float top = selection->values[0];
    call->kernels->exponentials(selection->values, wanted, top, 1);
    return 1 / (call->attributes[VB_TOPKSOFTMAX_NORM].value
                    ? sum_of(selection->values, wanted)
                    : (float)call->kernels->sum_exponentials(x, type, width, top, 1));
}

static float choose_experts(const struct vb_cpu_call *call, const void *x, const float *bias,
                            size_t wanted, const struct vb_selection *selection)
{
    _Alignas(64) float gates[VB_ROUTER_EXPERTS], scores[VB_ROUTER_EXPERTS];
    call->kernels->score_experts(x, call->tensors[2].type, bias, gates, scores);
    call->kernels->select_largest(scores, VB_ELEMENT_F32, VB_ROUTER_EXPERTS, wanted, selection);
    for (size_t i = 0; i < wanted; i++)
        selection->values[i] = gates[selection->indices[i]];
    return (float)call->attributes[VB_TOPKROUTER_FACTOR].value /
           (sum_of(selection->values, wanted) + 1e-9F);
}

/* Returns 1 if there is no memory. */
static double choose_in_rows(const void *context, size_t first, size_t end)
{
    const struct vb_cpu_call *call = context;
    const struct vb_tensor *t = call->tensors;
    size_t width = (size_t)t[2].shape[1], wanted = (size_t)t[0].shape[1];
    struct spare spare;
    if (!take_spare(width, &spare))
        return 1;
    float dense_bias[VB_ROUTER_EXPERTS];
    const float *bias = call->op->id == VB_OP_TOPKROUTER
                            ? vb_cpu_dense_row(call, &t[3], t[3].data, dense_bias)
                            : NULL;
    for (size_t row = first; row < end; row++) {
        const void *x = vb_cpu_dense_row(call, &t[2], vb_cpu_slice(&t[2], 1, row), spare.row);
        float factor = bias ? choose_experts(call, x, bias, wanted, &spare.selection)
                            : choose_by_softmax(call, x, width, wanted, &spare.selection);
        float *values = (float *)vb_cpu_slice(&t[0], 1, row);
        int32_t *indices = (int32_t *)vb_cpu_slice(&t[1], 1, row);
        for (int64_t i = 0; i < (int64_t)wanted; i++) {
            values[i * t[0].strides[1]] = spare.selection.values[i] * factor;
            indices[i * t[1].strides[1]] = spare.selection.indices[i];
        }
    }
    return 0;
}

bool vb_cpu_top_k(const struct vb_cpu_call *call, struct vb_error *error)
{
    const struct vb_tensor *x = &call->tensors[2];
    double effort = (double)x->shape[0] * (double)(x->shape[1] + 256) * 32;
    return vb_cpu_share(vb_cpu_threads(call, effort), (size_t)x->shape[0], choose_in_rows, call) ==
               0 ||
           VB_FAIL(error, "out of memory for the rows of x");
}

struct logits {
    const struct vb_cpu_kernels *kernels;
    const char *data;
    enum vb_element type;
    size_t count;
    float top, scale;
};

static double sum_part(const void *context, size_t first, size_t end)
{
    const struct logits *x = context;
    return x->kernels->sum_exponentials(x->data + first * vb_elements[x->type].size, x->type,
                                        end - first, x->top, x->scale);
}

/* The sample's place among the largest `wanted`, whose values the selection holds. */
static size_t draw_place(const struct vb_cpu_call *call, struct logits x, size_t wanted,
                         const struct vb_selection *selection)
{
    double topp = call->attributes[VB_SAMPLE_TOPP].value, mass = 0;
    float *weights = selection->spare_values;
    x.top = selection->values[0];
    x.scale = (float)fmin(1 / call->attributes[VB_SAMPLE_TEMPERATURE].value, FLT_MAX);
    memcpy(weights, selection->values, wanted * sizeof *weights);
    x.kernels->exponentials(weights, wanted, x.top, x.scale);
    for (size_t i = 0; i < wanted; i++)
        mass += weights[i];
    if (topp < 1)
        mass = fmin(mass, topp * vb_cpu_share(vb_cpu_threads(call, (double)x.count * 8), x.count,
                                              sum_part, &x));
    double limit = call->attributes[VB_SAMPLE_RANDOM].value * mass, through = weights[0];
    size_t place = 0;
    while (through < limit && place + 1 < wanted)
        through += weights[++place];
    return place;
}

/* As distances from the largest, which float32 holds whatever the doubles' size. */
static void narrow_logits(const struct vb_tensor *data, float *floats)
{
    const double *x = data->data;
    double top = -INFINITY;
#pragma omp simd reduction(max : top)
    for (int64_t i = 0; i < data->shape[0]; i++)
        top = MAX(top, x[i * data->strides[0]]);
    for (int64_t i = 0; i < data->shape[0]; i++)
        floats[i] = (float)(x[i * data->strides[0]] - top);
}

/* Doubles that narrowed to the value at `place` were sorted by index; this goes by their values. */
static int64_t untie_doubles(const struct vb_tensor *data, const float *floats,
                             const struct vb_selection *selection, size_t place)
{
    const double *x = data->data;
    int64_t chosen = selection->indices[place], stride = data->strides[0];
    double last = INFINITY;
    size_t earlier = 0;
    while (earlier < place && selection->values[place - earlier - 1] == selection->values[place])
        earlier++;
    /* Each pass finds the next smaller double, and counts off its copies. */
    for (;;) {
        double best = -INFINITY;
        for (int64_t i = 0; i < data->shape[0]; i++)
            if (floats[i] == selection->values[place] && x[i * stride] < last)
                best = MAX(best, x[i * stride]);
        if (best == -INFINITY)
            return chosen;
        for (int64_t i = 0; i < data->shape[0]; i++)
            if (x[i * stride] == best && earlier-- == 0)
                return i;
        last = best;
    }
}

bool vb_cpu_sample(const struct vb_cpu_call *call, struct vb_error *error)
{
    const struct vb_tensor *result = &call->tensors[0], *data = &call->tensors[1];
    const struct vb_attribute *a = call->attributes;
    struct logits x = {call->kernels, NULL, data->type, (size_t)data->shape[0], 0, 0};
    struct spare spare;
    if (!take_spare(x.count, &spare))
        return VB_FAIL(error, "out of memory for %zu logits", x.count);
    if (data->type == VB_ELEMENT_F64) {
        narrow_logits(data, spare.row);
        x.data = spare.row;
        x.type = VB_ELEMENT_F32;
    } else {
        x.data = vb_cpu_dense_row(call, data, data->data, spare.row);
    }
    bool greedy = a[VB_SAMPLE_RANDOM].value == 0 || a[VB_SAMPLE_TOPP].value == 0 ||
                  a[VB_SAMPLE_TEMPERATURE].value == 0;
    size_t wanted = greedy ? 1 : MIN((size_t)a[VB_SAMPLE_TOPK].value, x.count);
    call->kernels->select_largest(x.data, x.type, x.count, wanted, &spare.selection);
    size_t place = wanted == 1 ? 0 : draw_place(call, x, wanted, &spare.selection);
    int64_t index = data->type == VB_ELEMENT_F64
                        ? untie_doubles(data, spare.row, &spare.selection, place)
                        : spare.selection.indices[place];
    memcpy(result->data, &index, vb_elements[result->type].size); /* its low bytes */
    return true;
}
