/* Memory that a thread keeps from call to call, since fresh pages cost more than a small job does.
 */
#ifndef VB_BASE_SCRATCH_H
#define VB_BASE_SCRATCH_H

#include <stddef.h>

#include "vecbench/error.h"

/* As vb_alloc, but not to be freed. It is the caller's until this thread's next call. */
void *vb_thread_scratch(size_t count, size_t size, struct vb_error *error);

#endif
