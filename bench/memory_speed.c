/* Prints, as JSON, the GB/s at which all CPUs together copy (counting both directions), fill with
 * ones and fill with zeros, which some CPUs do faster. Each is the better of the C library and a
 * bare loop of streaming stores, on arrays that no cache holds. */
#include <glib.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

static const size_t bytes = (size_t)128 << 20;

/* Copies, or without `from` fills. */
static void with_library(char *to, const char *from, char value, size_t size)
{
    if (from)
        memcpy(to, from, size);
    else
        memset(to, value, size);
}

#if defined(__x86_64__)
__attribute__((target("avx"))) static void with_streams(char *to, const char *from, char value,
                                                        size_t size)
{
    for (size_t i = 0; i < size; i += sizeof(__m256i))
        _mm256_stream_si256((void *)(to + i), from ? _mm256_load_si256((const void *)(from + i))
                                                   : _mm256_set1_epi8(value));
    _mm_sfence();
}
#else
#define with_streams with_library
#endif

static double best_speed(char *to, const char *from, char value)
{
    size_t part = bytes / (size_t)omp_get_max_threads() / 4096 * 4096;
    double best = 0;
    for (int round = 0; round < 8; round++) {
        double start = omp_get_wtime();
#pragma omp parallel
        {
            size_t first = part * (size_t)omp_get_thread_num();
            (round % 2 ? with_streams : with_library)(to + first, from ? from + first : NULL, value,
                                                      part);
        }
        double seconds = omp_get_wtime() - start;
        best = MAX(best, (from ? 2e-9 : 1e-9) * (double)part * omp_get_max_threads() / seconds);
    }
    return best;
}

int main(void)
{
    struct vb_error error;
    g_autofree char *a = vb_alloc(bytes, 1, &error), *b = vb_alloc(bytes, 1, &error);
    if (!a || !b) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    double zeros = best_speed(a, NULL, 0), ones = best_speed(a, NULL, 1);
    printf("{\"copy\": %.2f, \"ones\": %.2f, \"zeros\": %.2f}\n", best_speed(b, a, 0), ones, zeros);
    return 0;
}
