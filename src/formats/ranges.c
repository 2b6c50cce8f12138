#include "formats/ranges.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "base/memory.h"
#include "base/output.h"

static bool write_counts(struct vb_output *output, const struct vb_ranges *ranges,
                         struct vb_error *error)
{
    g_autofree int32_t *words = vb_alloc(ranges->rows + 2, sizeof *words, error);
    if (!words)
        return false;
    words[0] = (int32_t)ranges->rows;
    words[1] = (int32_t)ranges->starts[ranges->rows];
    for (uint64_t row = 0; row < ranges->rows; row++)
        words[2 + row] = (int32_t)(ranges->starts[row + 1] - ranges->starts[row]);
    return vb_output_write(output, words, (ranges->rows + 2) * sizeof *words, error);
}

static bool write_ids(struct vb_output *output, const int64_t *ids, uint64_t count,
                      struct vb_error *error)
{
    g_autofree int32_t *narrow = vb_alloc(count, sizeof *narrow, error);
    for (uint64_t i = 0; narrow && i < count; i++)
        if ((narrow[i] = (int32_t)ids[i]) != ids[i])
            return VB_FAIL(error, "%s: the id %" PRId64 " does not fit int32", output->path,
                           ids[i]);
    return narrow && vb_output_write(output, narrow, count * sizeof *narrow, error);
}

static bool write_distances(struct vb_output *output, const double *distances, uint64_t count,
                            struct vb_error *error)
{
    g_autofree float *narrow = vb_alloc(count, sizeof *narrow, error);
    for (uint64_t i = 0; narrow && i < count; i++)
        if (isinf(narrow[i] = (float)distances[i]))
            return VB_FAIL(error, "%s: the distance %g does not fit float32", output->path,
                           distances[i]);
    return narrow && vb_output_write(output, narrow, count * sizeof *narrow, error);
}

bool vb_ranges_save(const struct vb_ranges *ranges, const char *path, struct vb_error *error)
{
    uint64_t total = ranges->starts[ranges->rows];
    if (MAX(total, ranges->rows) > INT32_MAX)
        return VB_FAIL(error, "%s: holds fewer than 2^31 queries and results", path);
    VB_AUTO_OUTPUT output = {0};
    return vb_output_open(&output, path, error) && write_counts(&output, ranges, error) &&
           write_ids(&output, ranges->ids, total, error) &&
           write_distances(&output, ranges->distances, total, error) &&
           vb_output_commit(&output, error);
}
