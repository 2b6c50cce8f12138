#include "collection/batcher.h"

#include <string.h>

enum {
    MAX_BATCH = 64
};

struct ticket {
    struct vb_lookup *lookup;
    struct vb_error *error;
    GCond called;
    bool leads, done, ok;
};

static bool can_join(const struct vb_lookup *first, const struct vb_lookup *other)
{
    return first->vectors.rows == 1 && other->vectors.rows == 1 && first->k == other->k &&
           g_strcmp0(first->filter, other->filter) == 0;
}

static size_t gather(GQueue *waiting, struct ticket **batch)
{
    size_t count = 1;
    for (GList *link = waiting->head, *next = NULL; link && count < MAX_BATCH; link = next) {
        struct ticket *ticket = link->data;
        next = link->next;
        if (can_join(batch[0]->lookup, ticket->lookup)) {
            batch[count++] = ticket;
            g_queue_delete_link(waiting, link);
        }
    }
    return count;
}

static void deliver(void *batch, uint64_t query, const struct vb_hit *hits, size_t count)
{
    const struct vb_lookup *lookup = ((struct ticket **)batch)[query]->lookup;
    lookup->deliver(lookup->context, 0, hits, count);
}

static bool run_together(struct ticket **batch, size_t count, vb_lookup_runner *run, void *context)
{
    struct vb_lookup all = *batch[0]->lookup;
    g_autofree float *vectors = g_new(float, count *all.vectors.dim);
    all.vectors.data = vectors;
    all.vectors.rows = count;
    all.deliver = deliver;
    all.context = batch;
    for (size_t i = 0; i < count; i++)
        memcpy(vb_matrix_row(&all.vectors, i), batch[i]->lookup->vectors.data, all.vectors.stride);
    bool ok = run(context, &all, batch[0]->error);
    for (size_t i = 0; i < count; i++)
        batch[i]->lookup->index_ns = all.index_ns;
    return ok;
}

/* Called with the lock, which it gives up for the search. */
static void lead(struct vb_batcher *batcher, struct ticket *own, vb_lookup_runner *run,
                 void *context)
{
    struct ticket *batch[MAX_BATCH] = {own};
    size_t count = gather(&batcher->waiting, batch);
    g_mutex_unlock(&batcher->lock);
    own->ok = count == 1 ? run(context, own->lookup, own->error)
                         : run_together(batch, count, run, context);
    g_mutex_lock(&batcher->lock);
    struct ticket *next = g_queue_pop_head(&batcher->waiting);
    batcher->busy = next != NULL;
    if (next) {
        next->leads = true;
        g_cond_signal(&next->called);
    }
    for (size_t i = 1; i < count; i++) {
        if (!(batch[i]->ok = own->ok))
            *batch[i]->error = *own->error;
        batch[i]->done = true;
        g_cond_signal(&batch[i]->called);
    }
}

bool vb_batcher_submit(struct vb_batcher *batcher, struct vb_lookup *lookup, vb_lookup_runner *run,
                       void *context, struct vb_error *error)
{
    struct ticket own = {.lookup = lookup, .error = error};
    g_cond_init(&own.called);
    g_mutex_lock(&batcher->lock);
    own.leads = !batcher->busy;
    batcher->busy = true;
    if (!own.leads)
        g_queue_push_tail(&batcher->waiting, &own);
    while (!own.leads && !own.done)
        g_cond_wait(&own.called, &batcher->lock);
    if (own.leads)
        lead(batcher, &own, run, context);
    g_mutex_unlock(&batcher->lock);
    g_cond_clear(&own.called);
    return own.ok;
}
