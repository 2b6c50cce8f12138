/* For LD_PRELOAD: makes one step of a command go wrong. INJECT_FAULT is the kind, INJECT_AT the
 * step, from 1, and INJECT_COUNTER a file of 8 bytes in which all its processes count the steps.
 *     full     that write to a file under INJECT_FOLDER is cut short, and all later ones fail
 *     kill     the process is killed halfway through that write, or before that change of a name
 *     large    that allocation of 4 KiB or more fails
 *     small    that smaller one fails */
#undef _FILE_OFFSET_BITS /* which would rename the functions defined here */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
#pragma GCC visibility push(default)
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static enum fault {
    NONE,
    FULL,
    KILL,
    LARGE,
    SMALL
} fault;
static const char *folder;
static atomic_long *counter;
static long chosen;

__attribute__((constructor)) static void start(void)
{
    static const char *const names[] = {"none", "full", "kill", "large", "small"};
    const char *name = getenv("INJECT_FAULT"), *at = getenv("INJECT_AT");
    const char *path = getenv("INJECT_COUNTER");
    folder = getenv("INJECT_FOLDER");
    if (!name || !at || !path || !folder)
        abort();
    if (strcmp(program_invocation_short_name, "vecbench") != 0) /* such as a guard's shell */
        return;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    counter = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    chosen = strtol(at, NULL, 10);
    for (enum fault kind = NONE; kind <= SMALL; kind++)
        fault = strcmp(name, names[kind]) == 0 ? kind : fault;
}

/* Below 0 before the chosen step, and above 0 after it. */
static long take_step(void)
{
    long step = ++*counter;
    return chosen ? step - chosen : -1;
}

static long take_disk_step(int fd)
{
    char link[32], path[4096] = "";
    if (fault != FULL && fault != KILL)
        return -1;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    bool is_watched = readlink(link, path, sizeof path - 1) > 0 && strstr(path, folder) == path;
    long step = is_watched ? take_step() : -1;
    return fault == KILL && step > 0 ? -1 : step;
}

static int no_room(void)
{
    if (fault == KILL)
        raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}

/* `call` writes `size` bytes. */
#define WRITE_OR_FAIL(call)                  \
    long step = take_disk_step(fd);          \
    size = step == 0 ? size / 2 : size;      \
    ssize_t written = step > 0 ? 0 : (call); \
    return step < 0 || (written && fault == FULL) ? written : no_room()

ssize_t write(int fd, const void *bytes, size_t size)
{
    WRITE_OR_FAIL(REAL(write)(fd, bytes, size));
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    WRITE_OR_FAIL(REAL(pwrite)(fd, bytes, size, offset));
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
    return pwrite(fd, bytes, size, offset);
}

ssize_t sendfile64(int fd, int from, off64_t *offset, size_t size)
{
    return take_disk_step(fd) < 0 ? REAL(sendfile64)(fd, from, offset, size) : no_room();
}

ssize_t writev(int fd, const struct iovec *parts, int count)
{
    return take_disk_step(fd) < 0 ? REAL(writev)(fd, parts, count) : no_room();
}

/* The C library's own calls to write cannot be caught, so the stream is turned to a full device. */
size_t fwrite(const void *bytes, size_t size, size_t count, FILE *stream)
{
    int fd = fileno(stream);
    if (take_disk_step(fd) >= 0) {
        no_room();
        int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
        dup2(full, fd);
        close(full);
    }
    return REAL(fwrite)(bytes, size, count, stream);
}

int fdatasync(int fd) /* where NFS tells of a full disk. No test cuts the power, so none waits */
{
    return take_disk_step(fd) < 0 ? 0 : no_room();
}

int posix_fallocate64(int fd, off64_t offset, off64_t size)
{
    return take_disk_step(fd) < 0 ? REAL(posix_fallocate64)(fd, offset, size) : (no_room(), errno);
}

int rename(const char *from, const char *to)
{
    return fault == KILL && take_step() == 0 ? no_room() : REAL(rename)(from, to);
}

static bool lacks(size_t size)
{
    if (fault != (size >= 4096 ? LARGE : SMALL) || take_step() != 0)
        return false;
    errno = ENOMEM;
    return true;
}

/* dlsym itself allocates. */
void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size), *__libc_memalign(size_t alignment, size_t size);

void *malloc(size_t size)
{
    return lacks(size) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return lacks(count * size) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
    return lacks(size) ? NULL : __libc_realloc(old, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return lacks(size) ? NULL : __libc_memalign(alignment, size);
}

void *mmap64(void *place, size_t size, int protection, int flags, int fd, off64_t offset)
{
    return lacks(size) ? MAP_FAILED : mmap(place, size, protection, flags, fd, offset);
}

int posix_memalign(void **memory, size_t alignment, size_t size)
{
    return (*memory = aligned_alloc(alignment, size)) ? 0 : ENOMEM;
}
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
