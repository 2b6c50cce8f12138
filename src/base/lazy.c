#include "base/lazy.h"

#include <dlfcn.h>

/* Never closed, so opening it again only finds it. */
static void *open_library(const char *library)
{
    return dlopen(library, RTLD_LAZY | RTLD_LOCAL);
}

bool vb_lazy_load(const char *library, struct vb_error *error)
{
    return open_library(library) ||
           VB_UNSUPPORTED(error, "%s; install the package that holds it", dlerror());
}

void *vb_lazy_find(const char *library, const char *name, void *_Atomic *found)
{
    if (!*found)
        *found = dlsym(open_library(library), name);
    return *found;
}
