/* A filter, a line of column names or an empty one, and then the table or the tag file. */
#include "data/filter.h"
#include "fuzz.h"

enum {
    ROWS = 4
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static float values[ROWS] = {1, 2, 4, 8};
    const struct vb_matrix base = {
        .data = values, .rows = ROWS, .dim = 1, .stride = sizeof *values, .dtype = VB_FLOAT32};
    g_autofree char *text = take_line(&bytes, &size), *columns = take_line(&bytes, &size);
    struct vb_error error;
    enum vb_filter_kind kind = VB_FILTER_NONE;
    if (!vb_filter_check(text, &kind, &error))
        return 0;
    g_autofree char *path = scratch_file("table.csv", bytes, size);
    g_autofree char *own_tags = g_strconcat("tags:", path, ",", path, NULL);
    struct vb_filter_spec spec = {kind == VB_FILTER_TAGS ? own_tags : text, path,
                                  *columns ? columns : NULL};
    VB_AUTO_FILTER filter = {0};
    if (!vb_filter_make(&filter, &spec, &base, ROWS, VB_L2, &error) || kind == VB_FILTER_NONE ||
        !vb_filter_expand(&filter, &error))
        return 0;
    int passing = 0;
    for (uint64_t query = 0; query < ROWS; query++)
        passing += __builtin_popcount(*vb_filter_of_query(&filter, query));
    REQUIRE(passing == filter.selectivity * ROWS * ROWS);
    return 0;
}
