/* A libinfiniop with all 22 operators and a pretend GPU, over the built-in kernels. It spells out
 * InfiniCore's ABI by itself, with operands by name, so that it checks the back end's calls.
 * With ROW_STRIDE_BUG set, the top-k operators ignore x's row stride, as InfiniCore's do. */
#include "stand_in.h"

enum {
    NVIDIA = 1,
    WORKSPACE_BYTES = 100,

    INTERNAL_ERROR = 1,
    BAD_PARAMETER = 3,
    DEVICE_UNSUPPORTED = 5,
    NOT_INITIALISED = 7,
    BAD_DTYPE = 10,
    SMALL_WORKSPACE = 13
};

typedef struct vb_tensor *Tensor;
typedef struct vb_operator_call *Descriptor;

static bool started, on_device;

/* A device's kernel runs only once it is waited for. */
static struct vb_operator_call queued;

VB_API int infinirtInit(void)
{
    started = true;
    return 0;
}

VB_API int infinirtGetDeviceCount(int device, int *count)
{
    *count = device == NVIDIA ? PRETEND_DEVICES : 1;
    return device > NVIDIA ? DEVICE_UNSUPPORTED : 0;
}

VB_API int infinirtSetDevice(int device, int id)
{
    on_device = device == NVIDIA;
    return id < PRETEND_DEVICES ? 0 : BAD_PARAMETER;
}

VB_API int infinirtMalloc(void **pointer, size_t size)
{
    *pointer = device_allocate(size);
    return 0;
}

VB_API int infinirtFree(void *pointer)
{
    free(across(pointer));
    return 0;
}

VB_API int infinirtMemcpy(void *to, const void *from, size_t size, int kind)
{
    memcpy(kind & 1 ? across(to) : to, kind & 2 ? across(from) : from, size);
    return 0;
}

VB_API int infinirtDeviceSynchronize(void)
{
    struct vb_error error = {0};
    bool ok = !queued.op || run_built_in(&queued, &error);
    queued.op = NULL;
    return ok ? 0 : error.kind == VB_ERROR_UNSUPPORTED ? BAD_DTYPE : INTERNAL_ERROR;
}

VB_API int infiniopCreateHandle(void **handle)
{
    *handle = &started;
    return started ? 0 : NOT_INITIALISED;
}

VB_API int infiniopCreateTensorDescriptor(Tensor *tensor, size_t rank, const size_t *shape,
                                          const ptrdiff_t *strides, int dtype)
{
    static const enum vb_element types[] = {
        [2] = VB_ELEMENT_BOOL, [3] = VB_ELEMENT_I8,   [4] = VB_ELEMENT_I16,
        [5] = VB_ELEMENT_I32,  [6] = VB_ELEMENT_I64,  [12] = VB_ELEMENT_F16,
        [13] = VB_ELEMENT_F32, [14] = VB_ELEMENT_F64, [19] = VB_ELEMENT_BF16};
    *tensor = g_new(struct vb_tensor, 1);
    **tensor = (struct vb_tensor){.type = types[dtype], .rank = (int)rank};
    memcpy((*tensor)->shape, shape, rank * sizeof *shape);
    memcpy((*tensor)->strides, strides, rank * sizeof *strides);
    return 0;
}

VB_API int infiniopDestroyTensorDescriptor(Tensor tensor)
{
    g_free(tensor);
    return 0;
}

/* The place in a call of the tensor that `names` lists at `position`. */
static int place_of(Descriptor d, const char *names, int position)
{
    struct vb_error error;
    g_auto(GStrv) words = g_strsplit(names, " ", -1);
    return vb_operand_place(vb_operator_find(d->op), words[position], &error);
}

static void set(Descriptor d, const char *name, double value)
{
    struct vb_error error;
    int place = vb_attribute_place(vb_operator_find(d->op), name, &error);
    d->attributes[place] = (struct vb_attribute){name, value};
}

static int create(void *handle, Descriptor *d, const char *op, const char *names, int count,
                  const Tensor *tensors, const char *attribute, double value)
{
    *d = g_new0(struct vb_operator_call, 1);
    (*d)->op = op;
    for (int i = 0; i < count; i++)
        if (tensors[i]) {
            int place = place_of(*d, names, i);
            (*d)->tensors[place] = *tensors[i];
            (*d)->tensors[place].name = vb_operator_find(op)->operands[place].name;
        }
    if (attribute)
        set(*d, attribute, value);
    return handle == &started ? 0 : BAD_PARAMETER;
}

static int launch(Descriptor d, const char *names, int count, void *const *pointers, void *stream)
{
    queued = *d;
    for (int i = 0; i < count; i++)
        queued.tensors[place_of(d, names, i)].data = on_device ? across(pointers[i]) : pointers[i];
    return stream ? BAD_PARAMETER : on_device ? 0 : infinirtDeviceSynchronize();
}

static int launch_in(void *workspace, size_t size, Descriptor d, const char *names, int count,
                     void *const *pointers, void *stream)
{
    if (size < WORKSPACE_BYTES)
        return SMALL_WORKSPACE;
    memset(on_device ? across(workspace) : workspace, 0, WORKSPACE_BYTES);
    return launch(d, names, count, pointers, stream);
}

static void shape_top_k(Descriptor d, size_t topk)
{
    set(d, "topk", (double)topk);
    int64_t rows = d->tensors[2].shape[0], k = (int64_t)topk;
    d->tensors[0] = (struct vb_tensor){"values", NULL, VB_ELEMENT_F32, 2, {rows, k}, {k, 1}};
    d->tensors[1] = (struct vb_tensor){"indices", NULL, VB_ELEMENT_I32, 2, {rows, k}, {k, 1}};
    if (getenv("ROW_STRIDE_BUG"))
        vb_tensor_set_dense_strides(&d->tensors[2]);
}

/* clang-format off */
#define TENSORS_1 Tensor a
#define TENSORS_2 TENSORS_1, Tensor b
#define TENSORS_3 TENSORS_2, Tensor c
#define TENSORS_4 TENSORS_3, Tensor d
#define TENSORS_5 TENSORS_4, Tensor e
#define POINTERS_2 void *a, void *b
#define POINTERS_3 POINTERS_2, void *c
#define POINTERS_4 POINTERS_3, void *d
#define POINTERS_5 POINTERS_4, void *e
#define LIST_1 a
#define LIST_2 a, b
#define LIST_3 a, b, c
#define LIST_4 a, b, c, d
#define LIST_5 a, b, c, d, e

#define DESTROY(X) \
    VB_API int infiniopDestroy##X##Descriptor(Descriptor op) { g_free(op); return 0; }
#define CREATE_WITH(X, name, n, names, attribute, value, ...) DESTROY(X) \
    VB_API int infiniopCreate##X##Descriptor(void *h, Descriptor *op, TENSORS_##n, ##__VA_ARGS__) \
    { return create(h, op, name, names, n, (Tensor[]){LIST_##n}, attribute, value); }
#define CREATE(X, name, n, names) CREATE_WITH(X, name, n, names, NULL, 0)
#define RUN_WITH(X, n, names, settings, ...) \
    VB_API int infiniopGet##X##WorkspaceSize(Descriptor op, size_t *size) \
    { *size = WORKSPACE_BYTES; return op ? 0 : BAD_PARAMETER; } \
    VB_API int infiniop##X(Descriptor op, void *workspace, size_t size, POINTERS_##n, \
                           ##__VA_ARGS__, void *stream) \
    { settings; return launch_in(workspace, size, op, names, n, (void *[]){LIST_##n}, stream); }
#define PLAIN(X, name, n, names) CREATE(X, name, n, names) RUN_WITH(X, n, names, )
#define WITH_ATTRIBUTE(X, name, n, names, type, attribute) \
    CREATE_WITH(X, name, n, names, #attribute, attribute, type attribute) RUN_WITH(X, n, names, )
#define SET(attribute) set(op, #attribute, attribute)

PLAIN(Add, "add", 3, "c a b")
PLAIN(Sub, "sub", 3, "c a b")
PLAIN(Mul, "mul", 3, "c a b")
PLAIN(SwiGLU, "swiglu", 3, "c a b")
PLAIN(Sigmoid, "sigmoid", 2, "y x")
PLAIN(Silu, "silu", 2, "output input")
PLAIN(Atanh, "atanh", 2, "y a")
PLAIN(Reciprocal, "reciprocal", 2, "y x")
PLAIN(Ones, "ones", 2, "y x")
PLAIN(Zeros, "zeros", 2, "y x")
PLAIN(CausalSoftmax, "causal_softmax", 2, "y x")
PLAIN(Clip, "clip", 4, "y x min_val max_val")
WITH_ATTRIBUTE(Addcmul, "addcmul", 4, "out input t1 t2", float, value)
WITH_ATTRIBUTE(Cdist, "cdist", 3, "out x1 x2", double, p)
WITH_ATTRIBUTE(RMSNorm, "rms_norm", 3, "y x w", float, epsilon)
WITH_ATTRIBUTE(RoPE, "rope", 5, "y x pos_ids sin_table cos_table", int, algo)
WITH_ATTRIBUTE(BCEWithLogits, "binary_cross_entropy_with_logits", 5,
               "out logits target weight pos_weight", int, reduction)

CREATE(Gemm, "gemm", 3, "c a b")
RUN_WITH(Gemm, 3, "c a b", (SET(alpha), SET(beta)), float alpha, float beta)

CREATE(RandomSample, "random_sample", 2, "result data")
RUN_WITH(RandomSample, 2, "result data", (SET(random_val), SET(topp), SET(topk), SET(temperature)),
         float random_val, float topp, int topk, float temperature)

CREATE(Topksoftmax, "topksoftmax", 1, "x")
RUN_WITH(Topksoftmax, 3, "values indices x", (shape_top_k(op, topk), SET(norm)),
         size_t topk, int norm)

CREATE(Topkrouter, "topkrouter", 2, "x correction_bias")
RUN_WITH(Topkrouter, 4, "values indices x correction_bias",
         (shape_top_k(op, topk), SET(routed_scaling_factor)),
         float routed_scaling_factor, size_t topk)

CREATE(Rearrange, "rearrange", 2, "dst src")
/* clang-format on */

VB_API int infiniopRearrange(Descriptor op, void *dst, void *src, void *stream)
{
    return launch(op, "dst src", 2, (void *[]){dst, src}, stream);
}
