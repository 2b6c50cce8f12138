#include "measure/loop.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/matrix.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/threads.h"
#include "probe/placement.h"
#include "probe/tree.h"

enum {
    CACHE_LINE = 64,
    MOST_REJECTIONS = 50, /* in a row, for one client: the server then refuses them all */
    MOST_TIMEOUTS = 3,    /* or has stalled */
    CLAIM_NS = 5000,
    SPIN_NS = 300000, /* a sleeping thread can wake this late, so it spins for the last stretch */
    LEAD_NS = 1000000 /* a schedule starts this long after the clients are released */
};

enum stage {
    OPENING,
    STARTED,
    ENDED,
};

struct shared {
    /* The next call. Every client writes it, so it has a cache line to itself. */
    char before[CACHE_LINE];
    atomic_uint_fast64_t cursor;
    char after[CACHE_LINE];

    const struct vb_index *index;
    const struct vb_load *load;
    struct vb_round *round;
    struct vb_matrix queries; /* with room for a batch that runs past the last row */
    uint64_t answered_calls;  /* the calls whose answers are kept */
    bool may_spin;

    GMutex lock;
    GCond arrived, released;
    unsigned waiting;
    enum stage stage;
    uint64_t start_ns; /* of the schedule */
    atomic_uint begun, finished;
    double cpu_before, cpu_after;
    bool failed;
    struct vb_error *error;
};

struct client {
    struct shared *shared;
    pthread_t thread;
    unsigned number;
    void *state;
    int64_t *spare_ids;
    uint64_t began_ns, finished_ns, spun_ns;
    struct vb_time_parts parts;
    unsigned rejections, timeouts; /* since its last answer */
    struct vb_error error;
};

/* Keeps the first error, and leaves no call for any client to take. */
static void fail(struct shared *shared, const struct vb_error *error)
{
    atomic_store(&shared->cursor, shared->round->calls);
    g_mutex_lock(&shared->lock);
    if (!shared->failed)
        *shared->error = *error;
    shared->failed = true;
    g_mutex_unlock(&shared->lock);
}

/* Whether the client may go on after a failed request. */
static bool tolerate(struct client *client)
{
    struct vb_error *error = &client->error;
    if (error->kind == VB_ERROR_REJECTED || error->kind == VB_ERROR_TIMED_OUT) {
        ++*(error->kind == VB_ERROR_REJECTED ? &client->rejections : &client->timeouts);
        if (client->rejections < MOST_REJECTIONS && client->timeouts < MOST_TIMEOUTS)
            return true;
        vb_error_prefix(error, "%u requests in a row failed",
                        client->rejections + client->timeouts);
    }
    return vb_engine_failed(client->shared->index->engine, "search", error);
}

static void count_failure(struct client *client, uint64_t call)
{
    struct shared *shared = client->shared;
    g_mutex_lock(&shared->lock);
    shared->round->failures++;
    shared->round->timeouts += client->error.kind == VB_ERROR_TIMED_OUT;
    shared->round->failure = client->error;
    if (call < shared->answered_calls)
        shared->round->failed[call] = true;
    g_mutex_unlock(&shared->lock);
    client->error.kind = VB_ERROR_NONE;
}

static void wait_until(struct client *client, uint64_t due)
{
    uint64_t wake = client->shared->may_spin ? due - SPIN_NS : due, now = vb_now_ns();
    for (; now < wake; now = vb_now_ns()) {
        struct timespec at = {(time_t)(wake / 1000000000U), (long)(wake % 1000000000U)};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &at, NULL);
    }
    client->spun_ns += now < due ? due - now : 0;
    while (now < due)
        now = vb_now_ns();
}

/* Returns the time that the engine took over them all. */
static uint64_t make_calls(struct client *client, uint64_t first, uint64_t end)
{
    struct shared *shared = client->shared;
    const struct vb_load *load = shared->load;
    const struct vb_round *round = shared->round;
    const struct vb_engine *engine = shared->index->engine;
    struct vb_matrix batch = vb_matrix_slice(&shared->queries, 0, 0);
    struct vb_search work = {.queries = &batch, .k = load->k, .parts = &client->parts};
    uint64_t busy_ns = 0;
    for (uint64_t call = first; call < end; call++) {
        uint64_t position = call * load->batch;
        uint64_t row = (load->first + position) % load->queries->rows;
        batch.data = vb_matrix_row(&shared->queries, row);
        batch.rows = MIN(load->batch, load->count - position);
        work.filter = load->filter ? vb_filter_of_query(load->filter, row) : NULL;
        work.ids = call < shared->answered_calls ? round->answers.ids + position * load->k
                                                 : client->spare_ids;
        /* Until the call is made, its latency's slot holds its place in the schedule. */
        uint64_t due = 0;
        if (round->service_ns) {
            due = shared->start_ns + round->latency_ns[call];
            wait_until(client, due);
        }

        uint64_t sent = vb_now_ns();
        bool ok = engine->search(client->state, &work, &client->error);
        uint64_t done = vb_now_ns();

        if (ok) {
            client->rejections = client->timeouts = 0;
        } else if (tolerate(client)) {
            count_failure(client, call);
        } else {
            fail(shared, &client->error);
            break;
        }
        /* Counting from the schedule makes a stall cost every query that queued behind it. */
        round->latency_ns[call] = done - (round->service_ns ? due : sent);
        if (round->service_ns)
            round->service_ns[call] = done - sent;
        busy_ns += done - sent;
    }
    return busy_ns;
}

/* Passing the cursor's cache line between cores costs as much as a very fast call, so a client
 * takes several such calls at once: fewer near the end, so that all clients finish together. */
static void take_calls(struct client *client)
{
    struct shared *shared = client->shared;
    uint64_t calls = shared->round->calls;
    for (uint64_t claim = 1;;) {
        if (shared->load->seconds > 0 && atomic_load(&shared->cursor) &&
            vb_seconds_since(shared->start_ns) >= shared->load->seconds)
            return;
        uint64_t first = atomic_fetch_add_explicit(&shared->cursor, claim, memory_order_relaxed);
        if (first >= calls)
            return;
        uint64_t end = MIN(first + claim, calls), busy_ns = make_calls(client, first, end);
        bool more = !shared->round->service_ns && busy_ns < CLAIM_NS;
        claim = more ? 2 * claim : busy_ns > 4UL * CLAIM_NS ? 1 : claim;
        if (claim * 4 * shared->load->threads > calls - end)
            claim = 1;
    }
}

/* The first client to begin and the last to finish read the process's CPU time. */
static void time_calls(struct client *client)
{
    struct shared *shared = client->shared;
    if (atomic_fetch_add(&shared->begun, 1) == 0)
        shared->cpu_before = vb_cpu_seconds();
    client->parts = (struct vb_time_parts){0};
    client->began_ns = vb_now_ns();
    take_calls(client);
    client->finished_ns = vb_now_ns();
    if (atomic_fetch_add(&shared->finished, 1) == shared->load->threads - 1)
        shared->cpu_after = vb_cpu_seconds();
}

static bool open_client(struct client *client)
{
    const struct vb_load *load = client->shared->load;
    size_t cpus = MAX(load->cpus_per_thread, 1);
    if (load->cpus && !vb_pin_thread(load->cpus + client->number * cpus, cpus, &client->error))
        return false;
    if (load->rate > 0)
        prctl(PR_SET_TIMERSLACK, 1UL);
    client->spare_ids = vb_alloc(load->batch, load->k * sizeof(int64_t), &client->error);
    if (!client->spare_ids)
        return false;
    client->state = vb_index_open_client(client->shared->index, &client->error);
    return client->state != NULL;
}

/* With the last rows, which a round reaches last or not at all. */
static bool prime(struct client *client)
{
    const struct vb_load *load = client->shared->load;
    const struct vb_engine *engine = client->shared->index->engine;
    uint64_t rows = MIN(load->batch, load->queries->rows), first = load->queries->rows - rows;
    struct vb_matrix batch = vb_matrix_slice(load->queries, first, rows);
    struct vb_search work = {.queries = &batch,
                             .k = load->k,
                             .filter =
                                 load->filter ? vb_filter_of_query(load->filter, first) : NULL,
                             .ids = client->spare_ids,
                             .parts = &client->parts};
    return engine->search(client->state, &work, &client->error) || tolerate(client);
}

static void meet(struct shared *shared, enum stage stage)
{
    g_mutex_lock(&shared->lock);
    shared->waiting++;
    g_cond_signal(&shared->arrived);
    while (shared->stage < stage)
        g_cond_wait(&shared->released, &shared->lock);
    g_mutex_unlock(&shared->lock);
}

static void *run_client(void *argument)
{
    struct client *client = argument;
    if (!open_client(client) || (client->shared->load->prime && !prime(client)))
        fail(client->shared, &client->error);
    meet(client->shared, STARTED);
    time_calls(client);
    meet(client->shared, ENDED);
    vb_index_close_client(client->shared->index, client->state);
    free(client->spare_ids);
    return NULL;
}

static unsigned start_clients(struct shared *shared, struct client *clients)
{
    for (unsigned i = 0; i < shared->load->threads; i++) {
        clients[i] = (struct client){.shared = shared, .number = i};
        int status = pthread_create(&clients[i].thread, NULL, run_client, &clients[i]);
        if (status != 0) {
            (void)VB_FAIL(&clients[i].error, "cannot start client %u: %s", i + 1,
                          g_strerror(status));
            fail(shared, &clients[i].error);
            return i;
        }
    }
    return shared->load->threads;
}

/* Returns when every client is waiting in `meet`. */
static void gather(struct shared *shared, unsigned clients)
{
    g_mutex_lock(&shared->lock);
    while (shared->waiting < clients)
        g_cond_wait(&shared->arrived, &shared->lock);
    shared->waiting = 0;
    g_mutex_unlock(&shared->lock);
}

static void release(struct shared *shared, enum stage stage)
{
    g_mutex_lock(&shared->lock);
    shared->stage = stage;
    g_cond_broadcast(&shared->released);
    g_mutex_unlock(&shared->lock);
}

/* Returns how many clients ran. */
static unsigned run_in_threads(struct shared *shared, struct client *clients)
{
    unsigned count = start_clients(shared, clients);
    gather(shared, count);
    const struct vb_load *load = shared->load;
    double server_before = load->server ? vb_tree_cpu_seconds(load->server) : NAN;
    bool opened = !shared->failed;
    vb_bandwidth_start(shared->load->bandwidth);
    shared->start_ns = vb_now_ns() + (shared->round->service_ns ? LEAD_NS : 0);
    release(shared, STARTED);
    if (load->alongside && opened)
        load->alongside(load->context, shared->start_ns);
    gather(shared, count);
    shared->round->traffic = vb_bandwidth_stop(shared->load->bandwidth);
    shared->round->server_cpu_seconds =
        load->server ? vb_tree_cpu_seconds(load->server) - server_before : NAN;
    release(shared, ENDED);
    for (unsigned i = 0; i < count; i++)
        pthread_join(clients[i].thread, NULL);
    return count;
}

static unsigned run_in_caller(struct shared *shared, struct client *client)
{
    *client = (struct client){.shared = shared};
    shared->stage = ENDED; /* so it waits for no one */
    shared->start_ns = vb_now_ns();
    shared->round->traffic = vb_bandwidth_stop(NULL);
    shared->round->server_cpu_seconds = NAN;
    run_client(client);
    return 1;
}

/* Opening and closing clients lie outside both the wall time and the CPU time. */
static void run_clients(struct shared *shared, struct client *clients)
{
    unsigned count = (shared->load->in_caller ? run_in_caller : run_in_threads)(shared, clients);
    shared->round->calls = MIN(shared->round->calls, atomic_load(&shared->cursor));

    double cpu_seconds = shared->cpu_after - shared->cpu_before;
    uint64_t began_ns = UINT64_MAX, finished_ns = 0;
    for (unsigned i = 0; i < count; i++) {
        began_ns = MIN(began_ns, clients[i].began_ns);
        finished_ns = MAX(finished_ns, clients[i].finished_ns);
        cpu_seconds -= (double)clients[i].spun_ns * 1e-9;
        shared->round->parts.embedding_ns += clients[i].parts.embedding_ns;
        shared->round->parts.server_ns += clients[i].parts.server_ns;
        shared->round->parts.index_ns += clients[i].parts.index_ns;
    }
    if (shared->round->service_ns)
        began_ns = shared->start_ns;
    shared->round->seconds = (double)(finished_ns - began_ns) * 1e-9;
    shared->round->cpu_seconds = MAX(cpu_seconds, 0);
}

/* Call i is due when its last query has arrived. Poisson arrivals are scaled to end with the even
 * ones, so that the rate offered is the rate asked for even in a short round. */
static void write_schedule(const struct vb_load *load, uint64_t *due_ns)
{
    bool poisson = load->arrivals == VB_ARRIVALS_POISSON;
    double total = poisson ? 0 : (double)load->count, elapsed = 0;
    struct vb_random random = vb_random_stream(load->seed, 0), again = random;
    for (uint64_t i = 0; poisson && i < load->count; i++)
        total -= log1p(-vb_random_unit(&again));
    double ns_per_unit = (double)load->count / load->rate * 1e9 / total;
    for (uint64_t i = 0; i < load->count; i++) {
        elapsed += poisson ? -log1p(-vb_random_unit(&random)) : 1;
        due_ns[i / load->batch] = (uint64_t)(elapsed * ns_per_unit);
    }
}

/* Touches every page now, so that none faults in the timed part. */
static void *alloc_filled(uint64_t count, size_t size, int byte, struct vb_error *error)
{
    void *memory = vb_alloc(count, size, error);
    return memory ? memset(memory, byte, count * size) : NULL;
}

static bool alloc_round(struct shared *shared, struct vb_error *error)
{
    const struct vb_load *load = shared->load;
    struct vb_round *round = shared->round;
    round->calls = vb_divide_up(load->count, load->batch);
    round->answers.rows = MIN(load->count, load->queries->rows);
    round->answers.k = load->k;
    shared->answered_calls = vb_divide_up(round->answers.rows, load->batch);
    /* A slot that the engine leaves alone reads -1: no answer. */
    round->answers.ids =
        alloc_filled(shared->answered_calls * load->batch, load->k * sizeof(int64_t), 0xff, error);
    round->latency_ns = alloc_filled(round->calls, sizeof(uint64_t), 0, error);
    round->failed = alloc_filled(shared->answered_calls, sizeof(bool), 0, error);
    if (!round->answers.ids || !round->latency_ns || !round->failed)
        return false;
    if (load->rate <= 0)
        return true;
    write_schedule(load, round->latency_ns);
    round->service_ns = alloc_filled(round->calls, sizeof(uint64_t), 0, error);
    return round->service_ns != NULL;
}

/* A batch is contiguous, so one that wraps round needs the first rows again after the last. */
static bool extend_queries(const struct vb_load *load, struct vb_matrix *extended,
                           struct vb_error *error)
{
    const struct vb_matrix *queries = load->queries;
    if (!vb_matrix_alloc(extended, queries->rows + load->batch, queries->dim, queries->dtype,
                         error))
        return false;
    for (uint64_t row = 0; row < extended->rows; row++)
        memcpy(vb_matrix_row(extended, row), vb_matrix_row(queries, row % queries->rows),
               extended->stride);
    return true;
}

bool vb_loop_run(const struct vb_index *index, const struct vb_load *load, struct vb_round *round,
                 struct vb_error *error)
{
    *round = (struct vb_round){0};
    if (!load->queries->rows || !load->count || !load->k || !load->batch || !load->threads)
        return VB_BAD_USAGE(error, "a round needs at least one query, neighbour and client");
    if (load->filter && load->filter->group_of_query && load->batch > 1)
        return VB_UNSUPPORTED(error, "each query has its own filter, so the batch must be 1");
    VB_AUTO_MATRIX extended = {0};
    bool wraps = load->batch > 1 && load->first + load->count > load->queries->rows;
    if (wraps && !extend_queries(load, &extended, error))
        return false;
    struct shared shared = {.index = index,
                            .load = load,
                            .round = round,
                            .queries = wraps ? extended : *load->queries,
                            .may_spin = load->threads <= vb_thread_count(0),
                            .error = error};
    if (!alloc_round(&shared, error))
        return false;
    g_autofree struct client *clients = g_new(struct client, load->threads);
    run_clients(&shared, clients);
    return !shared.failed;
}

bool vb_round_check_failures(const struct vb_round *round, struct vb_error *error)
{
    return 2 * round->failures <= round->calls ||
           VB_FAIL(error, "%" PRIu64 " of %" PRIu64 " requests failed: %.1900s", round->failures,
                   round->calls, round->failure.message);
}

void vb_round_free(struct vb_round *round)
{
    free(round->failed);
    free(round->latency_ns);
    free(round->service_ns);
    vb_neighbors_free(&round->answers);
    *round = (struct vb_round){0};
}
