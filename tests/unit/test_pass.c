/* Several cases in one child. This program stands in for `vecbench child` too. */
#include "check.h"

#include <ftw.h>

#include "base/options.h"
#include "measure/pass.h"
#include "measure/process.h"
#include "results/record.h"
#include "vecbench/files.h"

static struct {
    char *folder, *vectors, *engine, *log, *log_setting;
} paths;

static int set_up(void **state)
{
    (void)state;
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *beside = g_path_get_dirname(program);
    paths.engine = g_build_filename(beside, "plugins", "mock.so", NULL);
    paths.folder = g_dir_make_tmp("vecbench-XXXXXX", NULL);
    paths.vectors = g_build_filename(paths.folder, "rows.fbin", NULL);
    paths.log = g_build_filename(paths.folder, "log", NULL);
    paths.log_setting = g_strconcat("log=", paths.log, NULL);
    float values[100];
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        values[i] = (float)i;
    struct vb_matrix rows = {.data = values, .rows = 100, .dim = 1, .stride = sizeof *values};
    struct vb_error error;
    return !vb_matrix_save(&rows, paths.vectors, &error);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    return nftw(paths.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static struct vb_case case_with(const char *setting, uint64_t k)
{
    struct vb_case spec = {0};
    struct vb_error error;
    check_ok(vb_options_set_defaults(vb_case_options, &spec, &error), error);
    spec.base = spec.query = paths.vectors;
    spec.engine = paths.engine;
    spec.cache = paths.folder;
    spec.set = (struct vb_text_list){3, {"exact=off", paths.log_setting, setting}};
    spec.queries = 100;
    spec.rounds = 1;
    spec.k = k;
    return spec;
}

static void count_finished(struct vb_pass *pass)
{
    ++*(int *)pass->context;
}

TEST(a_death_costs_one_case_and_the_rest_share_an_index)
{
    /* With k = 1 each query's neighbour is itself, so recall is the share of rows scanned. */
    const struct {
        struct vb_case spec;
        const char *status;
        double recall;
    } cases[] = {
        {case_with("effort=30", 1), "ok", 0.3},       {case_with("effort=100", 101), "failed", NAN},
        {case_with("effort=100", 5), "ok", 1},        {case_with("fault=crash", 1), "failed", NAN},
        {case_with("fault=error", 1), "failed", NAN}, {case_with("effort=70", 1), "ok", 0.7},
    };
    struct vb_pass passes[G_N_ELEMENTS(cases)];
    int finished = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        passes[i] = (struct vb_pass){
            .spec = &cases[i].spec, .count = 1, .finished = count_finished, .context = &finished};
    vb_pass_run(passes, G_N_ELEMENTS(passes), NULL);
    assert_int_equal(finished, G_N_ELEMENTS(cases));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const json_t *record = passes[i].record;
        assert_string_equal(json_string_value(json_object_get(record, "status")), cases[i].status);
        assert_int_equal(json_array_size(passes[i].samples), !isnan(cases[i].recall));
        if (!isnan(cases[i].recall))
            check_near(vb_json_number(record, "summary.recall"), cases[i].recall, 1e-12);
        vb_pass_clear(&passes[i]);
    }
    g_autofree char *log = NULL;
    assert_true(g_file_get_contents(paths.log, &log, NULL, NULL));
    g_auto(GStrv) between_builds = g_strsplit(log, "build", -1);
    assert_int_equal(g_strv_length(between_builds) - 1, 2);
}

TEST(one_tuning_serves_cases_that_differ_only_in_their_batch)
{
    struct vb_case specs[] = {case_with("effort=1", 1), case_with("effort=1", 1),
                              case_with("effort=1", 1)};
    specs[0].recall = specs[1].recall = 0.3;
    specs[1].batch = 4;
    specs[2].recall = 0.6;
    struct vb_pass passes[] = {{.spec = &specs[0]}, {.spec = &specs[1]}, {.spec = &specs[2]}};
    vb_pass_run(passes, G_N_ELEMENTS(passes), NULL);
    const json_t *first = json_object_get(passes[0].record, "tuning");
    for (size_t i = 0; i < G_N_ELEMENTS(passes); i++) {
        assert_int_equal(json_equal(json_object_get(passes[i].record, "tuning"), first), i < 2);
        assert_true(vb_json_number(passes[i].record, "summary.recall") >= specs[i].recall);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(passes); i++)
        vb_pass_clear(&passes[i]);
}

TEST(only_what_shapes_the_index_splits_a_group)
{
    struct vb_case first = case_with("effort=30", 1), searched = case_with("effort=50", 5);
    struct vb_case built = case_with("full-effort=50", 1);
    searched.threads = 2;
    g_autofree char *group = vb_case_group(&first), *same = vb_case_group(&searched);
    g_autofree char *other = vb_case_group(&built);
    assert_string_equal(group, same);
    assert_string_not_equal(group, other);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], VB_CHILD_COMMAND) == 0)
        return vb_child_main(NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_death_costs_one_case_and_the_rest_share_an_index),
        cmocka_unit_test(one_tuning_serves_cases_that_differ_only_in_their_batch),
        cmocka_unit_test(only_what_shapes_the_index_splits_a_group),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
