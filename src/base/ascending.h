/* Comparisons of plain numbers, for qsort and g_array_sort. */
#ifndef VB_BASE_ASCENDING_H
#define VB_BASE_ASCENDING_H

#include <stdint.h>

#define VB_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int vb_ascending_uint32(const void *a, const void *b)
{
    return VB_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static inline int vb_ascending_uint64(const void *a, const void *b)
{
    return VB_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static inline int vb_ascending_int64(const void *a, const void *b)
{
    return VB_COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static inline int vb_ascending_double(const void *a, const void *b)
{
    return VB_COMPARE(*(const double *)a, *(const double *)b);
}

#endif
