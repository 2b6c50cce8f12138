/* The child process of a pass, seen from its parent. It is executed, not just forked, because
 * OpenMP does not survive a fork. It dies with the parent, however that ends. */
#ifndef VB_MEASURE_PROCESS_H
#define VB_MEASURE_PROCESS_H

#include <sys/types.h>

#include "measure/case.h"

/* The command of this program that runs vb_child_main. */
#define VB_CHILD_COMMAND "child"

struct vb_process {
    pid_t pid;
    int answers; /* -1 once the pipe has ended */
    GString *unread;
    size_t searched; /* bytes of `unread` known to hold no newline */
    bool exited;

    char stage[64]; /* what it is doing, since when, and for how many seconds it may */
    uint64_t since_ns;
    double limit;
};

bool vb_process_start(struct vb_process *process, const struct vb_case *spec, const json_t *job,
                      struct vb_error *error);

/* The next message. NULL if none came in a short while, or if `exited` is now set. */
json_t *vb_process_receive(struct vb_process *process);

void vb_process_enter(struct vb_process *process, const char *stage, double limit);
bool vb_process_is_late(const struct vb_process *process);

/* Kills the child and all that it started, and returns its wait status. */
int vb_process_stop(struct vb_process *process);

/* Ends the record of a child that was stopped: as "timeout" if it had not exited, else "failed". */
void vb_process_blame(const struct vb_process *process, int status, json_t *record);

#endif
