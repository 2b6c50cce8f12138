#include "probe/bandwidth.h"

#include <linux/perf_event.h>
#include <math.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

struct reading {
    uint64_t count, enabled_ns, running_ns;
};

struct counter {
    struct vb_traffic_event event;
    int fd;
    bool started;
    struct reading start;
};

struct vb_bandwidth {
    const char *source;
    size_t count;
    struct counter counters[];
};

static int open_event(const struct vb_traffic_event *event)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = event->type,
        .config = event->config[0],
        .config1 = event->config[1],
        .config2 = event->config[2],
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, -1, event->cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

struct vb_bandwidth *vb_bandwidth_open(const char *pmus, struct vb_error *error)
{
    const char *source = NULL;
    g_autoptr(GArray) events = vb_traffic_events(pmus, &source, error);
    if (!events)
        return NULL;
    struct vb_bandwidth *bandwidth =
        g_malloc0(sizeof *bandwidth + events->len * sizeof(struct counter));
    bandwidth->source = source;
    for (; bandwidth->count < events->len; bandwidth->count++) {
        struct counter *counter = &bandwidth->counters[bandwidth->count];
        counter->event = g_array_index(events, struct vb_traffic_event, bandwidth->count);
        counter->fd = open_event(&counter->event);
        if (counter->fd >= 0)
            continue;
        vb_error_set(error, VB_ERROR_UNSUPPORTED, "cannot open the %s counters: %s%s", source,
                     g_strerror(errno),
                     errno == EACCES || errno == EPERM
                         ? "; they need CAP_PERFMON or 'sysctl kernel.perf_event_paranoid=0'"
                         : "");
        vb_bandwidth_close(bandwidth);
        return NULL;
    }
    return bandwidth;
}

const char *vb_bandwidth_source(const struct vb_bandwidth *bandwidth)
{
    return bandwidth->source;
}

static bool read_counter(const struct counter *counter, struct reading *reading)
{
    return read(counter->fd, reading, sizeof *reading) == sizeof *reading;
}

void vb_bandwidth_start(struct vb_bandwidth *bandwidth)
{
    for (size_t i = 0; bandwidth && i < bandwidth->count; i++) {
        struct counter *counter = &bandwidth->counters[i];
        counter->started = read_counter(counter, &counter->start);
    }
}

/* Events that outnumber the hardware counters take turns, so each is scaled to the whole time. */
static double bytes_since_start(const struct counter *counter)
{
    struct reading now, start = counter->start;
    if (!counter->started || !read_counter(counter, &now) || now.running_ns == start.running_ns)
        return NAN;
    return (double)(now.count - start.count) * counter->event.bytes_per_count *
           (double)(now.enabled_ns - start.enabled_ns) /
           (double)(now.running_ns - start.running_ns);
}

struct vb_traffic vb_bandwidth_stop(struct vb_bandwidth *bandwidth)
{
    if (!bandwidth)
        return (struct vb_traffic){NAN, NAN};
    double bytes[] = {[VB_TRAFFIC_READ] = 0, [VB_TRAFFIC_WRITE] = 0};
    for (size_t i = 0; i < bandwidth->count; i++)
        bytes[bandwidth->counters[i].event.direction] += bytes_since_start(&bandwidth->counters[i]);
    return (struct vb_traffic){bytes[VB_TRAFFIC_READ], bytes[VB_TRAFFIC_WRITE]};
}

void vb_bandwidth_close(struct vb_bandwidth *bandwidth)
{
    for (size_t i = 0; bandwidth && i < bandwidth->count; i++)
        close(bandwidth->counters[i].fd);
    g_free(bandwidth);
}
