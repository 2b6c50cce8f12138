/* Plain conversions, until src/kernels has them. */
#ifndef VB_FORMATS_WIDEN_H
#define VB_FORMATS_WIDEN_H

#include "vecbench/matrix.h"

#define WIDEN_CASE(dtype, type, from, count, to)   \
    case dtype:                                    \
        for (size_t i_ = 0; i_ < (count); i_++)    \
            (to)[i_] = ((const type *)(from))[i_]; \
        break;
#define WIDEN(from, dtype, count, to)                     \
    switch (dtype) {                                      \
        WIDEN_CASE(VB_FLOAT32, float, from, count, to)    \
        WIDEN_CASE(VB_FLOAT16, _Float16, from, count, to) \
        WIDEN_CASE(VB_FLOAT64, double, from, count, to)   \
        WIDEN_CASE(VB_UINT8, uint8_t, from, count, to)    \
        WIDEN_CASE(VB_INT8, int8_t, from, count, to)      \
        WIDEN_CASE(VB_UINT16, uint16_t, from, count, to)  \
        WIDEN_CASE(VB_INT16, int16_t, from, count, to)    \
        WIDEN_CASE(VB_UINT32, uint32_t, from, count, to)  \
        WIDEN_CASE(VB_INT32, int32_t, from, count, to)    \
        WIDEN_CASE(VB_UINT64, uint64_t, from, count, to)  \
        WIDEN_CASE(VB_INT64, int64_t, from, count, to)    \
    }
#define TO_FLOAT(from, dtype, count, to)         \
    do {                                         \
        WIDEN(from, dtype, count, (float *)(to)) \
    } while (0)
#define TO_HALF(from, count, to)                         \
    do {                                                 \
        WIDEN(from, VB_FLOAT32, count, (_Float16 *)(to)) \
    } while (0)

#endif
