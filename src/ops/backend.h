/* Back ends: where the kernels under test come from. vecbench's own kernels for a device are
 * a plug-in (see vecbench/operator.h) named after it, such as lib/vecbench/operators/nvidia.so. */
#ifndef VB_OPS_BACKEND_H
#define VB_OPS_BACKEND_H

#include "ops/operators.h"

/* In infiniDevice_t's order, so the CPU is 0. Ends with NULL. */
extern const char *const vb_device_names[];
extern const char *const vb_backend_names[];

struct vb_backend_options {
    int kind; /* a position in vb_backend_names; the first is "auto" */
    const char *library, *plugin;
    const char *device;         /* "nvidia" or "nvidia:1" */
    const char *device_plugins; /* the folder of our own */
    uint64_t threads;
};

/* One case's kernel. The call's pointers are the device's, and are set after `prepare`. */
struct vb_kernel {
    const struct vb_operator *op; /* NULL for a new operator */
    struct vb_operator_call call;
    void *workspace;
    size_t workspace_bytes;
    void *state;
};

struct vb_backend;

/* These run in a child process, which opens one back end once and never closes it. */
struct vb_backend_type {
    const char *name;
    bool is_ours, takes_new_operators;
    bool (*open)(struct vb_backend *backend, struct vb_error *error); /* optional */
    /* Optional. Sets workspace_bytes. VB_UNSUPPORTED, here or from `run`, declines the case. */
    bool (*prepare)(struct vb_kernel *kernel, struct vb_error *error);
    /* Returns when the device has finished. */
    bool (*run)(const struct vb_kernel *kernel, struct vb_error *error);
    void (*release)(struct vb_kernel *kernel); /* optional */
};

extern const struct vb_backend_type vb_backend_builtin, vb_backend_builtin_device,
    vb_backend_infiniop, vb_backend_plugin;

struct vb_backend {
    const struct vb_backend_type *type;
    char *path;        /* of the library, if there is one */
    char *description; /* "libinfiniop (/opt/lib/libinfiniop.so) on nvidia:0" */
    int device, device_id;
    unsigned threads;
    const struct vb_device_memory *memory; /* set by `open`, unless the host's memory serves */
};

/* Decides which back end the options ask for. Loads nothing. */
bool vb_backend_choose(struct vb_backend *backend, const struct vb_backend_options *options,
                       struct vb_error *error);
void vb_backend_free(struct vb_backend *backend);

#endif
