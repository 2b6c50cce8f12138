/* Where a measurement runs: its CPUs, and the NUMA nodes of its memory. */
#ifndef VB_PROBE_PLACEMENT_H
#define VB_PROBE_PLACEMENT_H

#include <sched.h>

#include "vecbench/error.h"

struct vb_placement {
    int cpus[CPU_SETSIZE]; /* in the order in which clients take them */
    unsigned count;
    int policy; /* set_mempolicy's mode, with its nodes */
    unsigned long nodes;
    char description[32]; /* "local", "interleave" or "node 1" */
};

/* `cpus` is a list such as "0,4-7", kept in its order. NULL takes every CPU that the process may
 * use: whole cores before their second threads, and one socket before the next. `numa` is NULL,
 * "local", "interleave", or a node's number, which also keeps to that node's CPUs. */
bool vb_placement_plan(struct vb_placement *placement, const char *cpus, const char *numa,
                       struct vb_error *error);

/* Confines the calling thread, and whatever it starts or executes. Safe between fork and exec. */
bool vb_placement_apply(const struct vb_placement *placement);

/* Confines the calling thread to these CPUs. Does nothing if the first is negative. */
bool vb_pin_thread(const int *cpus, unsigned count, struct vb_error *error);

/* How many physical cores the CPUs lie on, and how many NUMA nodes the machine has. */
unsigned vb_placement_cores(const struct vb_placement *placement);
unsigned vb_numa_nodes(void);

#endif
