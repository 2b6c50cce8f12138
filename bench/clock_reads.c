/* Prints the nanoseconds that two clock reads take. bench/harness-cost compares the loop to it. */
#include <math.h>
#include <stdio.h>

#include "base/clock.h"

int main(void)
{
    const int pairs = 1000000;
    double best = INFINITY;
    for (int repeat = 0; repeat < 7; repeat++) {
        uint64_t start = vb_now_ns();
        for (int i = 0; i < 2 * pairs; i++)
            vb_now_ns();
        best = fmin(best, (double)(vb_now_ns() - start) / pairs);
    }
    printf("%.3f\n", best);
    return 0;
}
