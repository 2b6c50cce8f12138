/* Each test lays out what one kind of machine shows under /sys/bus/event_source/devices. */
#include "check.h"

#include <ftw.h>
#include <glib/gstdio.h>

#include "base/clock.h"
#include "probe/bandwidth.h"

static char *pmus;
static struct vb_error error;

static int make_folder(void **state __attribute__((unused)))
{
    pmus = g_dir_make_tmp("vecbench-pmus-XXXXXX", NULL);
    return !pmus;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return g_remove(path);
}

static int remove_folder(void **state __attribute__((unused)))
{
    int status = nftw(pmus, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    g_free(pmus);
    return status;
}

/* `files` is "name text;name text...". */
static void put(const char *unit, const char *files)
{
    g_auto(GStrv) items = g_strsplit(files, ";", -1);
    for (char **item = items; *item; item++) {
        g_auto(GStrv) parts = g_strsplit(*item, " ", 2);
        g_autofree char *path = g_build_filename(pmus, unit, parts[0], NULL);
        g_autofree char *folder = g_path_get_dirname(path);
        g_autofree char *line = g_strconcat(parts[1], "\n", NULL);
        assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
        assert_true(g_file_set_contents(path, line, -1, NULL));
    }
}

#define FORMAT "format/event config:0-7;format/umask config:8-15;"
#define CAS \
    "events/cas_count_read event=0x04,umask=0x03;events/cas_count_write event=0x04,umask=0x0c"
#define FREE_RUNNING \
    "events/data_read event=0xff,umask=0x20;events/data_write event=0xff,umask=0x30"

/* `expected` lists "type cpu config direction bytes" for every event, in any order. */
static void check_events(const char *expected_source, const char *expected)
{
    const char *source = NULL;
    g_autoptr(GArray) events = vb_traffic_events(pmus, &source, &error);
    check_ok(events, error);
    assert_string_equal(source, expected_source);
    g_auto(GStrv) wanted = g_strsplit(expected, ";", -1);
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < events->len; i++) {
        const struct vb_traffic_event *event = &g_array_index(events, struct vb_traffic_event, i);
        g_hash_table_add(found, g_strdup_printf("%u %d %lx %c %g", event->type, event->cpu,
                                                event->config[0], "rw"[event->direction],
                                                event -> bytes_per_count));
    }
    assert_int_equal(events->len, g_strv_length(wanted));
    for (char **line = wanted; *line; line++)
        check(g_hash_table_contains(found, *line), "no event '%s'", *line);
}

static void check_unavailable(const char *reason)
{
    check_refused(vb_bandwidth_open(pmus, &error), error, reason);
    assert_int_equal(error.kind, VB_ERROR_UNSUPPORTED);
}

TEST(intel_server_counts_every_controller_and_socket_once)
{
    put("uncore_imc_0", FORMAT CAS ";type 20;cpumask 0,28");
    put("uncore_imc_11", FORMAT CAS ";type 21;cpumask 0-1;events/cas_count_read.unit MiB;"
                                    "events/cas_count_read.scale 3.0517578125e-5");
    put("uncore_imc_free_running_0", FORMAT FREE_RUNNING ";type 22;cpumask 0");
    check_events("uncore_imc", "20 0 304 r 64;20 28 304 r 64;20 0 c04 w 64;20 28 c04 w 64;"
                               "21 0 304 r 32;21 1 304 r 32;21 0 c04 w 64;21 1 c04 w 64");
}

TEST(intel_subchannels_are_summed)
{
    put("uncore_imc_0", FORMAT "type 9;cpumask 0;events/cas_count_read_sch0 event=0x05,umask=0xcf;"
                               "events/cas_count_read_sch1 event=0x06,umask=0xcf;"
                               "events/cas_count_write_sch0 event=0x05,umask=0xf0;"
                               "events/cas_count_write_sch1 event=0x06,umask=0xf0");
    check_events("uncore_imc", "9 0 cf05 r 64;9 0 cf06 r 64;9 0 f005 w 64;9 0 f006 w 64");
}

TEST(intel_clients)
{
    put("uncore_imc_0", FORMAT "type 7;cpumask 0");
    put("uncore_imc_free_running_0", FORMAT FREE_RUNNING ";type 8;cpumask 0");
    check_events("uncore_imc_free_running", "8 0 20ff r 64;8 0 30ff w 64");
    put("uncore_imc", FORMAT "type 6;cpumask 0;events/data_reads event=0x01;"
                             "events/data_writes event=0x02");
    check_events("uncore_imc", "6 0 1 r 64;6 0 2 w 64");
}

TEST(amd_uses_its_memory_controllers_and_never_the_fabric)
{
    put("amd_df", "type 11;cpumask 0;format/event config:0-7,32-37;format/umask config:8-15,24-27");
    check_unavailable("no memory controller counters");
    put("amd_umc_3", "type 12;cpumask 96;format/event config:0-7;format/rdwrmask config:8-9");
    check_events("amd_umc", "12 96 10a r 64;12 96 20a w 64");
}

TEST(a_term_may_be_split_over_two_fields)
{
    put("uncore_imc_0", FORMAT CAS ";type 20;cpumask 0;format/umask config:8-10,32");
    check_events("uncore_imc", "20 0 304 r 64;20 0 100000404 w 64");
}

TEST(a_unit_that_cannot_be_understood_gives_no_number)
{
    static const char *const faults[][2] = {
        {"cpumask 3-1", "type and cpumask"},
        {"type many", "type and cpumask"},
        {"format/umask config:8", "cannot encode 'umask'"},
        {"format/umask config:60-70", "cannot encode 'umask'"},
        {"events/cas_count_read event=?", "cannot encode 'event'"},
        {"events/cas_count_read.scale 2;events/cas_count_read.unit Joules", "unknown scale"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        put("uncore_imc_0", FORMAT CAS ";type 20;cpumask 0");
        put("uncore_imc_0", faults[i][0]);
        check_unavailable(faults[i][1]);
    }
}

TEST(absent_counters_read_as_nan)
{
    check_unavailable("virtual machines hide them");
    put("uncore_imc_0", FORMAT CAS ";type 2000000000;cpumask 0");
    check_unavailable("cannot open the uncore_imc counters");
    vb_bandwidth_start(NULL);
    struct vb_traffic traffic = vb_bandwidth_stop(NULL);
    assert_true(isnan(traffic.read) && isnan(traffic.written));
}

/* The kernel's software clock (type 1, event 0) stands in for a controller: it counts ns. */
TEST(counts_become_bytes)
{
    put("uncore_imc_0", FORMAT "type 1;cpumask 0;events/cas_count_read event=0;"
                               "events/cas_count_write event=0;events/cas_count_write.unit MiB;"
                               "events/cas_count_write.scale 1.52587890625e-5");
    struct vb_bandwidth *bandwidth = vb_bandwidth_open(pmus, &error);
    if (!bandwidth)
        skip();
    g_usleep(20000);
    uint64_t before = vb_now_ns();
    vb_bandwidth_start(bandwidth);
    g_usleep(20000);
    struct vb_traffic traffic = vb_bandwidth_stop(bandwidth);
    double most_ns = 1.01 * (double)(vb_now_ns() - before), least_ns = 0.99 * 20e6;
    vb_bandwidth_close(bandwidth);
    assert_true(traffic.read >= 64 * least_ns && traffic.read <= 64 * most_ns);
    assert_true(traffic.written >= 16 * least_ns && traffic.written <= 16 * most_ns);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(intel_server_counts_every_controller_and_socket_once),
        IN_FOLDER(intel_subchannels_are_summed),
        IN_FOLDER(intel_clients),
        IN_FOLDER(amd_uses_its_memory_controllers_and_never_the_fabric),
        IN_FOLDER(a_term_may_be_split_over_two_fields),
        IN_FOLDER(a_unit_that_cannot_be_understood_gives_no_number),
        IN_FOLDER(absent_counters_read_as_nan),
        IN_FOLDER(counts_become_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
