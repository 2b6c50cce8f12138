/* On a machine of 64 CPUs, which the two functions below stand in for. */
#include <sched.h>
#include <sys/sysinfo.h>

#include "check.h"
#include "collection/view_lock.h"

enum {
    CPUS = 64,
    CACHE_LINE = 64
};

static int running_on;

int get_nprocs_conf(void)
{
    return CPUS;
}

int sched_getcpu(void)
{
    return running_on;
}

TEST(searches_on_different_cpus_write_to_no_common_cache_line)
{
#if VB_HAVE_LMDB
    static struct vb_view_lock view;
    vb_view_lock_init(&view);
    pthread_rwlock_t *stripes[CPUS];
    for (running_on = 0; running_on < CPUS; running_on++) {
        stripes[running_on] = vb_view_share(&view);
        for (int other = 0; other < running_on; other++)
            assert_true(labs((char *)stripes[running_on] - (char *)stripes[other]) >=
                        (long)sizeof(pthread_rwlock_t) + CACHE_LINE);
        pthread_rwlock_unlock(stripes[running_on]);
    }
    vb_view_lock(&view);
    for (int cpu = 0; cpu < CPUS; cpu++)
        assert_int_not_equal(pthread_rwlock_tryrdlock(stripes[cpu]), 0);
    vb_view_unlock(&view);
    vb_view_lock_clear(&view);
#else
    skip();
#endif
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(searches_on_different_cpus_write_to_no_common_cache_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
