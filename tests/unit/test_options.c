#include "check.h"

#include "base/options.h"
#include "base/quantity.h"

TEST(counts_are_read_as_people_type_them)
{
    static const struct {
        const char *text;
        uint64_t value;
    } good[] = {{"010", 10},      {"100K", 100000},       {"1.1m", 1100000},
                {"1e6", 1000000}, {"1_000_000", 1000000}, {"18446744073709551615", UINT64_MAX}};
    static const char *const bad[] = {"",    "-1",  "1.5", "1,000", "0x10",
                                      "nan", "10q", "_1",  "1e30",  "18446744073709551616"};
    uint64_t value = 0;
    for (size_t i = 0; i < sizeof good / sizeof *good; i++)
        check(vb_parse_count(good[i].text, &value) && value == good[i].value, "%s", good[i].text);
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        check(!vb_parse_count(bad[i], &value), "accepted '%s'", bad[i]);
}

TEST(sizes_and_times_take_units)
{
    uint64_t bytes = 0;
    double seconds = 0;
    assert_true(vb_parse_bytes("512 MiB", &bytes) && bytes == 536870912);
    assert_true(vb_parse_bytes("2GB", &bytes) && bytes == 2000000000);
    assert_true(vb_parse_seconds("10m", &seconds) && seconds == 600);
    assert_true(vb_parse_seconds("250ms", &seconds) && seconds == 0.25);
    assert_false(vb_parse_seconds("-1s", &seconds));
}

TEST(a_table_checks_ranges_and_suggests_names)
{
    uint64_t threads = 0;
    static const struct vb_option table[] = {
        {.name = "build-threads", .type = VB_OPTION_COUNT, .min = 1, .max = 8, .fallback = "2"},
        {0}};
    struct vb_error error = {0};
    check_ok(vb_options_set_defaults(table, &threads, &error), error);
    assert_int_equal(threads, 2);
    assert_ptr_equal(vb_option_find(table, "build_threads"), table);
    check_refused(vb_option_set(table, &threads, "9", &error), error, "above the maximum, 8");
    check_refused(vb_option_set(table, &threads, "0", &error), error, "below the minimum, 1");
    check_refused(vb_option_require(table, "key", "bild-thread", &error), error,
                  "did you mean 'build-threads'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_are_read_as_people_type_them),
        cmocka_unit_test(sizes_and_times_take_units),
        cmocka_unit_test(a_table_checks_ranges_and_suggests_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
