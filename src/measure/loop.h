/* The measuring loop: one round of timed calls, from one or more client threads. It neither warms
 * up nor scores. */
#ifndef VB_MEASURE_LOOP_H
#define VB_MEASURE_LOOP_H

#include "data/filter.h"
#include "engines/index.h"
#include "probe/bandwidth.h"

enum vb_arrivals {
    VB_ARRIVALS_EVEN,
    VB_ARRIVALS_POISSON,
};

/* Query i of a round is row (first + i) % queries->rows. Clients take `batch` of them at a time
 * from one cursor, so only the round's last call can be short. */
struct vb_load {
    const struct vb_matrix *queries; /* dense, in the index's element type */
    uint64_t first;
    uint64_t count; /* queries in the round: passes * queries->rows, for whole passes */
    size_t k, batch;
    unsigned threads;

    /* NULL, or cpus_per_thread (0 means 1) CPUs for each client; a negative one is unpinned. */
    const int *cpus;
    unsigned cpus_per_thread;

    const struct vb_filter *filter; /* NULL, or expanded; one for each query needs a batch of 1 */

    double rate; /* queries a second; 0: each client calls again as soon as it has its answer */
    enum vb_arrivals arrivals;
    uint64_t seed;

    /* Each client first makes one untimed call, in which it may set up its buffers or threads. */
    bool prime;

    /* The one client runs on the calling thread, as starting another can take longer than a short
     * round. Then there is no rate, pinning, `alongside`, server or bandwidth to watch. */
    bool in_caller;

    struct vb_bandwidth *bandwidth; /* NULL: memory traffic is not counted */
    int server;                     /* 0, or the process whose CPU time is counted too */

    double seconds; /* 0, or when a closed loop stops short of `count` */

    /* Optional. Runs on the caller's thread while the clients search, which wait for its end. */
    void (*alongside)(void *context, uint64_t start_ns);
    void *context;
};

struct vb_round {
    uint64_t calls;
    uint64_t *latency_ns;        /* of each call, in order; at a fixed rate, from when it was due */
    uint64_t *service_ns;        /* from when it was really made; NULL unless the rate is fixed */
    struct vb_neighbors answers; /* row i is query i's, for the first pass over the rows */
    double seconds;     /* from the first call, or the schedule's start, to the last answer */
    double cpu_seconds; /* of the whole process, in that time */
    double server_cpu_seconds;
    struct vb_traffic traffic;
    struct vb_time_parts parts; /* summed over the calls */

    /* Requests that a server rejected or did not answer in time. They keep their latency. */
    uint64_t failures, timeouts; /* the first includes the second */
    bool *failed;                /* for each of the calls behind `answers` */
    struct vb_error failure;     /* one of them */
};

#define VB_AUTO_ROUND __attribute__((cleanup(vb_round_free))) struct vb_round

/* Fails at the first call that fails, unless that counts among `failures` and others succeed. */
bool vb_loop_run(const struct vb_index *index, const struct vb_load *load, struct vb_round *round,
                 struct vb_error *error);
void vb_round_free(struct vb_round *round);

/* Fails if most requests did: the times are then those of errors. */
bool vb_round_check_failures(const struct vb_round *round, struct vb_error *error);

#endif
