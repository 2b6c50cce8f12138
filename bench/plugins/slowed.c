/* The flat engine, made slower by the share in SLOWDOWN, for bench/compare to find. */
#include <stdlib.h>

#include "base/clock.h"
#include "engines/registry.h"

static double slowdown;

static bool search(void *client, const struct vb_search *request, struct vb_error *error)
{
    uint64_t start = vb_now_ns();
    bool ok = vb_engine_flat.search(client, request, error);
    uint64_t now = vb_now_ns(), until = now + (uint64_t)((double)(now - start) * slowdown);
    while (now < until)
        now = vb_now_ns();
    return ok;
}

const struct vb_engine *const *vb_plugin_engines(void)
{
    static struct vb_engine slowed;
    static const struct vb_engine *const engines[] = {&slowed, NULL};
    const char *share = getenv("SLOWDOWN");
    slowdown = share ? strtod(share, NULL) : 0;
    slowed = vb_engine_flat;
    slowed.name = "slowed";
    slowed.search = search;
    return engines;
}
