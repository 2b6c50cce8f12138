#include "collection/view_lock.h"

#include <glib.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/sysinfo.h>

void vb_view_lock_init(struct vb_view_lock *view)
{
    view->is_wanted = false;
    view->count = MIN((unsigned)get_nprocs_conf(), VB_VIEW_STRIPES);
    /* Otherwise searches that overlap would keep a write out for ever. */
    for (unsigned i = 0; i < view->count; i++)
        view->stripes[i].lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

void vb_view_lock_clear(struct vb_view_lock *view)
{
    for (unsigned i = 0; i < view->count; i++)
        pthread_rwlock_destroy(&view->stripes[i].lock);
}

/* While a writer waits, new searches queue at the stripe that it takes first. It then waits for one
 * search's length, and not for one at each stripe. */
pthread_rwlock_t *vb_view_share(struct vb_view_lock *view)
{
    unsigned place = view->is_wanted ? 0 : (unsigned)sched_getcpu() % view->count;
    pthread_rwlock_t *stripe = &view->stripes[place].lock;
    pthread_rwlock_rdlock(stripe);
    return stripe;
}

void vb_view_lock(struct vb_view_lock *view)
{
    view->is_wanted = true;
    for (unsigned i = 0; i < view->count; i++)
        pthread_rwlock_wrlock(&view->stripes[i].lock);
}

void vb_view_unlock(struct vb_view_lock *view)
{
    view->is_wanted = false;
    for (unsigned i = view->count; i--;)
        pthread_rwlock_unlock(&view->stripes[i].lock);
}
