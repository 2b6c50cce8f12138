/* Cleaning up after an owner that may be killed outright: a small guard process does it when its
 * pipe from the owner closes. Needs GLib alone, so a plug-in can compile it in. */
#ifndef VB_BASE_GUARD_H
#define VB_BASE_GUARD_H

#include <sys/types.h>

#include "vecbench/error.h"

struct vb_guard {
    pid_t pid; /* 0: there is none */
    int pipe;
};

typedef bool vb_clean_up(void *context, struct vb_error *error);

/* A copy of this process waits until the guard is dismissed or its owner dies, and then calls
 * `clean_up`, for 20 seconds at most: once or, if it `persists`, until that is true. It sees memory
 * as it is now, and no file. */
bool vb_guard_call(struct vb_guard *guard, vb_clean_up *clean_up, void *context, bool persists,
                   struct vb_error *error);

/* Stops a process group if its owner dies, with SIGKILL soon after `stop_signal`. */
bool vb_guard_group(struct vb_guard *guard, pid_t group, int stop_signal, struct vb_error *error);

/* From now on, a `clean_up` that fails is reported on standard error as "<what> is left behind".
 * The owner may be dead by then, so nobody else could tell. */
void vb_guard_announce(const struct vb_guard *guard, const char *what);

/* Returns when the guard has done its work. Does nothing to one that is zeroed or dismissed. */
void vb_guard_dismiss(struct vb_guard *guard);

struct vb_scratch {
    char *path;
    struct vb_guard guard;
};

/* A new, private folder under TMPDIR. */
bool vb_scratch_make(struct vb_scratch *scratch, struct vb_error *error);
void vb_scratch_remove(struct vb_scratch *scratch);

#endif
