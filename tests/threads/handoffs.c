/* For LD_PRELOAD: counts, in the 8 bytes of the file HANDOFFS, each time that a thread takes a
 * mutex or a counted reference that another took last. Unlike a timing, that is the same on any
 * number of cores. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

enum {
    PLACES = 65521
};

static struct place {
    const void *_Atomic address;
    _Atomic pid_t thread;
} places[PLACES];
static atomic_long *handoffs;

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("HANDOFFS");
    if (!path)
        abort();
    int fd = open(path, O_RDWR | O_CLOEXEC);
    handoffs = mmap(NULL, sizeof *handoffs, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

static void *take(void *address)
{
    struct place *place = &places[(uintptr_t)address % PLACES];
    pid_t last = atomic_exchange(&place->thread, gettid());
    if (atomic_exchange(&place->address, address) == address && last != gettid() && handoffs)
        ++*handoffs;
    return address;
}

void g_mutex_lock(void *mutex), *g_atomic_rc_box_acquire(void *box);

void g_mutex_lock(void *mutex)
{
    REAL(g_mutex_lock)(take(mutex));
}

void *g_atomic_rc_box_acquire(void *box)
{
    return REAL(g_atomic_rc_box_acquire)(take(box));
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    return REAL(pthread_mutex_lock)(take(mutex));
}

/* Another may be made at its address. */
int pthread_mutex_destroy(pthread_mutex_t *mutex)
{
    places[(uintptr_t)mutex % PLACES].address = NULL;
    return REAL(pthread_mutex_destroy)(mutex);
}
