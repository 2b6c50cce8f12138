#ifndef VB_BASE_THREADS_H
#define VB_BASE_THREADS_H

#include <omp.h>
#include <stdint.h>

enum {
    VB_MAX_THREADS = 4096
};

/* The threads to use for a request, where 0 means every CPU that the process may use. */
static inline unsigned vb_thread_count(uint64_t requested)
{
    return requested ? (unsigned)requested : (unsigned)omp_get_num_procs();
}

#endif
