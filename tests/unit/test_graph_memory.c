/* The graph when memory runs out in the middle of a write. */
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"

static long allocations_left = -1; /* until the one that fails */

/* These two take the place of the library's. */
void *vb_alloc(uint64_t count, size_t size, struct vb_error *error)
{
    if (allocations_left-- != 0)
        return aligned_alloc(64, vb_round_up(count * size + 1, 64));
    vb_error_set(error, VB_ERROR_FAILED, "out of memory");
    return NULL;
}

void *vb_alloc_sparse(size_t bytes, struct vb_error *error)
{
    return vb_alloc(bytes, 1, error);
}

#include "graphs.h" /* after them, as it has an `error` of its own */

/* Removes some rows and inserts the rest of `all`. Returns whether an allocation failed. */
static bool write_with_fault(const struct vb_matrix *all, uint64_t first, long fault)
{
    const struct vb_matrix base = vb_matrix_slice(all, 0, first);
    const struct vb_matrix added = vb_matrix_slice(all, first, all->rows - first);
    const struct vb_matrix queries = vb_matrix_slice(all, all->rows - 5, 5);
    AUTO_GRAPH graph = built(settings_for(VB_L2), &base);
    g_autofree uint8_t *live = g_malloc0(all->rows / 8 + 1);
    g_autofree int64_t *ids = g_new(int64_t, all->rows);
    for (uint64_t row = 0; row < all->rows; row++) {
        ids[row] = (int64_t)row;
        set_bit(live, row, row >= first / 3);
    }
    allocations_left = fault;
    check_ok(vb_graph_remove(&graph, ids, first / 3, &error), error);
    bool inserted = vb_graph_insert(&graph, &added, &error), failed = allocations_left < 0;
    allocations_left = -1;

    check_ok(vb_graph_validate(&graph, NULL, &error), error);
    assert_int_equal(graph.rows.rows, inserted ? all->rows : first);
    if (!inserted)
        check_ok(vb_graph_insert(&graph, &added, &error), error);
    check_ok(vb_graph_validate(&graph, NULL, &error), error);
    assert_true(recall_among(&graph, all, &queries, NULL, live) >= 0.97);
    return failed;
}

TEST(a_write_happens_whole_or_not_at_all)
{
    VB_AUTO_MATRIX all = embeddings(VB_ROLE_BASE, 160, 8);
    memset(row_of(&all, 150), 0, all.stride);
    for (uint64_t first = 0; first <= 90; first += 90) {
        long fault = 0;
        while (write_with_fault(&all, first, fault))
            fault++;
        assert_true(fault > 10);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_write_happens_whole_or_not_at_all)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
