/* What this process is using. */
#ifndef VB_PROBE_USAGE_H
#define VB_PROBE_USAGE_H

#include <stdbool.h>
#include <stdint.h>

/* Resident bytes. */
struct vb_memory {
    int64_t anonymous; /* with shared memory: what no file on disk backs */
    int64_t file;
    int64_t peak;
};

/* First hands freed heap back to the system, so that it is not counted. */
struct vb_memory vb_memory_in_use(void);

/* Makes `peak` start again from what is resident now. False if the kernel will not. */
bool vb_memory_reset_peak(void);
bool vb_clear_peak(const char *clear_refs); /* the same, by a process's file under /proc */

/* User and system time, over all threads. */
double vb_cpu_seconds(void);

#endif
