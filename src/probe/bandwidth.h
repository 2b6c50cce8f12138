/* Whole-machine memory traffic, from the memory controllers' perf counters (Intel and AMD). */
#ifndef VB_PROBE_BANDWIDTH_H
#define VB_PROBE_BANDWIDTH_H

#include <glib.h>
#include <stdint.h>

#include "vecbench/error.h"

/* Where Linux lists its performance monitoring units. */
#define VB_PMU_FOLDER "/sys/bus/event_source/devices"

/* Bytes. NaN where the machine does not count them. */
struct vb_traffic {
    double read, written;
};

struct vb_bandwidth;

/* `pmus` is VB_PMU_FOLDER. NULL where the counters are absent or forbidden; the error says why. */
struct vb_bandwidth *vb_bandwidth_open(const char *pmus, struct vb_error *error);

/* The counters in use, such as "uncore_imc". */
const char *vb_bandwidth_source(const struct vb_bandwidth *bandwidth);

/* The traffic from start to stop. These three accept NULL, whose traffic is NaN. */
void vb_bandwidth_start(struct vb_bandwidth *bandwidth);
struct vb_traffic vb_bandwidth_stop(struct vb_bandwidth *bandwidth);
void vb_bandwidth_close(struct vb_bandwidth *bandwidth);

enum vb_traffic_direction {
    VB_TRAFFIC_READ,
    VB_TRAFFIC_WRITE,
};

/* One call of perf_event_open. */
struct vb_traffic_event {
    uint32_t type;
    int cpu;
    uint64_t config[3];
    enum vb_traffic_direction direction;
    double bytes_per_count;
};

/* The vb_traffic_event of every controller, socket and direction. Opens nothing. */
GArray *vb_traffic_events(const char *pmus, const char **source, struct vb_error *error);

#endif
