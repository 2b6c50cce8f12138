/* How a long job tells its caller how far it is. The library never prints: the command draws. */
#ifndef VB_BASE_PROGRESS_H
#define VB_BASE_PROGRESS_H

struct vb_progress {
    /* `done` is in [0, 1]. Called from one thread at a time. */
    void (*update)(void *context, const char *label, double done);
    void *context;
};

/* `progress` may be NULL. */
static inline void vb_progress_update(const struct vb_progress *progress, const char *label,
                                      double done)
{
    if (progress && progress->update)
        progress->update(progress->context, label, done);
}

#endif
