/* Kernels in a shared library that follows vecbench/operator.h: the user's, or ours for a device.
 */
#include <dlfcn.h>

#include "base/error.h"
#include "ops/backend.h"

static __typeof__(vb_operator_kernel_v1) *plugin_kernel;

static bool open_device(struct vb_backend *backend, void *library, struct vb_error *error)
{
    static struct vb_device_memory memory;
    __typeof__(vb_operator_device_v1) *select = dlsym(library, "vb_operator_device_v1");
    if (!select)
        return (!backend->device && !backend->device_id) ||
               VB_FAIL(error, "the plug-in does not export vb_operator_device_v1");
    vb_error_set(error, VB_ERROR_FAILED, "the plug-in refused it without a message");
    if (!select(vb_device_names[backend->device], backend->device_id, &memory, error))
        return false;
    backend->memory = memory.allocate ? &memory : NULL;
    return !memory.allocate || (memory.release && memory.upload && memory.download) ||
           VB_FAIL(error, "the plug-in left out a function of vb_device_memory");
}

static bool open_plugin(struct vb_backend *backend, struct vb_error *error)
{
    void *library = dlopen(backend->path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return VB_FAIL(error, "cannot load the plug-in: %s", dlerror());
    plugin_kernel = dlsym(library, "vb_operator_kernel_v1");
    if (!plugin_kernel)
        return VB_FAIL(error, "%s: does not export vb_operator_kernel_v1 (see vecbench/operator.h)",
                       backend->path);
    if (open_device(backend, library, error))
        return true;
    vb_error_prefix(error, "%s: device %s:%d is not available", backend->path,
                    vb_device_names[backend->device], backend->device_id);
    return false;
}

static bool run(const struct vb_kernel *kernel, struct vb_error *error)
{
    return plugin_kernel(&kernel->call, error);
}

const struct vb_backend_type vb_backend_plugin = {
    .name = "plugin", .takes_new_operators = true, .open = open_plugin, .run = run};

const struct vb_backend_type vb_backend_builtin_device = {
    .name = "builtin", .is_ours = true, .open = open_plugin, .run = run};
