/* The user's libinfiniop.so, through its C ABI. Every function of it returns a status. */
#include <dlfcn.h>

#include "base/error.h"
#include "ops/backend.h"

enum {
    HOST_TO_DEVICE = 1,
    DEVICE_TO_HOST = 2
};

static const struct {
    const char *text;
    bool declines; /* the library does not take this case, as opposed to failing at it */
} statuses[] = {
    [1] = {"internal error", false},
    [2] = {"not implemented", true},
    [3] = {"bad parameter", false},
    [4] = {"null pointer", false},
    [5] = {"device type unsupported", true},
    [6] = {"device not found", false},
    [7] = {"device not initialised", false},
    [8] = {"architecture unsupported", true},
    [10] = {"bad dtype", true},
    [11] = {"bad shape", true},
    [12] = {"bad strides", true},
    [13] = {"workspace too small", false},
};

static struct {
    void *library, *handle;
    bool on_device;
    int (*init)(void);
    int (*count_devices)(int device, int *count);
    int (*set_device)(int device, int id);
    int (*allocate)(void **pointer, size_t size);
    int (*release)(void *pointer);
    int (*copy)(void *to, const void *from, size_t size, int kind);
    int (*synchronize)(void);
    int (*create_handle)(void **handle);
    int (*create_tensor)(void **tensor, size_t rank, const size_t *shape, const ptrdiff_t *strides,
                         int type);
    int (*destroy_tensor)(void *tensor);
} infini;

struct state {
    void *tensors[VB_OPERATOR_OPERANDS]; /* descriptors; NULL for an absent tensor */
    void *descriptor, *run;
    int operands;
    int (*destroy)(void *descriptor);
};

static bool succeeded(int status, const char *function, struct vb_error *error)
{
    if (status == 0)
        return true;
    bool known = (size_t)status < G_N_ELEMENTS(statuses) && statuses[status].text;
    vb_error_set(error, known && statuses[status].declines ? VB_ERROR_UNSUPPORTED : VB_ERROR_FAILED,
                 "%s returned %d (%s)", function, status,
                 known ? statuses[status].text : "unknown status");
    return false;
}

/* `function` points to a function pointer. */
static bool find(void *function, const char *prefix, const char *middle, const char *suffix,
                 struct vb_error *error)
{
    g_autofree char *name = g_strconcat(prefix, middle, suffix, NULL);
    void *address = dlsym(infini.library, name);
    memcpy(function, &address, sizeof address);
    return address || VB_UNSUPPORTED(error, "the library does not export %s", name);
}

static bool allocate(void **pointer, size_t size, struct vb_error *error)
{
    return succeeded(infini.allocate(pointer, size), "infinirtMalloc", error);
}

static void release_memory(void *pointer)
{
    infini.release(pointer);
}

static bool synchronize(struct vb_error *error)
{
    return !infini.on_device || succeeded(infini.synchronize(), "infinirtDeviceSynchronize", error);
}

static bool upload(void *to, const void *from, size_t size, struct vb_error *error)
{
    return succeeded(infini.copy(to, from, size, HOST_TO_DEVICE), "infinirtMemcpy", error) &&
           synchronize(error);
}

static bool download(void *to, const void *from, size_t size, struct vb_error *error)
{
    return succeeded(infini.copy(to, from, size, DEVICE_TO_HOST), "infinirtMemcpy", error);
}

static bool find_runtime(struct vb_error *error)
{
    const struct {
        void *function;
        const char *name;
    } symbols[] = {
        {&infini.init, "infinirtInit"},
        {&infini.count_devices, "infinirtGetDeviceCount"},
        {&infini.set_device, "infinirtSetDevice"},
        {&infini.allocate, "infinirtMalloc"},
        {&infini.release, "infinirtFree"},
        {&infini.copy, "infinirtMemcpy"},
        {&infini.synchronize, "infinirtDeviceSynchronize"},
        {&infini.create_handle, "infiniopCreateHandle"},
        {&infini.create_tensor, "infiniopCreateTensorDescriptor"},
        {&infini.destroy_tensor, "infiniopDestroyTensorDescriptor"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++)
        if (!find(symbols[i].function, symbols[i].name, "", "", error))
            return false;
    return true;
}

static bool select_device(const struct vb_backend *backend, struct vb_error *error)
{
    int count = 0;
    if (succeeded(infini.count_devices(backend->device, &count), "infinirtGetDeviceCount", error) &&
        (backend->device_id < count ||
         VB_FAIL(error, "the library finds %d of that kind", count)) &&
        succeeded(infini.set_device(backend->device, backend->device_id), "infinirtSetDevice",
                  error) &&
        succeeded(infini.create_handle(&infini.handle), "infiniopCreateHandle", error))
        return true;
    vb_error_prefix(error, "device %s:%d is not available", vb_device_names[backend->device],
                    backend->device_id);
    return false;
}

static bool open_library(struct vb_backend *backend, struct vb_error *error)
{
    static const struct vb_device_memory memory = {allocate, release_memory, upload, download};
    /* It needs the runtime beside it, and may not know where that is. */
    g_autofree char *folder = g_path_get_dirname(backend->path);
    g_autofree char *runtime = g_build_filename(folder, "libinfinirt.so", NULL);
    bool ok = !g_file_test(runtime, G_FILE_TEST_EXISTS) || dlopen(runtime, RTLD_NOW | RTLD_GLOBAL);
    infini.library = ok ? dlopen(backend->path, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!infini.library)
        return VB_FAIL(error, "cannot load libinfiniop: %s", dlerror());
    infini.on_device = backend->device != 0;
    backend->memory = infini.on_device ? &memory : NULL;
    if (find_runtime(error) && succeeded(infini.init(), "infinirtInit", error) &&
        select_device(backend, error))
        return true;
    vb_error_prefix(error, "%s", backend->path);
    return false;
}

static bool describe_tensor(const struct vb_tensor *tensor, void **descriptor,
                            struct vb_error *error)
{
    size_t shape[VB_MAX_RANK];
    ptrdiff_t strides[VB_MAX_RANK];
    for (int d = 0; d < VB_MAX_RANK; d++) {
        shape[d] = (size_t)tensor->shape[d];
        strides[d] = tensor->strides[d];
    }
    return !tensor->name ||
           succeeded(infini.create_tensor(descriptor, (size_t)tensor->rank, shape, strides,
                                          vb_elements[tensor->type].infini_code),
                     "infiniopCreateTensorDescriptor", error);
}

/* Calls `function` as one that takes exactly the types of the arguments given. */
#define CALL(function, types, ...) ((int(*) types)(function))(__VA_ARGS__)
typedef void *P;

static int call_create(void *create, const struct vb_kernel *kernel, struct state *state)
{
    P h = infini.handle, *d = &state->descriptor, *t = state->tensors;
    double value = kernel->call.attributes[0].value;
    switch (kernel->op->id) {
    case VB_OP_ADDCMUL:
        return CALL(create, (P, P *, P, P, P, P, float), h, d, t[0], t[1], t[2], t[3],
                    (float)value);
    case VB_OP_CDIST:
        return CALL(create, (P, P *, P, P, P, double), h, d, t[0], t[1], t[2], value);
    case VB_OP_RMS_NORM:
        return CALL(create, (P, P *, P, P, P, float), h, d, t[0], t[1], t[2], (float)value);
    case VB_OP_ROPE:
    case VB_OP_BCE:
        return CALL(create, (P, P *, P, P, P, P, P, int), h, d, t[0], t[1], t[2], t[3], t[4],
                    (int)value);
    case VB_OP_TOPKSOFTMAX:
        return CALL(create, (P, P *, P), h, d, t[2]);
    case VB_OP_TOPKROUTER:
        return CALL(create, (P, P *, P, P), h, d, t[2], t[3]);
    default:
        if (state->operands == 2)
            return CALL(create, (P, P *, P, P), h, d, t[0], t[1]);
        if (state->operands == 3)
            return CALL(create, (P, P *, P, P, P), h, d, t[0], t[1], t[2]);
        return CALL(create, (P, P *, P, P, P, P), h, d, t[0], t[1], t[2], t[3]);
    }
}

static int call_run(const struct vb_kernel *kernel, const struct state *state)
{
    const struct vb_tensor *t = kernel->call.tensors;
    const struct vb_attribute *a = kernel->call.attributes;
    P run = state->run, d = state->descriptor, w = kernel->workspace, stream = NULL;
    P p[] = {t[0].data, t[1].data, t[2].data, t[3].data, t[4].data};
    size_t n = kernel->workspace_bytes;
    switch (kernel->op->id) {
    case VB_OP_REARRANGE:
        return CALL(run, (P, P, P, P), d, p[0], p[1], stream);
    case VB_OP_GEMM:
        return CALL(run, (P, P, size_t, P, P, P, float, float, P), d, w, n, p[0], p[1], p[2],
                    (float)a[VB_GEMM_ALPHA].value, (float)a[VB_GEMM_BETA].value, stream);
    case VB_OP_RANDOM_SAMPLE:
        return CALL(run, (P, P, size_t, P, P, float, float, int, float, P), d, w, n, p[0], p[1],
                    (float)a[VB_SAMPLE_RANDOM].value, (float)a[VB_SAMPLE_TOPP].value,
                    (int)a[VB_SAMPLE_TOPK].value, (float)a[VB_SAMPLE_TEMPERATURE].value, stream);
    case VB_OP_TOPKSOFTMAX:
        return CALL(run, (P, P, size_t, P, P, P, size_t, int, P), d, w, n, p[0], p[1], p[2],
                    (size_t)a[VB_TOPK_COUNT].value, (int)a[VB_TOPKSOFTMAX_NORM].value, stream);
    case VB_OP_TOPKROUTER:
        return CALL(run, (P, P, size_t, P, P, P, P, float, size_t, P), d, w, n, p[0], p[1], p[2],
                    p[3], (float)a[VB_TOPKROUTER_FACTOR].value, (size_t)a[VB_TOPK_COUNT].value,
                    stream);
    default:
        if (state->operands == 2)
            return CALL(run, (P, P, size_t, P, P, P), d, w, n, p[0], p[1], stream);
        if (state->operands == 3)
            return CALL(run, (P, P, size_t, P, P, P, P), d, w, n, p[0], p[1], p[2], stream);
        if (state->operands == 4)
            return CALL(run, (P, P, size_t, P, P, P, P, P), d, w, n, p[0], p[1], p[2], p[3],
                        stream);
        return CALL(run, (P, P, size_t, P, P, P, P, P, P), d, w, n, p[0], p[1], p[2], p[3], p[4],
                    stream);
    }
}

static bool prepare(struct vb_kernel *kernel, struct vb_error *error)
{
    const char *symbol = kernel->op->symbol;
    struct state *state = kernel->state = g_new0(struct state, 1);
    void *create = NULL;
    int (*size_workspace)(void *descriptor, size_t *bytes) = NULL;
    if (!find(&create, "infiniopCreate", symbol, "Descriptor", error) ||
        !find(&state->run, "infiniop", symbol, "", error) ||
        !find(&state->destroy, "infiniopDestroy", symbol, "Descriptor", error) ||
        (kernel->op->id != VB_OP_REARRANGE &&
         !find(&size_workspace, "infiniopGet", symbol, "WorkspaceSize", error)))
        return false;
    for (int i = 0; kernel->op->operands[i].name; state->operands = ++i) {
        const struct vb_tensor *tensor = &kernel->call.tensors[i];
        /* The ABI has no way to say how these are laid out. */
        if (kernel->op->operands[1].answer && i < 2 && !vb_tensor_is_dense(tensor))
            return VB_UNSUPPORTED(error, "libinfiniop writes %s densely", tensor->name);
        if (!describe_tensor(tensor, &state->tensors[i], error))
            return false;
    }
    return succeeded(call_create(create, kernel, state), "creating the descriptor", error) &&
           (!size_workspace ||
            succeeded(size_workspace(state->descriptor, &kernel->workspace_bytes),
                      "sizing the workspace", error));
}

static bool run(const struct vb_kernel *kernel, struct vb_error *error)
{
    return succeeded(call_run(kernel, kernel->state), "the kernel", error) && synchronize(error);
}

static void release(struct vb_kernel *kernel)
{
    struct state *state = kernel->state;
    if (state->descriptor)
        state->destroy(state->descriptor);
    for (int i = 0; i < VB_OPERATOR_OPERANDS; i++)
        if (state->tensors[i])
            infini.destroy_tensor(state->tensors[i]);
    g_free(state);
}

const struct vb_backend_type vb_backend_infiniop = {.name = "libinfiniop",
                                                    .open = open_library,
                                                    .prepare = prepare,
                                                    .run = run,
                                                    .release = release};
