/* Powers of ten, for reading and writing decimal numbers. */
#ifndef VB_FORMATS_POWERS_H
#define VB_FORMATS_POWERS_H

#include <stdint.h>

enum {
    VB_POWER_LIMIT = 60
};

/* Wrong by 2^-52 at most, and rounded only once for a power up to 22. */
static inline double vb_times_ten_to(double value, int64_t power)
{
    /* clang-format off */
#define TEN(d) 1e##d##0, 1e##d##1, 1e##d##2, 1e##d##3, 1e##d##4, \
               1e##d##5, 1e##d##6, 1e##d##7, 1e##d##8, 1e##d##9
    static const double powers[VB_POWER_LIMIT] = {TEN(0), TEN(1), TEN(2), TEN(3), TEN(4), TEN(5)};
#undef TEN
    /* clang-format on */
    return power < 0 ? value / powers[-power] : value * powers[power];
}

#endif
