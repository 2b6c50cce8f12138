#ifndef VB_BASE_CLOCK_H
#define VB_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline uint64_t vb_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

static inline double vb_seconds_since(uint64_t start_ns)
{
    return (double)(vb_now_ns() - start_ns) * 1e-9;
}

#endif
