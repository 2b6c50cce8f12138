#include "exact/truth_files.h"

#include <inttypes.h>
#include <string.h>

#include "base/matrix.h"
#include "base/output.h"
#include "base/quantity.h"
#include "formats/names.h"
#include "formats/neighbors.h"
#include "formats/ranges.h"

static const char *output_of(const struct vb_truth_files *files, size_t prefix)
{
    return g_array_index(files->prefixes, struct vb_prefix, prefix).output;
}

static void clear_prefix(void *prefix)
{
    g_free((char *)((struct vb_prefix *)prefix)->output);
}

static bool add_prefix(GArray *prefixes, const char *output, const char *count,
                       struct vb_error *error)
{
    struct vb_prefix prefix = {0};
    if (count && (!vb_parse_count(count, &prefix.rows) || !prefix.rows))
        return VB_BAD_USAGE(error, "--rows: '%s' is not a count from 1 up, such as 1M", count);
    size_t place = 0;
    for (size_t i = 0; i < prefixes->len; i++) {
        uint64_t other = g_array_index(prefixes, struct vb_prefix, i).rows;
        if (other == prefix.rows)
            return VB_BAD_USAGE(error, "--rows: %" PRIu64 " is given twice", other);
        place += other < prefix.rows;
    }
    GString *name = g_string_new(output);
    if (count)
        g_string_replace(name, VB_ROWS_MARK, count, 0);
    prefix.output = g_string_free(name, FALSE);
    g_array_insert_val(prefixes, place, prefix);
    return true;
}

bool vb_truth_files_name(struct vb_truth_files *files, const char *output, const char *rows,
                         struct vb_error *error)
{
    files->prefixes = g_array_new(FALSE, FALSE, sizeof(struct vb_prefix));
    g_array_set_clear_func(files->prefixes, clear_prefix);
    bool is_marked = strstr(output, VB_ROWS_MARK);
    if (!rows && is_marked)
        return VB_BAD_USAGE(error, "%s: " VB_ROWS_MARK " in the name needs --rows", output);
    if (!rows || !*rows)
        return add_prefix(files->prefixes, output, rows, error);
    g_auto(GStrv) counts = g_strsplit(rows, ",", -1);
    for (char **count = counts; *count; count++)
        if (!add_prefix(files->prefixes, output, g_strstrip(*count), error))
            return false;
    return !counts[1] || is_marked ||
           VB_BAD_USAGE(error, "several --rows need several files: put " VB_ROWS_MARK
                               " in the output's name, as in truth-" VB_ROWS_MARK ".bin");
}

void vb_truth_files_free(struct vb_truth_files *files)
{
    g_clear_pointer(&files->prefixes, g_array_unref);
}

bool vb_truth_files_check(const struct vb_truth_files *files, char **inputs, struct vb_error *error)
{
    for (size_t i = 0; i < files->prefixes->len; i++) {
        const char *output = output_of(files, i);
        for (char **input = inputs; *input; input++)
            if (!vb_file_check_distinct(output, *input, error))
                return false;
        if (!(files->holds_ranges
                  ? vb_output_check(output, error)
                  : vb_file_check_output(output, VB_CONTENT_NEIGHBORS, NULL, error)))
            return false;
    }
    return true;
}

bool vb_truth_files_check_rows(const struct vb_truth_files *files, uint64_t rows,
                               struct vb_error *error)
{
    const char *output = output_of(files, files->prefixes->len - 1);
    uint64_t last = files->first_id + rows - 1;
    return last <= (uint64_t)(files->holds_ranges ? INT32_MAX : vb_file_largest_id(output)) ||
           VB_FAIL(error, "%s: holds ids below 2^31, but they reach %" PRIu64 "%s", output, last,
                   files->holds_ranges ? "" : "; use .npy, .u64bin or .hdf5");
}

static void renumber(const struct vb_truth_files *files, int64_t *ids, uint64_t count)
{
    for (uint64_t i = 0; files->first_id && i < count; i++)
        ids[i] += ids[i] < 0 ? 0 : (int64_t)files->first_id;
}

static bool save_nearest(const struct vb_truth_files *files, size_t prefix, struct vb_found *found,
                         struct vb_error *error)
{
    VB_AUTO_NEIGHBORS truth = {0};
    if (!vb_found_nearest(found, prefix + 1 < files->prefixes->len, &truth, error))
        return false;
    renumber(files, truth.ids, truth.rows * truth.k);
    return vb_neighbors_save_for(&truth, found->metric, output_of(files, prefix), files->base,
                                 error);
}

static bool save_ranges(const struct vb_truth_files *files, size_t prefix, struct vb_found *found,
                        struct vb_error *error)
{
    __attribute__((cleanup(vb_ranges_free))) struct vb_ranges truth = {0};
    if (!vb_found_ranges(found, &truth, error))
        return false;
    renumber(files, truth.ids, truth.starts[truth.rows]);
    return vb_ranges_save(&truth, output_of(files, prefix), error);
}

bool vb_truth_files_save(const struct vb_truth_files *files, size_t prefix, struct vb_found *found,
                         struct vb_error *error)
{
    return (files->holds_ranges ? save_ranges : save_nearest)(files, prefix, found, error);
}

char *vb_truth_files_checkpoint(const struct vb_truth_files *files)
{
    g_autofree char *path = vb_file_path(output_of(files, files->prefixes->len - 1));
    return vb_file_is_stream(path) ? NULL : g_strconcat(path, ".checkpoint", NULL);
}
