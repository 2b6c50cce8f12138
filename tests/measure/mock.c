/* A plug-in engine for testing the harness: brute-force l2, with delays and faults on request. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "vecbench/engine.h"

#ifndef MOCK_ABI
#define MOCK_ABI VB_ENGINE_ABI
#endif

enum fault {
    NONE,
    CRASH,
    HANG,
    EXIT,
    KILLED,
    ERROR,
    SILENT_ERROR,
    CRASH_IN_BUILD,
    HANG_IN_BUILD,
    LIE,
    IGNORE_FILTER,
    BAD_ID,
    REPEAT,
    CHATTER,
    ROUND,
    ERROR_IN_REBUILD,
};

static const char *const faults[] = {"none",
                                     "crash",
                                     "hang",
                                     "exit",
                                     "killed",
                                     "error",
                                     "silent-error",
                                     "crash-in-build",
                                     "hang-in-build",
                                     "lie",
                                     "ignore-filter",
                                     "bad-id",
                                     "repeat",
                                     "chatter",
                                     "round",
                                     "error-in-rebuild",
                                     NULL};

struct params {
    int fault;
    bool exact;
    double delay, stall, work, build_delay;
    uint64_t effort, full_effort, allocate, map_bytes;
    const char *map, *log;
};

#define ROW(flag, kind, field) \
    .name = (flag), .type = VB_OPTION_##kind, .offset = offsetof(struct params, field)

/* clang-format off */
static const struct vb_option options[] = {
    {ROW("fault", CHOICE, fault), .choices = faults, .fallback = "none",
     .flags = VB_OPTION_SEARCH_TIME},
    {ROW("exact", SWITCH, exact), .fallback = "on"},
    {ROW("effort", COUNT, effort), .fallback = "1000", .min = 1, .max = 1000,
     .flags = VB_OPTION_SEARCH_TIME, .help = "scans this many of every full-effort rows"},
    {ROW("full-effort", COUNT, full_effort), .fallback = "1000", .min = 1},
    {ROW("delay", SECONDS, delay), .help = "sleeps in every call"},
    {ROW("stall", SECONDS, stall), .help = "sleeps for a query whose first value is negative"},
    {ROW("work", SECONDS, work), .help = "CPU time that each of two workers spends on a call"},
    {ROW("build-delay", SECONDS, build_delay)},
    {ROW("allocate", BYTES, allocate)},
    {ROW("map", TEXT, map)},
    {ROW("map-bytes", BYTES, map_bytes)},
    {ROW("log", TEXT, log), .help = "gets a line for each build, load and call"},
    {0},
};
/* clang-format on */

struct mock {
    struct params params;
    struct vb_matrix base;
    cpu_set_t cpus; /* of the process, before any client was pinned */
    void *memory;
    int log;
};

static void sleep_for(double seconds)
{
    long long ns = (long long)(seconds * 1e9);
    if (ns)
        nanosleep(&(struct timespec){ns / 1000000000, ns % 1000000000}, NULL);
}

static void *create(const struct vb_engine_setup *setup, const struct vb_engine_params *params,
                    struct vb_error *error)
{
    (void)setup, (void)error;
    struct mock *mock = calloc(1, sizeof *mock);
    mock->params = *(const struct params *)params->values;
    mock->log = mock->params.log ? open(mock->params.log, O_WRONLY | O_CREAT | O_APPEND, 0666) : -1;
    sched_getaffinity(0, sizeof mock->cpus, &mock->cpus);
    if (mock->params.allocate)
        mock->memory = memset(malloc(mock->params.allocate), 1, mock->params.allocate);
    int fd = mock->params.map ? open(mock->params.map, O_RDONLY) : -1;
    if (fd >= 0 && mmap(NULL, mock->params.map_bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, fd,
                        0) == MAP_FAILED)
        abort();
    return mock;
}

static bool build(void *index, const struct vb_matrix *base, struct vb_error *error)
{
    static int builds;
    struct mock *mock = index;
    if (mock->params.fault == ERROR_IN_REBUILD && builds++ == 1)
        return VB_FAIL(error, "the disk is on fire");
    mock->base = *base;
    if (mock->log >= 0)
        dprintf(mock->log, "build %d %d\n", getpid(), CPU_COUNT(&mock->cpus));
    if (mock->params.fault == CRASH_IN_BUILD)
        abort();
    sleep_for(mock->params.fault == HANG_IN_BUILD ? 1e3 : mock->params.build_delay);
    return true;
}

static bool save(void *index, const char *path, struct vb_error *error)
{
    (void)index;
    FILE *file = fopen(path, "w");
    return (file && fputs("mock", file) >= 0 && fclose(file) == 0) || VB_FAIL(error, "cannot save");
}

static bool load(void *index, const char *path, const struct vb_matrix *base,
                 struct vb_error *error)
{
    (void)path, (void)error;
    struct mock *mock = index;
    mock->base = *base;
    if (mock->log >= 0)
        dprintf(mock->log, "load %d\n", getpid());
    return true;
}

static bool tune(void *index, const struct vb_engine_params *params, struct vb_error *error)
{
    (void)error;
    ((struct mock *)index)->params = *(const struct params *)params->values;
    return true;
}

static void *work(void *index)
{
    const struct mock *mock = index;
    sched_setaffinity(0, sizeof mock->cpus, &mock->cpus);
    for (struct timespec used = {0}; (double)used.tv_nsec * 1e-9 < mock->params.work;)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return NULL;
}

static double distance(const struct mock *mock, const float *query, uint64_t row)
{
    const float *values = vb_matrix_row(&mock->base, row);
    double sum = 0;
    for (size_t i = 0; i < mock->base.dim; i++)
        sum += ((double)query[i] - values[i]) * ((double)query[i] - values[i]);
    return mock->params.fault == ROUND ? (float)sum : sum;
}

static void find_nearest(const struct mock *mock, const float *query, const struct vb_search *call,
                         int64_t *ids)
{
    const uint8_t *filter = mock->params.fault == IGNORE_FILTER ? NULL : call->filter;
    double best[128];
    size_t found = 0;
    for (uint64_t row = 0; row < mock->base.rows; row++) {
        if (row % mock->params.full_effort >= mock->params.effort ||
            (filter && !vb_filter_passes(filter, row)))
            continue;
        double here = distance(mock, query, row);
        size_t at = found < call->k ? found++ : found;
        for (; at > 0 && here <= best[at - 1]; at--) /* ties go to the highest id, unlike truth */
            if (at < call->k)
                best[at] = best[at - 1], ids[at] = ids[at - 1];
        if (at < call->k)
            best[at] = here, ids[at] = (int64_t)row;
    }
    while (found < call->k)
        ids[found++] = -1;
}

static bool misbehave(int fault, struct vb_error *error)
{
    if (fault == CRASH)
        abort();
    if (fault == HANG)
        sleep_for(1e3);
    if (fault == EXIT)
        _exit(0);
    if (fault == KILLED)
        raise(SIGKILL);
    if (fault == CHATTER)
        puts("chatter");
    return fault == ERROR ? VB_FAIL(error, "the disk is on fire") : fault != SILENT_ERROR;
}

static bool search(void *index, const struct vb_search *call, struct vb_error *error)
{
    const struct mock *mock = index;
    const struct params *params = &mock->params;
    if (mock->log >= 0)
        dprintf(mock->log, "call %d %d %zu %zu %g\n", getpid(), sched_getcpu(),
                (size_t)params->effort, (size_t)call->queries->rows, *(float *)call->queries->data);
    if (!misbehave(params->fault, error))
        return false;
    if (params->work > 0) {
        pthread_t workers[2];
        for (int i = 0; i < 2; i++)
            pthread_create(&workers[i], NULL, work, index);
        for (int i = 0; i < 2; i++)
            pthread_join(workers[i], NULL);
    }
    sleep_for(params->delay);
    for (uint64_t row = 0; row < call->queries->rows; row++) {
        const float *query = vb_matrix_row(call->queries, row);
        int64_t *ids = call->ids + row * call->k;
        sleep_for(query[0] < 0 ? params->stall : 0);
        find_nearest(mock, query, call, ids);
        if (params->fault == LIE || params->fault == BAD_ID)
            ids[0] = params->fault == LIE ? -1 : (int64_t)mock->base.rows;
        for (size_t i = 1; params->fault == REPEAT && i < call->k; i++)
            ids[i] = ids[0];
    }
    return true;
}

static void describe(void *index, struct vb_index_facts *facts)
{
    *facts = (struct vb_index_facts){.exact = ((struct mock *)index)->params.exact,
                                     .bytes = 1234,
                                     .scanned = "float32",
                                     .version = "7.0",
                                     .revision = "abc123"};
}

static void destroy(void *index)
{
    free(((struct mock *)index)->memory);
    free(index);
}

const struct vb_engine *const *vb_plugin_engines(void)
{
    static const struct vb_engine mock = {.abi = MOCK_ABI,
                                          .flags = VB_ENGINE_FILTERS,
                                          .name = "mock",
                                          .summary = "for tests",
                                          .metrics = 1 << VB_L2,
                                          .options = options,
                                          .params_size = sizeof(struct params),
                                          .create = create,
                                          .build = build,
                                          .tune = tune,
                                          .search = search,
                                          .save = save,
                                          .load = load,
                                          .describe = describe,
                                          .destroy = destroy};
    static const struct vb_engine *const engines[] = {&mock, NULL};
    return engines;
}
