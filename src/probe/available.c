/* The memory that is free, on the machine, in each control group above this process, and under its
 * own limits. */
#include <string.h>
#include <sys/resource.h>

#include "probe/machine.h"
#include "probe/procfs.h"

struct cgroup_layout {
    const char *marker; /* before the group's path in /proc/self/cgroup */
    const char *root, *limit, *usage;
    const char *reclaimable[2]; /* page cache, which counts as usage but gives way */
};

static uint64_t number_after(const char *text, const char *name)
{
    const char *at = text ? strstr(text, name) : NULL;
    return at ? g_ascii_strtoull(at + strlen(name), NULL, 10) : 0;
}

static uint64_t room_in_group(const struct cgroup_layout *layout, const char *group)
{
    g_autofree char *limit = vb_procfs_read("%s%s/%s", layout->root, group, layout->limit);
    g_autofree char *usage = vb_procfs_read("%s%s/%s", layout->root, group, layout->usage);
    g_autofree char *stat = vb_procfs_read("%s%s/memory.stat", layout->root, group);
    uint64_t room = number_after(limit, ""), used = number_after(usage, "");
    if (!room) /* no such group, or "max" */
        return UINT64_MAX;
    room += number_after(stat, layout->reclaimable[0]) + number_after(stat, layout->reclaimable[1]);
    return room - MIN(used, room);
}

/* Every group up to the root may set a limit. */
static uint64_t room_in_groups(const struct cgroup_layout *layout)
{
    g_autofree char *groups = vb_procfs_read("/proc/self/cgroup");
    char *group = groups ? strstr(groups, layout->marker) : NULL;
    if (!group)
        return UINT64_MAX;
    group += strlen(layout->marker);
    uint64_t room = UINT64_MAX;
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        *end = '\0';
        uint64_t here = room_in_group(layout, group);
        room = MIN(room, here);
    }
    return room;
}

/* `ulimit -v` and `ulimit -d`, with which some batch systems hold a job to its share. */
static uint64_t room_under_limit(int resource, const char *used_name)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return UINT64_MAX;
    g_autofree char *status = vb_procfs_read("/proc/self/status");
    uint64_t used = vb_procfs_bytes(status, used_name);
    return limit.rlim_cur - MIN(used, limit.rlim_cur);
}

uint64_t vb_memory_available(void)
{
    /* clang-format off */
    static const struct cgroup_layout layouts[] = {
        {"0::", "/sys/fs/cgroup", "memory.max", "memory.current",
         {"\ninactive_file ", "\nactive_file "}},
        {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
         {"\ntotal_inactive_file ", "\ntotal_active_file "}},
    };
    /* clang-format on */
    g_autofree char *memory = vb_procfs_read("/proc/meminfo");
    uint64_t room = vb_procfs_bytes(memory, "MemAvailable");
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        uint64_t limited = room_in_groups(&layouts[i]);
        room = MIN(room, limited);
    }
    uint64_t addresses = room_under_limit(RLIMIT_AS, "VmSize");
    uint64_t data = room_under_limit(RLIMIT_DATA, "VmData");
    return MIN(room, MIN(addresses, data));
}
