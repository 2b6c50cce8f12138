#ifndef VB_BASE_DISK_H
#define VB_BASE_DISK_H

#include <stdint.h>
#include <sys/statvfs.h>

/* The free bytes of the disk that holds an open file or folder. UINT64_MAX if it does not say, as
 * some network and FUSE file systems do not. */
static inline uint64_t vb_disk_room(int fd)
{
    struct statvfs disk;
    return fstatvfs(fd, &disk) == 0 && disk.f_blocks ? (uint64_t)disk.f_bavail * disk.f_frsize
                                                     : UINT64_MAX;
}

#endif
