/* A kernel plug-in that is right but for the bug in the variable PLANTED, as "NAME [ARGUMENT]".
 * It serves the pretend GPU too. */
#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "stand_in.h"

struct run {
    struct vb_operator_call call;
    const struct vb_operator *op;
    struct vb_tensor *output, *input, *named; /* the first of each kind, and the argument's */
    const char *argument;
    struct vb_error *error;
};

static bool compute(struct run *run)
{
    return run_built_in(&run->call, run->error);
}

static double get(const struct vb_tensor *tensor, int64_t index)
{
    double value = 0;
    vb_tensor_read(tensor, index, 1, &value);
    return value;
}

static bool put(const struct vb_tensor *tensor, int64_t index, double value)
{
    vb_tensor_write(tensor, index, 1, &value);
    return true;
}

static int64_t last(const struct vb_tensor *tensor)
{
    return vb_tensor_count(tensor) - 1;
}

static bool does_nothing(struct run *run)
{
    (void)run;
    return true;
}

static bool clears(struct run *run)
{
    for (int64_t i = 0; i <= last(run->output); i++)
        put(run->output, i, 0);
    return true;
}

static bool ignores_strides(struct run *run)
{
    vb_tensor_set_dense_strides(run->named);
    return compute(run);
}

static bool ignores_last_stride(struct run *run)
{
    run->named->strides[MAX(run->named->rank - 1, 0)] = 1;
    return compute(run);
}

static bool ignores_stride_signs(struct run *run)
{
    for (int d = 0; d < run->named->rank; d++)
        run->named->strides[d] = llabs(run->named->strides[d]);
    return compute(run);
}

static bool ignores_broadcasting(struct run *run)
{
    for (int d = 0; d < run->named->rank; d++)
        run->named->strides[d] += run->named->strides[d] == 0;
    return compute(run);
}

/* Leaves the elements after the last whole vector of 8 as they were. */
static bool drops_tail(struct run *run)
{
    int64_t count = vb_tensor_count(run->output), first = count / 8 * 8;
    double before[8];
    vb_tensor_read(run->output, first, count - first, before);
    bool ok = compute(run);
    vb_tensor_write(run->output, first, count - first, before);
    return ok;
}

/* Of a sum or a search along the last axis of the input. */
static bool drops_last_term(struct run *run)
{
    struct vb_tensor *x = run->input, *b = &run->call.tensors[2];
    bool is_product = run->op->id == VB_OP_GEMM || run->op->id == VB_OP_CDIST;
    if (vb_size_from_end(x, 1) > (run->op->id == VB_OP_TOPKSOFTMAX ? run->output->shape[1] : 1)) {
        x->shape[x->rank - 1]--;
        if (is_product)
            b->shape[b->rank - 1 - (run->op->id == VB_OP_GEMM)]--;
    }
    return compute(run);
}

static bool repeats_first_batch(struct run *run)
{
    run->input->strides[0] = 0;
    return compute(run);
}

/* The argument is "after", "before" or "gap", or else "far". */
static bool writes_outside(struct run *run)
{
    int64_t origin = 0, span = vb_tensor_span(run->output, &origin);
    int64_t width = vb_size_from_end(run->output, 1);
    int64_t offset = strcmp(run->argument, "after") == 0    ? span - origin
                     : strcmp(run->argument, "before") == 0 ? -origin - 1
                     : strcmp(run->argument, "gap") == 0    ? width
                                                            : span + 100000;
    if (strcmp(run->argument, "gap") == 0 &&
        (vb_size_from_end(run->output, 2) < 2 || vb_stride_from_end(run->output, 1) != 1 ||
         vb_stride_from_end(run->output, 2) != width + 3))
        return VB_UNSUPPORTED(run->error, "the rows are not padded");
    size_t size = vb_elements[run->output->type].size;
    memset((char *)run->output->data + offset * (int64_t)size, 0, size);
    return compute(run);
}

static bool changes_input(struct run *run)
{
    bool ok = compute(run);
    if (last(run->input) >= 0)
        *(char *)vb_tensor_at(run->input, last(run->input)) ^= 1;
    return ok;
}

/* As `out = result + 0 * out` does, which passes wherever the output starts as a number. */
static bool reads_output(struct run *run)
{
    double before = get(run->output, 0);
    return compute(run) && put(run->output, 0, get(run->output, 0) + 0 * before);
}

static bool sets_last(struct run *run)
{
    return compute(run) && put(run->output, last(run->output), strtod(run->argument, NULL));
}

static bool scales(struct run *run)
{
    bool ok = compute(run);
    for (int64_t i = 0; i <= last(run->output); i++)
        put(run->output, i, get(run->output, i) * strtod(run->argument, NULL));
    return ok;
}

static bool adds_one_to_index(struct run *run)
{
    const struct vb_tensor *indices = run->input - 1;
    return compute(run) && put(indices, last(indices), get(indices, last(indices)) + 1);
}

/* Rounds the output through the type that the argument names. */
static bool loses_precision(struct run *run)
{
    double memory = 0;
    struct vb_tensor narrow = {.data = &memory};
    narrow.type = strcmp(run->argument, "F16") == 0 ? VB_ELEMENT_F16 : VB_ELEMENT_F32;
    bool ok = compute(run);
    for (int64_t i = 0; i <= last(run->output); i++) {
        put(&narrow, 0, get(run->output, i));
        put(run->output, i, get(&narrow, 0));
    }
    return ok;
}

static bool takes_bf16_for_f16(struct run *run)
{
    for (int i = 0; i < VB_MAX_OPERANDS; i++)
        if (run->call.tensors[i].type == VB_ELEMENT_BF16)
            run->call.tensors[i].type = VB_ELEMENT_F16;
    return compute(run);
}

/* The argument is "NAME=VALUE". */
static bool fixes_attribute(struct run *run)
{
    g_auto(GStrv) parts = g_strsplit(run->argument, "=", 2);
    run->call.attributes[vb_attribute_place(run->op, parts[0], run->error)].value =
        strtod(parts[1], NULL);
    return compute(run);
}

/* Takes a weight for 1, and a bias or a position for 0. */
static bool ignores_tensor(struct run *run)
{
    double memory = 0;
    memset(run->named->strides, 0, sizeof run->named->strides);
    run->named->data = &memory;
    put(run->named, 0, run->op->id == VB_OP_RMS_NORM || run->op->id == VB_OP_BCE);
    return compute(run);
}

static bool counts_positions(struct run *run)
{
    int64_t counting[64];
    for (int i = 0; i < 64; i++)
        counting[i] = i;
    run->call.tensors[2] = (struct vb_tensor){
        "pos_ids", counting, VB_ELEMENT_I64, 1, {MIN(vb_size_from_end(run->input, 3), 64)}, {1}};
    return compute(run);
}

/* The named tensor and the next. */
static bool swaps(struct run *run)
{
    struct vb_tensor first = run->named[0];
    run->named[0] = run->named[1];
    run->named[1] = first;
    return compute(run);
}

/* Row i sees columns up to i, as if the matrix were square. */
static bool masks_from_left(struct run *run)
{
    int axis = run->input->rank - 1;
    clears(run);
    run->input->shape[axis] = run->output->shape[axis] = run->input->shape[axis - 1];
    return compute(run);
}

/* A softmax that does not subtract the largest value first. */
static bool overflows_exp(struct run *run)
{
    float sum = 0;
    for (int64_t i = 0; i < vb_size_from_end(run->input, 1); i++)
        sum += expf((float)get(run->input, i));
    return compute(run) && put(run->output, 0, isfinite(sum) ? get(run->output, 0) : NAN);
}

static bool works_once(struct run *run)
{
    static int calls;
    return calls++ || compute(run);
}

/* Only where the output has one element. */
static bool dies(struct run *run)
{
    if (last(run->output) > 0)
        return compute(run);
    puts("last words");
    if (strcmp(run->argument, "exit") == 0)
        exit(0);
    if (strcmp(run->argument, "hang") == 0)
        pause();
    if (strcmp(run->argument, "signal") == 0)
        raise(SIGTRAP);
    return VB_FAIL(run->error, "no <luck> & no answer");
}

/* Takes at least as many microseconds as the argument says. */
static bool sleeps(struct run *run)
{
    g_usleep(strtoul(run->argument, NULL, 10));
    return compute(run);
}

/* clang-format off */
#define BUG(function) {#function, function}
static const struct {
    const char *name;
    bool (*run)(struct run *run);
} bugs[] = {
    {"none", compute}, BUG(does_nothing), BUG(clears), BUG(ignores_strides),
    BUG(ignores_last_stride), BUG(ignores_stride_signs), BUG(ignores_broadcasting), BUG(drops_tail),
    BUG(drops_last_term), BUG(repeats_first_batch), BUG(writes_outside), BUG(changes_input),
    BUG(reads_output), BUG(sets_last), BUG(scales), BUG(adds_one_to_index), BUG(loses_precision),
    BUG(takes_bf16_for_f16), BUG(fixes_attribute), BUG(ignores_tensor), BUG(counts_positions),
    BUG(swaps), BUG(masks_from_left), BUG(overflows_exp), BUG(works_once), BUG(dies), BUG(sleeps),
};
/* clang-format on */

static bool on_device;

bool vb_operator_kernel_v1(const struct vb_operator_call *call, struct vb_error *error)
{
    g_auto(GStrv) words = g_strsplit(getenv("PLANTED") ? getenv("PLANTED") : "none", " ", 2);
    struct run run = {*call, vb_operator_find(call->op), .argument = words[1], .error = error};
    for (int i = 0; on_device && i < VB_MAX_OPERANDS; i++)
        run.call.tensors[i].data = across(call->tensors[i].data);
    run.output = &run.call.tensors[0];
    run.input = &run.call.tensors[vb_first_input(run.op)];
    /* A lone digit counts the tensors from the first output. */
    run.named = &run.call.tensors[words[1] && strlen(words[1]) == 1 ? *words[1] - '0' : 0];
    if (!run.named->name || last(run.output) < 0)
        return compute(&run);
    for (size_t i = 0; i < G_N_ELEMENTS(bugs); i++)
        if (strcmp(bugs[i].name, words[0]) == 0)
            return bugs[i].run(&run);
    return VB_UNSUPPORTED(error, "no such bug");
}

static bool allocate(void **pointer, size_t size, struct vb_error *error)
{
    *pointer = device_allocate(size);
    return *pointer || VB_FAIL(error, "out of memory");
}

static void release(void *pointer)
{
    free(across(pointer));
}

static bool upload(void *to, const void *from, size_t size, struct vb_error *error)
{
    (void)error;
    return memcpy(across(to), from, size);
}

static bool download(void *to, const void *from, size_t size, struct vb_error *error)
{
    (void)error;
    return memcpy(to, across(from), size);
}

bool vb_operator_device_v1(const char *kind, int id, struct vb_device_memory *memory,
                           struct vb_error *error)
{
    on_device = strcmp(kind, "cpu") != 0;
    if (on_device)
        *memory = (struct vb_device_memory){allocate, release, upload, download};
    return !on_device || (strcmp(kind, "nvidia") == 0 && id < PRETEND_DEVICES) ||
           VB_FAIL(error, "there are two pretend GPUs");
}
