/* cmocka, with the headers that it needs first and the checks that it lacks. */
#ifndef VB_TESTS_CHECK_H
#define VB_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A failure never returns; abort() tells the static analyser so. */
#define check(condition, ...)      \
    do {                           \
        if (!(condition)) {        \
            fail_msg(__VA_ARGS__); \
            abort();               \
        }                          \
    } while (0)

/* cmocka's assert_float_equal accepts NaN. */
#define check_near(got, want, tolerance)                                                      \
    check(fabs((double)(got) - (double)(want)) <= (tolerance), "%s is %.17g, expected %.17g", \
          #got, (double)(got), (double)(want))

#define check_ok(call, error) check(call, "%s", (error).message)

#define check_refused(call, error, text)                                             \
    check(!(call) && strstr((error).message, text), "expected '%s', got '%s'", text, \
          (error).message)

#define TEST(name) static void name(void **state __attribute__((unused)))

#endif
