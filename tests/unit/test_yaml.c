#include "check.h"

#include "base/yaml.h"

static struct vb_yaml *parse(const char *text, struct vb_error *error)
{
    return vb_yaml_parse("x.yaml", text, strlen(text), error);
}

TEST(nodes_keep_their_text_and_line)
{
    struct vb_error error = {0};
    g_autoptr(vb_yaml) root = parse("\xef\xbb\xbf"
                                    "a_b: 010\r\n\r\nlist:\r\n  - no\r\n  - 'null'\r\n  - ~\r\n",
                                    &error);
    check_ok(root, error);
    assert_string_equal(vb_yaml_get(root, "a-b")->text, "010");
    const struct vb_yaml *list = vb_yaml_get(root, "list");
    assert_int_equal(list->line, 3);
    assert_int_equal(list->items[1]->line, 5);
    assert_string_equal(list->items[1]->text, "null");
    assert_int_equal(list->items[2]->kind, VB_YAML_NULL);
    g_autofree char *text = vb_yaml_format(root);
    assert_string_equal(text, "a_b: 010\nlist: [no, 'null', null]\n");
}

TEST(aliases_and_merges_are_expanded)
{
    struct vb_error error = {0};
    g_autoptr(vb_yaml) root = parse("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\n", &error);
    check_ok(root, error);
    g_autofree char *text = vb_yaml_format(vb_yaml_get(root, "b"));
    assert_string_equal(text, "y: 3\nx: 1\n");
}

TEST(bad_files_are_refused_with_their_line)
{
    static const char *const cases[][2] = {
        {"a-b: 1\nc: 2\na_b: 3", "x.yaml:3: duplicate key 'a_b', first on line 1"},
        {"a: &a [*a]", "x.yaml:1: *a names no anchor"},
        {"a: 1\n---\nb: 2", "x.yaml:3: a second document"},
        {"a: !!python/object 1", "tags such as"},
        {"a:\n\tb: 1", "x.yaml:2: a tab"},
        {"a:\xc2\xa0x\nb: 1", "x.yaml:1: a no-break space"},
        {"a: 1\nb: \xe9t\xe9", "x.yaml:2: invalid"},
        {"a: \"x\\0y\"", "zero byte"},
        {"a: [1, 2\nb: 3", "from line 1"},
        {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]", "32 deep"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct vb_error error = {0};
        check_refused(parse(cases[i][0], &error), error, cases[i][1]);
    }
}

TEST(an_alias_bomb_is_refused)
{
    g_autoptr(GString) text = g_string_new("a0: &a0 [x, x]\n");
    for (int i = 1; i < 30; i++)
        g_string_append_printf(text, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    struct vb_error error = {0};
    check_refused(parse(text->str, &error), error, "with aliases expanded");
}

TEST(a_map_fills_an_option_table)
{
    static const struct vb_option table[] = {{.name = "rows", .type = VB_OPTION_COUNT}, {0}};
    struct vb_error error = {0};
    uint64_t rows = 0;
    g_autoptr(vb_yaml) root = parse("rows: 1e6\nshape: [1]", &error);
    check_ok(root, error);
    check_ok(vb_yaml_set_options(root, table, &rows, (const char *[]){"shape", NULL}, &error),
             error);
    assert_int_equal(rows, 1000000);
    check_refused(vb_yaml_set_options(root, table, &rows, (const char *[]){"shapes", NULL}, &error),
                  error, "x.yaml:2: unknown key 'shape'; did you mean 'shapes'?");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nodes_keep_their_text_and_line),
        cmocka_unit_test(aliases_and_merges_are_expanded),
        cmocka_unit_test(bad_files_are_refused_with_their_line),
        cmocka_unit_test(an_alias_bomb_is_refused),
        cmocka_unit_test(a_map_fills_an_option_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
