/* An index file over the base of tests/stored/graph-1.index. What opens is searched and changed. */
#include <xxhash.h>

#include "base/matrix.h"
#include "engines/graph/search.h"
#include "fuzz.h"

enum {
    ROWS = 280,
    DIM = 4,
    K = 5
};

/* The linker puts this in place of the checksum, which would turn away every mutation.
 * NOLINTNEXTLINE(bugprone-reserved-identifier) */
XXH64_hash_t __wrap_XXH3_64bits_withSeed(const void *bytes, size_t size, XXH64_hash_t seed)
{
    (void)bytes, (void)size;
    return seed;
}

static void search(const struct vb_graph *graph, const struct vb_matrix *queries)
{
    struct vb_graph_searcher searcher;
    struct vb_error error;
    const struct vb_graph_request request = vb_graph_request(graph, K, 8, NULL);
    vb_graph_searcher_init(&searcher, graph);
    for (uint64_t query = 0; query < queries->rows; query += 49) {
        int64_t ids[K];
        REQUIRE(vb_graph_search(&searcher, &request, queries, query, ids, &error));
        for (int i = 0; i < K; i++)
            REQUIRE(ids[i] >= -1 && ids[i] < (int64_t)graph->rows.rows);
    }
    vb_graph_searcher_free(&searcher);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static float values[ROWS][DIM];
    for (unsigned row = 0; row < ROWS; row++)
        for (unsigned i = 0, n = row % 250 + 1; i < DIM; i++)
            values[row][i] = n % 50 ? (float)(n * n * n * (2 * i + 3) % (1009 + 4 * i)) : 0;
    const struct vb_matrix base = {
        .data = values, .rows = ROWS, .dim = DIM, .stride = sizeof *values, .dtype = VB_FLOAT32};
    const struct vb_graph_settings settings = {
        .metric = VB_L2, .degree = 8, .build_width = 16, .threads = 1};
    g_autofree char *path = scratch_file("input.index", bytes, size);
    struct vb_error error;
    struct vb_graph graph;
    if (!vb_graph_load(&graph, &settings, path, &base, &error))
        return 0;
    search(&graph, &base);
    const struct vb_matrix more = vb_matrix_slice(&base, 47, 4);
    vb_graph_insert(&graph, &more, &error);
    vb_graph_remove(&graph, (int64_t[]){40, 99, 260}, 3, &error);
    search(&graph, &base);
    vb_graph_free(&graph);
    return 0;
}
