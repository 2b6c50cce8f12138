/* A lock that searches share and a write takes alone. It has a stripe for each CPU, so that
 * searches on different ones write to no common cache line. */
#ifndef VB_COLLECTION_VIEW_LOCK_H
#define VB_COLLECTION_VIEW_LOCK_H

#include <pthread.h>
#include <stdatomic.h>

enum {
    VB_VIEW_STRIPES = 256
};

struct vb_view_lock {
    atomic_bool is_wanted; /* by a writer */
    unsigned count;
    struct {
        char gap[64];
        pthread_rwlock_t lock;
    } stripes[VB_VIEW_STRIPES];
    char gap[64];
};

void vb_view_lock_init(struct vb_view_lock *view);
void vb_view_lock_clear(struct vb_view_lock *view);

/* Returns the stripe, for pthread_rwlock_unlock. */
pthread_rwlock_t *vb_view_share(struct vb_view_lock *view);

/* For one writer at a time. */
void vb_view_lock(struct vb_view_lock *view);
void vb_view_unlock(struct vb_view_lock *view);

#endif
