#include "probe/tree.h"

#include <string.h>
#include <unistd.h>

#include "probe/procfs.h"

/* Of /proc/PID/stat, counted from the one after the command's name. */
enum {
    PARENT_FIELD = 1,
    FIRST_TIME_FIELD = 11,
    TIME_FIELDS = 4
};

struct process {
    int pid, parent;
    uint64_t ticks;
};

static void add_process(GArray *all, const char *name)
{
    g_autofree char *stat = g_ascii_isdigit(*name) ? vb_procfs_read("/proc/%s/stat", name) : NULL;
    const char *after_name = stat ? strrchr(stat, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(after_name ? after_name + 2 : "", " ", -1);
    if (g_strv_length(fields) < FIRST_TIME_FIELD + TIME_FIELDS)
        return;
    struct process process = {(int)g_ascii_strtoll(name, NULL, 10),
                              (int)g_ascii_strtoll(fields[PARENT_FIELD], NULL, 10), 0};
    for (int i = 0; i < TIME_FIELDS; i++)
        process.ticks += g_ascii_strtoull(fields[FIRST_TIME_FIELD + i], NULL, 10);
    g_array_append_val(all, process);
}

static GArray *tree_of(int root)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct process));
    g_autoptr(GDir) listing = g_dir_open("/proc", 0, NULL);
    for (const char *name = NULL; listing && (name = g_dir_read_name(listing));)
        add_process(all, name);
    GArray *tree = g_array_new(FALSE, FALSE, sizeof(struct process));
    for (unsigned next = 0; next <= tree->len; next++)
        for (unsigned i = 0; i < all->len; i++) {
            struct process process = g_array_index(all, struct process, i);
            if (next ? process.parent == g_array_index(tree, struct process, next - 1).pid
                     : process.pid == root)
                g_array_append_val(tree, process);
        }
    return tree;
}

struct vb_memory vb_tree_memory(int root)
{
    g_autoptr(GArray) tree = tree_of(root);
    struct vb_memory memory = {0};
    for (unsigned i = 0; i < tree->len; i++) {
        int pid = g_array_index(tree, struct process, i).pid;
        g_autofree char *shares = vb_procfs_read("/proc/%d/smaps_rollup", pid);
        g_autofree char *status = vb_procfs_read("/proc/%d/status", pid);
        memory.anonymous +=
            (int64_t)(vb_procfs_bytes(shares, "Pss_Anon") + vb_procfs_bytes(shares, "Pss_Shmem"));
        memory.file += (int64_t)vb_procfs_bytes(shares, "Pss_File");
        memory.peak = MAX(memory.peak, (int64_t)vb_procfs_bytes(status, "VmHWM"));
    }
    memory.peak = MAX(memory.peak, memory.anonymous + memory.file);
    return memory;
}

bool vb_tree_reset_peak(int root)
{
    g_autoptr(GArray) tree = tree_of(root);
    bool ok = tree->len > 0;
    for (unsigned i = 0; i < tree->len; i++) {
        int pid = g_array_index(tree, struct process, i).pid;
        g_autofree char *path = g_strdup_printf("/proc/%d/clear_refs", pid);
        /* A worker may have ended since it was listed. */
        ok = (vb_clear_peak(path) || pid != root) && ok;
    }
    return ok;
}

double vb_tree_cpu_seconds(int root)
{
    g_autoptr(GArray) tree = tree_of(root);
    uint64_t ticks = 0;
    for (unsigned i = 0; i < tree->len; i++)
        ticks += g_array_index(tree, struct process, i).ticks;
    return (double)ticks / (double)sysconf(_SC_CLK_TCK);
}
