#include "cli/suite.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/quantity.h"
#include "base/random.h"
#include "cli/terminal.h"

int vb_suite_exit(bool ok, struct vb_error *error, const char *usage)
{
    vb_progress_clear();
    if (ok && (fflush(stdout) != 0 || ferror(stdout)))
        ok = VB_FAIL_ERRNO(error, "standard output", "write");
    if (ok)
        return 0;
    fprintf(stderr, "ERROR: %s\n", error->message);
    if (error->kind == VB_ERROR_USAGE)
        fprintf(stderr, "%s%s", usage, g_str_has_suffix(usage, "\n") ? "" : "\n");
    return 1;
}

bool vb_suite_check_argument_count(int given, int min, int max, struct vb_error *error)
{
    if (given >= min && given <= max)
        return true;
    return min == max ? VB_BAD_USAGE(error, "expected %d arguments, got %d", min, given)
                      : VB_BAD_USAGE(error, "expected %d to %d arguments, got %d", min, max, given);
}

bool vb_suite_parse_count(const char *name, const char *text, uint64_t min, uint64_t max,
                          uint64_t *count, struct vb_error *error)
{
    if (g_ascii_string_to_unsigned(text, 10, min, max, count, NULL))
        return true;
    g_autofree char *limit = max < INT64_MAX ? g_strdup_printf("to %" PRIu64, max) : NULL;
    return VB_BAD_USAGE(error, "%s is '%s', expected a whole number from %" PRIu64 " %s, in digits",
                        name, text, min, limit ? limit : "up");
}

bool vb_suite_parse_real(const char *name, const char *text, double *real, struct vb_error *error)
{
    return vb_parse_real(text, real) ||
           VB_BAD_USAGE(error, "%s is '%s', expected a finite number", name, text);
}

bool vb_suite_seed(uint64_t *seed, struct vb_error *error)
{
    const char *text = g_getenv("VECBENCH_SEED");
    *seed = vb_random_fresh_seed();
    return !text || !*text ||
           vb_suite_parse_count("VECBENCH_SEED", text, 0, UINT64_MAX, seed, error);
}
