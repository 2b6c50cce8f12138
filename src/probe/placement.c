#include "probe/placement.h"

#include <linux/mempolicy.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "probe/procfs.h"

enum {
    MAX_NODES = 64
};

/* A kernel built without NUMA has one node and no file to say so. */
static void read_nodes(struct vb_number_list *nodes)
{
    g_autofree char *text = vb_procfs_read("/sys/devices/system/node/has_memory");
    vb_procfs_list(text ? text : "0", nodes);
}

unsigned vb_numa_nodes(void)
{
    struct vb_number_list nodes;
    read_nodes(&nodes);
    return nodes.count;
}

static void read_topology(int cpu, const char *name, struct vb_number_list *list)
{
    g_autofree char *text = vb_procfs_read("/sys/devices/system/cpu/cpu%d/topology/%s", cpu, name);
    if (!vb_procfs_list(text, list))
        *list = (struct vb_number_list){.items = {cpu}, .count = 1};
}

/* How many threads of the CPU's core come before it, among `usable`. */
static int rank_in_core(int cpu, const cpu_set_t *usable)
{
    struct vb_number_list siblings;
    read_topology(cpu, "thread_siblings_list", &siblings);
    int rank = 0;
    for (unsigned i = 0; i < siblings.count; i++)
        rank += siblings.items[i] < cpu && CPU_ISSET(siblings.items[i], usable);
    return rank;
}

static int compare_keys(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void take_all(struct vb_placement *placement, const cpu_set_t *usable)
{
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, usable)) {
            struct vb_number_list socket;
            read_topology(cpu, "core_siblings_list", &socket);
            placement->cpus[placement->count++] =
                (rank_in_core(cpu, usable) * CPU_SETSIZE + socket.items[0]) * CPU_SETSIZE + cpu;
        }
    qsort(placement->cpus, placement->count, sizeof(int), compare_keys);
    for (unsigned i = 0; i < placement->count; i++)
        placement->cpus[i] %= CPU_SETSIZE;
}

static bool take_listed(struct vb_placement *placement, const char *cpus, const cpu_set_t *usable,
                        struct vb_error *error)
{
    struct vb_number_list list;
    if (!vb_procfs_list(cpus, &list))
        return VB_BAD_USAGE(error, "cpus: '%.200s' is not a list of distinct CPUs such as 0,4-7",
                            cpus);
    for (unsigned i = 0; i < list.count; i++) {
        if (!CPU_ISSET(list.items[i], usable))
            return VB_BAD_USAGE(error, "cpus: CPU %d is not among the %d that this case may use",
                                list.items[i], CPU_COUNT(usable));
        placement->cpus[placement->count++] = list.items[i];
    }
    return true;
}

static bool plan_memory(struct vb_placement *placement, const char *numa, cpu_set_t *usable,
                        struct vb_error *error)
{
    struct vb_number_list nodes, near;
    guint64 node = 0;
    read_nodes(&nodes);
    if (g_ascii_strcasecmp(numa, "interleave") == 0) {
        placement->policy = MPOL_INTERLEAVE;
        for (unsigned i = 0; i < nodes.count && nodes.items[i] < MAX_NODES; i++)
            placement->nodes |= 1UL << nodes.items[i];
        g_strlcpy(placement->description, "interleave", sizeof placement->description);
    } else if (g_ascii_string_to_unsigned(numa, 10, 0, MAX_NODES - 1, &node, NULL) &&
               CPU_ISSET(node, &nodes.set)) {
        placement->policy = MPOL_BIND;
        placement->nodes = 1UL << node;
        g_snprintf(placement->description, sizeof placement->description, "node %d", (int)node);
        g_autofree char *cpus =
            vb_procfs_read("/sys/devices/system/node/node%d/cpulist", (int)node);
        if (vb_procfs_list(cpus, &near))
            CPU_AND(usable, usable, &near.set);
    } else {
        return VB_BAD_USAGE(
            error, "numa: '%.200s' is not local, interleave or a node (this machine has %u)", numa,
            nodes.count);
    }
    if (nodes.count == 1) /* nothing to choose, and containers often forbid the call */
        placement->policy = MPOL_DEFAULT;
    return true;
}

/* With no request, a policy from numactl or the like stays in force, and the record says so. */
static const char *inherited_policy(void)
{
    int policy = MPOL_DEFAULT;
    syscall(SYS_get_mempolicy, &policy, NULL, 0UL, NULL, 0UL);
    return policy == MPOL_DEFAULT || policy == MPOL_LOCAL ? "local" : "inherited";
}

bool vb_placement_plan(struct vb_placement *placement, const char *cpus, const char *numa,
                       struct vb_error *error)
{
    *placement = (struct vb_placement){.policy = MPOL_DEFAULT};
    cpu_set_t usable;
    if (sched_getaffinity(0, sizeof usable, &usable) != 0)
        return VB_FAIL_ERRNO(error, "CPU affinity", "read");
    if (!numa || g_ascii_strcasecmp(numa, "local") == 0)
        g_strlcpy(placement->description, inherited_policy(), sizeof placement->description);
    else if (!plan_memory(placement, numa, &usable, error))
        return false;
    if (cpus)
        return take_listed(placement, cpus, &usable, error);
    take_all(placement, &usable);
    return placement->count ||
           VB_BAD_USAGE(error, "numa: this process may use no CPU of %s", placement->description);
}

static cpu_set_t set_of(const int *cpus, unsigned count)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    for (unsigned i = 0; i < count; i++)
        CPU_SET(cpus[i], &set);
    return set;
}

bool vb_placement_apply(const struct vb_placement *placement)
{
    cpu_set_t set = set_of(placement->cpus, placement->count);
    return sched_setaffinity(0, sizeof set, &set) == 0 &&
           (placement->policy == MPOL_DEFAULT ||
            syscall(SYS_set_mempolicy, placement->policy, &placement->nodes, MAX_NODES + 1UL) == 0);
}

bool vb_pin_thread(const int *cpus, unsigned count, struct vb_error *error)
{
    if (cpus[0] < 0)
        return true;
    cpu_set_t set = set_of(cpus, count);
    return sched_setaffinity(0, sizeof set, &set) == 0 ||
           VB_FAIL(error, "cannot run on CPU %d: it is absent, or not for this process", cpus[0]);
}

unsigned vb_placement_cores(const struct vb_placement *placement)
{
    cpu_set_t set = set_of(placement->cpus, placement->count);
    unsigned cores = 0;
    for (unsigned i = 0; i < placement->count; i++)
        cores += rank_in_core(placement->cpus[i], &set) == 0;
    return cores;
}
