/* The graph under writes, in a file, and before its validator. */
#include "graphs.h"

#include <glib/gstdio.h>

static void insert(struct vb_graph *graph, const struct vb_matrix *all, uint64_t count,
                   uint8_t *live)
{
    uint64_t first = graph->rows.rows;
    const struct vb_matrix rows = vb_matrix_slice(all, first, count);
    check_ok(vb_graph_insert(graph, &rows, &error), error);
    for (uint64_t row = first; row < first + count; row++)
        set_bit(live, row, true);
}

static void drop(struct vb_graph *graph, int64_t first, uint64_t count, uint8_t *live)
{
    g_autofree int64_t *ids = g_new(int64_t, count);
    for (uint64_t i = 0; i < count; i++)
        set_bit(live, ids[i] = first + (int64_t)i, false);
    check_ok(vb_graph_remove(graph, ids, count, &error), error);
}

static uint8_t *first_rows_of(const struct vb_matrix *all, uint64_t count)
{
    uint8_t *live = g_malloc0(all->rows / 8 + 1);
    for (uint64_t row = 0; row < count; row++)
        set_bit(live, row, true);
    return live;
}

TEST(recall_holds_after_half_the_rows_are_replaced)
{
    VB_AUTO_MATRIX all = embeddings(VB_ROLE_BASE, ROWS + ROWS / 2, 96);
    VB_AUTO_MATRIX queries = embeddings(VB_ROLE_QUERIES, 300, 96);
    const struct vb_matrix base = vb_matrix_slice(&all, 0, ROWS);
    static const uint64_t steps[] = {1, 100, ROWS / 2};
    for (size_t s = 0; s < G_N_ELEMENTS(steps); s++) {
        AUTO_GRAPH graph = built(settings_for(VB_COSINE), &base);
        g_autofree uint8_t *live = first_rows_of(&all, ROWS);
        double before = recall_among(&graph, &base, &queries, NULL, NULL);
        for (uint64_t done = 0; done < ROWS / 2; done += steps[s]) {
            drop(&graph, (int64_t)done, steps[s], live);
            insert(&graph, &all, steps[s], live);
        }
        double after = recall_among(&graph, &all, &queries, NULL, live);
        check(after >= before - 0.01, "steps of %d: %.3f, from %.3f", (int)steps[s], after, before);
        check_ok(vb_graph_validate(&graph, NULL, &error), error);
    }
}

TEST(new_rows_far_from_the_old_are_found)
{
    VB_AUTO_MATRIX all = embeddings(VB_ROLE_BASE, ROWS + 300, 96);
    for (uint64_t row = ROWS; row < all.rows; row++)
        for (size_t i = 0; i < all.dim; i++)
            row_of(&all, row)[i] += 5;
    const struct vb_matrix base = vb_matrix_slice(&all, 0, ROWS);
    AUTO_GRAPH graph = built(settings_for(VB_L2), &base);
    g_autofree uint8_t *live = first_rows_of(&all, ROWS);
    for (uint64_t count = 1; count <= 24; count++) {
        insert(&graph, &all, count, live);
        const struct vb_matrix added = vb_matrix_slice(&all, ROWS, graph.rows.rows - ROWS);
        double recall = recall_among(&graph, &all, &added, NULL, live);
        check(recall >= (added.rows < K ? 0.7 : 0.97), "%d new rows: recall %.3f", (int)added.rows,
              recall);
    }
}

/* As when a document is edited. Too few rows change for any upkeep to run. */
TEST(new_rows_among_removed_ones_are_found)
{
    enum {
        OLD = 200,
        NEW = 30
    };
    VB_AUTO_MATRIX all = generated(VB_DATA_GAUSSIAN, VB_ROLE_BASE, ROWS + NEW, 8);
    for (uint64_t row = ROWS - OLD; row < all.rows; row++)
        for (size_t i = 0; i < all.dim; i++)
            row_of(&all, row)[i] = 1 + row_of(&all, row)[i] / 8;
    const struct vb_matrix base = vb_matrix_slice(&all, 0, ROWS);
    const struct vb_matrix added = vb_matrix_slice(&all, ROWS, NEW);
    AUTO_GRAPH graph = built(settings_for(VB_L2), &base);
    g_autofree uint8_t *live = first_rows_of(&all, ROWS);
    drop(&graph, ROWS - OLD, OLD, live);
    insert(&graph, &all, NEW, live);
    check_sound(&graph);
    assert_true(recall_among(&graph, &all, &added, NULL, live) >= 0.97);
}

TEST(recall_holds_after_nearly_all_rows_are_removed)
{
    VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, 8000, 24);
    VB_AUTO_MATRIX queries = embeddings(VB_ROLE_QUERIES, QUERIES, 24);
    struct vb_graph_settings settings = settings_for(VB_L2);
    settings.degree = 12;
    AUTO_GRAPH graph = built(settings, &base);
    g_autofree uint8_t *live = first_rows_of(&base, base.rows);
    drop(&graph, 400, base.rows - 400, live);
    check_sound(&graph);
    double recall = recall_among(&graph, &base, &queries, NULL, live);
    check(recall >= 0.97, "recall %.3f", recall);

    /* Upkeep reads the removed rows too, so it must not come round more often as they mount up. */
    drop(&graph, 10, 390, live);
    drop(&graph, 9, 1, live);
    assert_int_equal(graph.unmended, 1);
}

TEST(removed_rows_leave_their_chains_and_an_emptied_graph_fills_again)
{
    VB_AUTO_MATRIX all = embeddings(VB_ROLE_BASE, 3600, 24);
    VB_AUTO_MATRIX queries = embeddings(VB_ROLE_QUERIES, QUERIES, 24);
    memset(all.data, 0, 2600 * all.stride);
    for (uint64_t row = 2601; row < 3000; row++)
        memcpy(row_of(&all, row), row_of(&all, 2600), all.stride);
    const struct vb_matrix base = vb_matrix_slice(&all, 0, 3000);
    AUTO_GRAPH graph = built(settings_for(VB_COSINE), &base);
    g_autofree uint8_t *live = first_rows_of(&all, base.rows);
    drop(&graph, 2500, 500, live);
    assert_int_equal(graph.first_zero, 2499);
    insert(&graph, &all, 600, live);
    check_sound(&graph);
    assert_true(recall_among(&graph, &all, &queries, NULL, live) >= 0.97);
}

TEST(a_tiny_new_row_is_on_the_grid)
{
    VB_AUTO_MATRIX all = embeddings(VB_ROLE_BASE, 301, 24);
    for (size_t i = 0; i < all.dim; i++)
        row_of(&all, 300)[i] *= 1e-20F;
    const struct vb_matrix base = vb_matrix_slice(&all, 0, 300);
    struct vb_graph_settings settings = settings_for(VB_IP);
    settings.precision = VB_PRECISION_INT8;
    AUTO_GRAPH graph = built(settings, &base);
    g_autofree uint8_t *live = first_rows_of(&all, base.rows);
    insert(&graph, &all, 1, live);
    assert_false(graph.state[300] & VB_ROW_CLIPPED); /* or each would have the codes fitted again */
}

/* Among rows that are often equal or zero, from an empty graph to a full one and back. */
TEST(random_writes_keep_the_graph_sound)
{
    VB_AUTO_MATRIX queries = generated(VB_DATA_GAUSSIAN, VB_ROLE_QUERIES, 40, 6);
    for (uint64_t seed = 0; seed < 8; seed++) {
        struct vb_random random = vb_random_stream(seed, 0);
        VB_AUTO_MATRIX all = generated(VB_DATA_GAUSSIAN, VB_ROLE_BASE, 8000, 6);
        for (uint64_t row = 1; row < all.rows; row++) {
            uint64_t choice = vb_random_below(&random, 12);
            if (choice < 3)
                memcpy(row_of(&all, row), row_of(&all, vb_random_below(&random, row)), all.stride);
            else if (choice == 3)
                memset(row_of(&all, row), 0, all.stride);
        }
        const struct vb_matrix base = vb_matrix_slice(&all, 0, seed % 2 ? seed / 2 : 2000);
        AUTO_GRAPH graph = built(settings_for(seed % 4 < 2 ? VB_L2 : VB_COSINE), &base);
        g_autofree uint8_t *live = first_rows_of(&all, base.rows);
        for (int step = 0; step < 16; step++) {
            uint64_t count = 1 + vb_random_below(&random, step % 3 ? 500 : 3),
                     rows = graph.rows.rows;
            if (step == 9)
                drop(&graph, 0, rows, live);
            else if (count < rows && vb_random_below(&random, 3) == 0)
                drop(&graph, (int64_t)vb_random_below(&random, rows - count), count, live);
            else
                insert(&graph, &all, count, live);
            check_ok(vb_graph_validate(&graph, NULL, &error), error);
            double recall = recall_among(&graph, &all, &queries, NULL, live);
            check(recall >= 0.95, "seed %d, step %d: recall %.3f", (int)seed, step, recall);
        }
    }
}

TEST(a_refused_write_changes_nothing)
{
    VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, 100, 8);
    VB_AUTO_MATRIX wide = embeddings(VB_ROLE_BASE, 2, 9);
    VB_AUTO_MATRIX spoilt = embeddings(VB_ROLE_QUERIES, 2, 8);
    AUTO_GRAPH graph = built(settings_for(VB_L2), &base);
    row_of(&spoilt, 1)[0] = INFINITY;
    check_refused(vb_graph_insert(&graph, &wide, &error), error, "9");
    check_refused(vb_graph_insert(&graph, &spoilt, &error), error, "row 1");
    check_refused(vb_graph_remove(&graph, (int64_t[]){3, 100}, 2, &error), error, "id 100");
    assert_true(graph.rows.rows == 100 && graph.removed == 0);
}

static void remove_file(char **path)
{
    g_unlink(*path);
    g_free(*path);
}

#define AUTO_FILE __attribute__((cleanup(remove_file))) char *

static char *saved(const struct vb_graph *graph)
{
    char *path = NULL;
    g_close(g_file_open_tmp("graph-XXXXXX", &path, NULL), NULL);
    check_ok(vb_graph_save(graph, path, &error), error);
    return path;
}

TEST(a_loaded_graph_gives_the_same_answers)
{
    VB_AUTO_MATRIX all = embeddings(VB_ROLE_BASE, 2100, 96);
    VB_AUTO_MATRIX queries = embeddings(VB_ROLE_QUERIES, QUERIES, 96);
    const struct vb_matrix base = vb_matrix_slice(&all, 0, 2000);
    AUTO_GRAPH graph = built(settings_for(VB_COSINE), &base);
    AUTO_FILE path = saved(&graph);
    AUTO_GRAPH loaded = {0}, changed = {0};
    check_ok(vb_graph_load(&loaded, &graph.settings, path, &base, &error), error);
    struct vb_neighbors before = answers_of(&graph, &queries, K, NULL);
    struct vb_neighbors after = answers_of(&loaded, &queries, K, NULL);
    assert_memory_equal(before.ids, after.ids, sizeof *after.ids * QUERIES * K);
    vb_neighbors_free(&before);
    vb_neighbors_free(&after);

    g_autofree uint8_t *live = first_rows_of(&all, base.rows);
    insert(&loaded, &all, 100, live);
    drop(&loaded, 1950, 80, live);
    check_ok(vb_graph_save(&loaded, path, &error), error);
    check_ok(vb_graph_load(&changed, &graph.settings, path, &base, &error), error);
    assert_true(recall_among(&changed, &all, &queries, NULL, live) >= 0.97);
}

/* Users keep their indexes, so never write this file again: a new format gets a file of its own.
 * It was built on the first 280 of these rows. The others were inserted, and then rows 0 to 29 and
 * 290 were removed. */
TEST(an_index_of_format_1_opens)
{
    VB_AUTO_MATRIX all = {0};
    check_ok(vb_matrix_alloc(&all, 300, 4, VB_FLOAT32, &error), error);
    for (uint64_t row = 0; row < all.rows; row++) /* the last 50 are copies, and 6 are zero */
        for (uint64_t i = 0, n = row % 250 + 1; i < all.dim; i++)
            row_of(&all, row)[i] = n % 50 ? (float)(n * n * n * (2 * i + 3) % (1009 + 4 * i)) : 0;
    const struct vb_matrix base = vb_matrix_slice(&all, 0, 280);
    const struct vb_graph_settings settings = {
        .metric = VB_L2, .degree = 8, .build_width = 16, .threads = 1};
    g_autofree uint8_t *live = first_rows_of(&all, all.rows);
    for (uint64_t row = 0; row < all.rows; row++)
        set_bit(live, row, row >= 30 && row != 290);
    AUTO_GRAPH graph = {0};
    check_ok(vb_graph_load(&graph, &settings, FORMAT_1_INDEX, &base, &error), error);
    check_sound(&graph);
    assert_int_equal(graph.removed, 31);
    search_width = 20; /* a walk */
    double recall = recall_among(&graph, &all, &all, NULL, live);
    search_width = WIDTH;
    check(recall >= 0.97, "recall %.3f", recall);
    check_near(recall_among(&graph, &all, &all, NULL, live), 1, 0);
}

TEST(a_damaged_or_foreign_file_is_refused)
{
    VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, 40, 8);
    VB_AUTO_MATRIX other = embeddings(VB_ROLE_QUERIES, 40, 8);
    const struct vb_graph_settings settings = settings_for(VB_L2), cosine = settings_for(VB_COSINE);
    AUTO_GRAPH graph = built(settings, &base);
    AUTO_FILE path = saved(&graph);
    struct vb_graph loaded;
    check_refused(vb_graph_load(&loaded, &settings, path, &other, &error), error, "other vectors");
    check_refused(vb_graph_load(&loaded, &cosine, path, &base, &error), error, "another metric");

    g_autofree char *bytes = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    for (size_t at = 0; at < size; at += at < 128 ? 1 : 37)
        for (int cut = 0; cut < 2; cut++) {
            bytes[at] ^= 0x40;
            assert_true(
                g_file_set_contents_full(path, bytes, (gssize)(cut ? at : size), 0, 0600, NULL));
            bytes[at] ^= 0x40;
            const char *cause = at < 8            ? "not a vecbench graph"
                                : at == 8 && !cut ? "version 65"
                                                  : path;
            check_refused(vb_graph_load(&loaded, &settings, path, &base, &error), error, cause);
        }
}

TEST(the_validator_finds_planted_faults)
{
    VB_AUTO_MATRIX base = embeddings(VB_ROLE_BASE, 300, 8);
    AUTO_GRAPH graph = built(settings_for(VB_L2), &base);
    uint32_t node = 0;
    while (graph.slot_of[node] != VB_NO_ROW)
        node++;
    uint32_t *edges = vb_graph_edges(&graph, 0, node), first = edges[0];
    const struct {
        uint32_t value;
        const char *cause;
    } faults[] = {{300, "is not a row"}, {node, "padding"}, {edges[1], "named twice"}};
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        edges[0] = faults[i].value;
        check_refused(vb_graph_validate(&graph, NULL, &error), error, faults[i].cause);
    }
    edges[0] = first;

    for (uint32_t row = 0; row < base.rows; row++) {
        edges = vb_graph_edges(&graph, 0, row);
        size_t count = vb_graph_edge_count(&graph, edges, row);
        for (size_t i = 0; i < count; i++)
            if (edges[i] == node) {
                edges[i] = edges[count - 1];
                edges[count - 1] = row;
            }
    }
    uint64_t unreachable = 0;
    check_ok(vb_graph_validate(&graph, &unreachable, &error), error);
    assert_int_equal(unreachable, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recall_holds_after_half_the_rows_are_replaced),
        cmocka_unit_test(new_rows_far_from_the_old_are_found),
        cmocka_unit_test(new_rows_among_removed_ones_are_found),
        cmocka_unit_test(recall_holds_after_nearly_all_rows_are_removed),
        cmocka_unit_test(removed_rows_leave_their_chains_and_an_emptied_graph_fills_again),
        cmocka_unit_test(a_tiny_new_row_is_on_the_grid),
        cmocka_unit_test(random_writes_keep_the_graph_sound),
        cmocka_unit_test(a_refused_write_changes_nothing),
        cmocka_unit_test(a_loaded_graph_gives_the_same_answers),
        cmocka_unit_test(an_index_of_format_1_opens),
        cmocka_unit_test(a_damaged_or_foreign_file_is_refused),
        cmocka_unit_test(the_validator_finds_planted_faults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
