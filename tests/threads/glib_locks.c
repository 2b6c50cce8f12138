/* GLib locks with futexes and atomics inside its own library, where ThreadSanitizer cannot see. The
 * linker sends those calls here, to be announced. */
#include <glib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void __tsan_acquire(void *address), __tsan_release(void *address);
void __real_g_mutex_lock(GMutex *mutex), __real_g_mutex_unlock(GMutex *mutex);
gboolean __real_g_mutex_trylock(GMutex *mutex);
void __real_g_cond_wait(GCond *condition, GMutex *mutex);
void __real_g_once_init_leave(volatile void *place, gsize value);
gboolean __real_g_once_init_enter(volatile void *place);
void __real_g_atomic_rc_box_release_full(gpointer box, GDestroyNotify clear);

void __wrap_g_mutex_lock(GMutex *mutex)
{
    __real_g_mutex_lock(mutex);
    __tsan_acquire(mutex);
}

gboolean __wrap_g_mutex_trylock(GMutex *mutex)
{
    gboolean is_taken = __real_g_mutex_trylock(mutex);
    if (is_taken)
        __tsan_acquire(mutex);
    return is_taken;
}

void __wrap_g_mutex_unlock(GMutex *mutex)
{
    __tsan_release(mutex);
    __real_g_mutex_unlock(mutex);
}

void __wrap_g_cond_wait(GCond *condition, GMutex *mutex)
{
    __tsan_release(mutex);
    __real_g_cond_wait(condition, mutex);
    __tsan_acquire(mutex);
}

gboolean __wrap_g_once_init_enter(volatile void *place)
{
    gboolean is_first = __real_g_once_init_enter(place);
    __tsan_acquire((void *)place);
    return is_first;
}

void __wrap_g_once_init_leave(volatile void *place, gsize value)
{
    __tsan_release((void *)place);
    __real_g_once_init_leave(place, value);
}

static _Thread_local GDestroyNotify clear_box;

static void acquire_and_clear(gpointer box)
{
    __tsan_acquire(box);
    clear_box(box);
}

void __wrap_g_atomic_rc_box_release_full(gpointer box, GDestroyNotify clear)
{
    __tsan_release(box);
    clear_box = clear;
    __real_g_atomic_rc_box_release_full(box, acquire_and_clear);
}
/* NOLINTEND(bugprone-reserved-identifier) */
