/* The child process in which kernels run, so that one that crashes or hangs fails only its case.
 * It serves one file's cases, and is replaced after any that may have damaged it.
 *
 * It is forked, so the calling process must not have used OpenMP. */
#ifndef VB_OPS_WORKER_H
#define VB_OPS_WORKER_H

#include <sys/types.h>

#include "ops/check.h"

struct vb_worker {
    struct vb_backend *backend;
    const struct vb_check_settings *settings;
    const struct vb_case_file *file;
    pid_t pid; /* 0 while there is no process */
    int socket;
};

/* Starts the process if there is none. Fails if the back end cannot be opened. */
bool vb_worker_start(struct vb_worker *worker, struct vb_error *error);

/* The worker has been started, and the case at `position` is valid. */
void vb_worker_check(struct vb_worker *worker, size_t position, struct vb_check_result *result);

void vb_worker_stop(struct vb_worker *worker);
#define VB_AUTO_WORKER __attribute__((cleanup(vb_worker_stop))) struct vb_worker

#endif
