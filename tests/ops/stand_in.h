/* What the tests' shared libraries have in common: the built-in kernels to do the arithmetic, and
 * a pretend GPU, "nvidia", of which there are two. */
#ifndef VB_TESTS_OPS_STAND_IN_H
#define VB_TESTS_OPS_STAND_IN_H

#include <stdlib.h>

#include "ops/backend.h"

enum {
    PRETEND_DEVICES = 2
};

/* Turns a host address into the device's, and back. The host faults if it uses the device's, and
 * so does a kernel that is handed the host's. */
static inline void *across(const void *pointer)
{
    return pointer ? (void *)((uintptr_t)pointer ^ UINT64_C(1) << 54) : NULL;
}

static inline void *device_allocate(size_t size)
{
    return across(malloc(size));
}

static inline bool run_built_in(const struct vb_operator_call *call, struct vb_error *error)
{
    struct vb_kernel kernel = {.op = vb_operator_find(call->op), .call = *call};
    kernel.call.threads = 1;
    return vb_backend_builtin.prepare(&kernel, error) && vb_backend_builtin.run(&kernel, error);
}

#endif
