/* What the five drop-in programs share: positional arguments, strict numbers, and the exit
 * conventions of the Faiss test suite. */
#ifndef VB_CLI_SUITE_H
#define VB_CLI_SUITE_H

#include <stdint.h>

#include "vecbench/error.h"

/* Returns the exit status, 0 or 1. A failure prints "ERROR: <message>" on stderr, and then `usage`
 * if it is a usage error. Output that cannot be written is a failure too. */
int vb_suite_exit(bool ok, struct vb_error *error, const char *usage);

/* Each fails with a usage error; `name` is the argument's name in the usage text. */
bool vb_suite_check_argument_count(int given, int min, int max, struct vb_error *error);

/* Decimal digits and nothing else: "1e3" and "10K" are refused. */
bool vb_suite_parse_count(const char *name, const char *text, uint64_t min, uint64_t max,
                          uint64_t *count, struct vb_error *error);
bool vb_suite_parse_real(const char *name, const char *text, double *real, struct vb_error *error);

/* VECBENCH_SEED, or else a seed that differs from run to run. */
bool vb_suite_seed(uint64_t *seed, struct vb_error *error);

#endif
