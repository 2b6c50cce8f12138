#include "probe/usage.h"

#include <fcntl.h>
#include <malloc.h>
#include <time.h>
#include <unistd.h>

#include "probe/procfs.h"

struct vb_memory vb_memory_in_use(void)
{
    malloc_trim(0);
    g_autofree char *status = vb_procfs_read("/proc/self/status");
    return (struct vb_memory){.anonymous = (int64_t)(vb_procfs_bytes(status, "RssAnon") +
                                                     vb_procfs_bytes(status, "RssShmem")),
                              .file = (int64_t)vb_procfs_bytes(status, "RssFile"),
                              .peak = (int64_t)vb_procfs_bytes(status, "VmHWM")};
}

bool vb_memory_reset_peak(void)
{
    malloc_trim(0);
    return vb_clear_peak("/proc/self/clear_refs");
}

bool vb_clear_peak(const char *clear_refs)
{
    int fd = open(clear_refs, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool done = write(fd, "5", 1) == 1;
    close(fd);
    return done;
}

double vb_cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}
