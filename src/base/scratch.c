#include "base/scratch.h"

#include <glib.h>
#include <stdlib.h>

#include "base/memory.h"

void *vb_thread_scratch(size_t count, size_t size, struct vb_error *error)
{
    static GPrivate memory = G_PRIVATE_INIT(free);
    static _Thread_local size_t capacity;
    if (count > capacity / size) {
        void *larger = vb_alloc(count, size, error);
        if (!larger)
            return NULL;
        g_private_replace(&memory, larger);
        capacity = count * size;
    }
    return g_private_get(&memory);
}
