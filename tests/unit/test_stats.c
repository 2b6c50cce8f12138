#include "check.h"

#include "base/random.h"
#include "results/record.h"

/* 0.99 given to a routine that expects 0 to 100 would make p99 nearly the minimum. */
TEST(p99_of_one_to_a_hundred_is_99)
{
    uint64_t ns[100];
    for (uint64_t i = 0; i < 100; i++)
        ns[i] = (i * 37 % 100 + 1) * 1000000;
    struct vb_distribution us = vb_latency_distribution(ns, 100);
    check_near(us.min, 1e3, 0);
    check_near(us.p50, 50e3, 0);
    check_near(us.p95, 95e3, 0);
    check_near(us.p99, 99e3, 0);
    check_near(us.p999, 100e3, 0);
    check_near(us.mean, 50.5e3, 0);
}

TEST(ranks_are_free_of_rounding)
{
    assert_int_equal(vb_percentile_index(41000, 99.9) + 1, 40959);
    assert_int_equal(vb_percentile_index(7, 0), 0);
    assert_int_equal(vb_percentile_index(7, 100), 6);
    for (size_t count = 1000; count < 60000; count += 125)
        for (size_t tenths = 1; tenths <= 1000; tenths++)
            assert_int_equal(vb_percentile_index(count, (double)tenths / 10) + 1,
                             (count * tenths + 999) / 1000);
}

TEST(recall_percentiles_count_from_the_best)
{
    double recalls[101] = {0.2, NAN, 0.5};
    for (size_t i = 3; i < 101; i++)
        recalls[i] = 1;
    struct vb_distribution recall = vb_recall_distribution(recalls, 101);
    check_near(recall.p50, 1, 0);
    check_near(recall.p99, 0.5, 0);
    check_near(recall.p999, 0.2, 0);
    check_near(recall.mean, 0.987, 1e-12);
    assert_true(json_is_null(vb_json_distribution(vb_recall_distribution(recalls, 0))));
}

TEST(students_t_matches_the_tables)
{
    check_near(vb_student_t(0.95, 1), 12.7062, 1e-4);
    check_near(vb_student_t(0.95, 2), 4.3027, 1e-4);
    check_near(vb_student_t(0.95, 4), 2.7764, 1e-4);
    check_near(vb_student_t(0.99, 4), 4.6041, 1e-4);
    check_near(vb_student_t(0.95, 9), 2.2622, 1e-4);
    check_near(vb_student_t(0.999, 30), 3.6460, 1e-4);
    check_near(vb_student_t(0.95, 100000), 1.96, 0.015);
}

static struct vb_estimate draw(struct vb_random *random, size_t count, double median, double noise)
{
    double values[30];
    for (size_t i = 0; i < count; i++) {
        double radius = sqrt(-2 * log(1 - vb_random_unit(random)));
        values[i] = median * exp(noise * radius * cos(2 * M_PI * vb_random_unit(random)));
    }
    return vb_estimate(values, count);
}

TEST(intervals_cover_the_truth_95_times_in_100)
{
    static const size_t counts[] = {2, 3, 5, 10, 30};
    struct vb_random random = vb_random_stream(1, 0);
    for (size_t c = 0; c < sizeof counts / sizeof *counts; c++) {
        double medians = 0, ratios = 0;
        for (int trial = 0; trial < 10000; trial++) {
            struct vb_estimate a = draw(&random, counts[c], 300, 0.1);
            struct vb_estimate b = draw(&random, 5, 100, 0.03);
            struct vb_ratio ratio = vb_estimate_ratio(&a, &b, 0.95);
            medians += a.low <= 300 && 300 <= a.high;
            ratios += ratio.low <= 3 && 3 <= ratio.high;
        }
        check_near(medians / 10000, 0.962, 0.018);
        check_near(ratios / 10000, 0.962, counts[c] > 2 ? 0.018 : 0.04);
    }
}

TEST(one_value_has_no_interval)
{
    struct vb_estimate one = vb_estimate((double[]){5}, 1), two = vb_estimate((double[]){4, 6}, 2);
    check_near(one.median, 5, 0);
    assert_true(isnan(one.low) && isnan(vb_estimate_ratio(&one, &two, 0.95).high));
}

static json_t *pass_of(const char *status, double build, double slow, double fast)
{
    return json_pack("{ss ss si s{sf} s{si} s[s] s[{si sf s{sf sf}} {si sf s{sf sf}}]}", "record",
                     "pass", "status", status, "pass", 0, "build", "seconds", build, "memory",
                     "peak_rss_bytes", (int)build, "flags", "noisy", "rounds", "queries", 10, "qps",
                     slow, "latency_us", "min", 1 / slow, "max", 9 / slow, "queries", 10, "qps",
                     fast, "latency_us", "min", 1 / fast, "max", 9 / fast);
}

TEST(each_process_counts_once)
{
    json_auto_t *passes = json_pack("[ooo]", pass_of("ok", 1, 99, 101), pass_of("ok", 9, 100, 102),
                                    pass_of("ok", 2, 101, 103));
    json_auto_t *merged = vb_case_merge(passes);
    assert_true(vb_record_is(merged, "case") && !json_object_get(merged, "pass"));
    assert_string_equal(json_string_value(vb_json_find(merged, "spread.basis")), "passes");
    check_near(vb_json_number(merged, "spread.qps.n"), 3, 0);
    check_near(vb_json_number(merged, "summary.qps"), 101, 0);
    check_near(vb_json_number(merged, "spread.qps.high"), 104.1, 0.1);
    check_near(vb_json_number(merged, "summary.queries"), 60, 0);
    check_near(vb_json_number(merged, "summary.latency_us.min"), 1 / 103.0, 0);
    check_near(vb_json_number(merged, "summary.latency_us.max"), 9 / 99.0, 0);
    check_near(vb_json_number(merged, "build.seconds"), 2, 0);
    check_near(vb_json_number(merged, "memory.peak_rss_bytes"), 9, 0);
    assert_int_equal(json_array_size(json_object_get(merged, "flags")), 0);
}

TEST(a_bad_pass_decides_and_disagreement_is_noise)
{
    json_auto_t *passes =
        json_pack("[oo]", pass_of("ok", 1, 100, 100), pass_of("wrong", 1, 120, 120));
    json_auto_t *merged = vb_case_merge(passes);
    assert_string_equal(json_string_value(json_object_get(merged, "status")), "wrong");
    assert_true(vb_json_lists(json_object_get(merged, "flags"), "noisy"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(p99_of_one_to_a_hundred_is_99),
        cmocka_unit_test(ranks_are_free_of_rounding),
        cmocka_unit_test(recall_percentiles_count_from_the_best),
        cmocka_unit_test(students_t_matches_the_tables),
        cmocka_unit_test(intervals_cover_the_truth_95_times_in_100),
        cmocka_unit_test(one_value_has_no_interval),
        cmocka_unit_test(each_process_counts_once),
        cmocka_unit_test(a_bad_pass_decides_and_disagreement_is_noise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
