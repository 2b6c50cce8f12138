/* Operator tests: the one-function kernel plug-in, and writing cases from your own data.
 * A plug-in needs this header and no library. See docs/operators.md. */
#ifndef VECBENCH_OPERATOR_H
#define VECBENCH_OPERATOR_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "vecbench/error.h"

enum {
    VB_MAX_RANK = 8,
    VB_MAX_OPERANDS = 16,
    VB_MAX_ATTRIBUTES = 16
};

enum vb_element {
    VB_ELEMENT_UNSET,
    VB_ELEMENT_F32,
    VB_ELEMENT_F16,
    VB_ELEMENT_BF16,
    VB_ELEMENT_F64,
    VB_ELEMENT_I8,
    VB_ELEMENT_I16,
    VB_ELEMENT_I32,
    VB_ELEMENT_I64,
    VB_ELEMENT_BOOL, /* one byte */
    VB_ELEMENTS
};

struct vb_tensor {
    const char *name; /* NULL marks an unused place, such as an optional tensor left out */
    void *data;       /* element (0, ..., 0) */
    enum vb_element type;
    int rank;
    int64_t shape[VB_MAX_RANK];   /* outermost first */
    int64_t strides[VB_MAX_RANK]; /* in elements; may be negative, or zero to broadcast */
};

struct vb_attribute {
    const char *name; /* NULL marks an unused place */
    double value;
};

struct vb_operator_call {
    const char *op;
    struct vb_tensor tensors[VB_MAX_OPERANDS];
    struct vb_attribute attributes[VB_MAX_ATTRIBUTES];
    unsigned threads; /* how many the kernel may use */
};

/* The function that a plug-in defines. It computes the outputs and returns true, or returns
 * VB_UNSUPPORTED(error, ...) for a case that it does not take, or VB_FAIL(error, ...). */
VB_API bool vb_operator_kernel_v1(const struct vb_operator_call *call, struct vb_error *error);

/* The memory of a device that cannot use the host's. A copy has ended when its call returns. */
struct vb_device_memory {
    bool (*allocate)(void **pointer, size_t size, struct vb_error *error);
    void (*release)(void *pointer);
    bool (*upload)(void *to, const void *from, size_t size, struct vb_error *error);
    bool (*download)(void *to, const void *from, size_t size, struct vb_error *error);
};

/* Only a plug-in for a device defines this. It is called first, with the device that the user
 * chose ("nvidia" and 0, or "cpu"), and fails if that is absent. Once it has filled in `memory`,
 * tensors lie on the device, and the kernel must not return before the device has finished. */
VB_API bool vb_operator_device_v1(const char *kind, int id, struct vb_device_memory *memory,
                                  struct vb_error *error);

/* NULL if the case has no such tensor. */
static inline const struct vb_tensor *vb_call_tensor(const struct vb_operator_call *call,
                                                     const char *name)
{
    for (int i = 0; i < VB_MAX_OPERANDS; i++)
        if (call->tensors[i].name && strcmp(call->tensors[i].name, name) == 0)
            return &call->tensors[i];
    return NULL;
}

static inline double vb_call_attribute(const struct vb_operator_call *call, const char *name,
                                       double if_absent)
{
    for (int i = 0; i < VB_MAX_ATTRIBUTES; i++)
        if (call->attributes[i].name && strcmp(call->attributes[i].name, name) == 0)
            return call->attributes[i].value;
    return if_absent;
}

/* A test case. Here the strides describe the buffers that the kernel will get, while `data` is
 * dense and row-major, with one entry along an axis of stride 0. answers[i] has a name if
 * tensors[i] is an output. An output has no data unless the kernel reads it too, and may leave
 * its type unset: a new operator's is then the first input's. */
struct vb_operator_case {
    struct vb_operator_call call;
    struct vb_tensor answers[VB_MAX_OPERANDS];
};

/* Checks the cases and writes them as a GGUF test file. */
VB_API bool vb_operator_cases_save(const char *path, const struct vb_operator_case *cases,
                                   size_t count, struct vb_error *error);

#endif
