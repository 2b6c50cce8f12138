#include "check.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/random.h"
#include "measure/loop.h"
#include "results/stats.h"

enum {
    MAX_ROWS = 40,
    MAX_CALLS = 2000
};

/* An engine that answers each query with its only value, which is its row. */
static struct {
    atomic_uint asked[MAX_ROWS], calls, short_calls, open_clients;
    uint64_t called_ns[MAX_CALLS];
    size_t batch;
    unsigned failing_call;
} seen;

static void *open_client(void *index, struct vb_error *error)
{
    (void)error;
    seen.open_clients++;
    return index;
}

static void close_client(void *client)
{
    (void)client;
    seen.open_clients--;
}

static bool echo(void *client, const struct vb_search *call, struct vb_error *error)
{
    (void)client;
    unsigned number = seen.calls++;
    seen.called_ns[number] = vb_now_ns();
    seen.short_calls += call->queries->rows != seen.batch;
    for (uint64_t i = 0; i < call->queries->rows; i++) {
        int32_t row = *(const int32_t *)vb_matrix_row(call->queries, i);
        seen.asked[row]++;
        call->ids[i * call->k] = row;
    }
    return number + 1 != seen.failing_call || VB_FAIL(error, "broken");
}

static bool run(struct vb_load load, uint64_t rows, unsigned failing_call, struct vb_round *round,
                struct vb_error *error)
{
    static const struct vb_engine engine = {
        .name = "echo", .open_client = open_client, .close_client = close_client, .search = echo};
    int32_t values[MAX_ROWS];
    for (int32_t i = 0; i < MAX_ROWS; i++)
        values[i] = i;
    load.queries = &(struct vb_matrix){
        .data = values, .rows = rows, .dim = 1, .stride = sizeof *values, .dtype = VB_INT32};
    load.k = 2;
    memset(&seen, 0, sizeof seen);
    seen.batch = load.batch;
    seen.failing_call = failing_call;
    bool ok = vb_loop_run(&(struct vb_index){&engine, &seen}, &load, round, error);
    assert_int_equal(seen.open_clients, 0);
    return ok;
}

TEST(every_query_is_asked_once_and_its_answer_kept)
{
    struct vb_random random = vb_random_stream(1, 0);
    for (int repeat = 0; repeat < 100; repeat++) {
        uint64_t rows = 1 + vb_random_below(&random, MAX_ROWS);
        check(rows > 0, "no rows");
        struct vb_load load = {.first = vb_random_below(&random, rows),
                               .count = 1 + vb_random_below(&random, 200),
                               .batch = 1 + vb_random_below(&random, 50),
                               .threads = 1 + vb_random_below(&random, 4)};
        struct vb_error error = {0};
        VB_AUTO_ROUND round = {0};
        check_ok(run(load, rows, 0, &round, &error), error);
        assert_int_equal(seen.calls, (load.count + load.batch - 1) / load.batch);
        assert_int_equal(seen.short_calls, load.count % load.batch != 0);
        assert_int_equal(round.answers.rows, MIN(rows, load.count));
        for (uint64_t i = 0; i < rows; i++)
            assert_int_equal(seen.asked[(load.first + i) % rows],
                             load.count / rows + (i < load.count % rows));
        for (uint64_t i = 0; i < round.answers.rows; i++) {
            assert_int_equal(round.answers.ids[2 * i], (load.first + i) % rows);
            assert_int_equal(round.answers.ids[2 * i + 1], -1);
        }
    }
}

TEST(a_failed_call_or_an_absent_cpu_ends_the_round)
{
    struct vb_error error = {0};
    struct vb_load load = {.count = 1000, .batch = 1, .threads = 1};
    VB_AUTO_ROUND broken = {0};
    VB_AUTO_ROUND misplaced = {0};
    check_refused(run(load, 10, 5, &broken, &error), error, "echo: broken");
    assert_int_equal(seen.calls, 5);
    load.threads = 2;
    load.cpus = (const int[]){-1, 1023};
    check_refused(run(load, 10, 0, &misplaced, &error), error, "CPU 1023");
    assert_int_equal(seen.calls, 0);
}

/* A call's start less its wait is when it was due, however late the machine ran it. */
static double median_gap_ns(enum vb_arrivals arrivals)
{
    struct vb_load load = {
        .count = MAX_CALLS, .batch = 1, .threads = 1, .rate = 20000, .arrivals = arrivals};
    struct vb_error error = {0};
    VB_AUTO_ROUND round = {0};
    check_ok(run(load, 10, 0, &round, &error), error);
    assert_true(round.seconds >= 0.0999);
    double gaps[MAX_CALLS], previous = 0;
    for (size_t i = 0; i < MAX_CALLS; i++) {
        double due = (double)(seen.called_ns[i] - (round.latency_ns[i] - round.service_ns[i]));
        gaps[i] = due - previous;
        previous = due;
    }
    return vb_median(gaps + 1, MAX_CALLS - 1);
}

TEST(arrivals_are_even_or_exponential)
{
    check_near(median_gap_ns(VB_ARRIVALS_EVEN), 50000, 2000);
    check_near(median_gap_ns(VB_ARRIVALS_POISSON), 50000 * M_LN2, 4000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_query_is_asked_once_and_its_answer_kept),
        cmocka_unit_test(a_failed_call_or_an_absent_cpu_ends_the_round),
        cmocka_unit_test(arrivals_are_even_or_exponential),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
