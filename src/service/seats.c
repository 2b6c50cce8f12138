#include "service/seats.h"

#include "base/clock.h"
#include "base/error.h"

enum {
    SEATS = 1024 /* above a server's sockets and files, or connections would take turns at a seat */
};

static const double abandoned_seconds = 1;

struct seat {
    GMutex lock;
    GHashTable *visits; /* by the collection's name */
    char gap[64];       /* keeps the next seat off these cache lines */
};

struct vb_seats {
    struct seat each[SEATS];
    atomic_uint used; /* one more than the highest that has been */
};

struct vb_visit {
    struct seat *seat;
    struct vb_entry *entry;
    struct vb_finder *finder;
    const char *index; /* NULL until the collection has one, which it then keeps */
    enum vb_metric metric;
    uint64_t ended_ns;
};

static void free_visit(void *data)
{
    g_autofree vb_visit *visit = data;
    vb_finder_free(visit->finder);
    vb_entry_release(visit->entry);
}

struct vb_seats *vb_seats_new(void)
{
    return g_new0(struct vb_seats, 1);
}

void vb_seats_free(struct vb_seats *seats)
{
    for (unsigned i = 0; i < seats->used; i++) {
        g_clear_pointer(&seats->each[i].visits, g_hash_table_unref);
        g_mutex_clear(&seats->each[i].lock);
    }
    g_free(seats);
}

/* With the seat's lock. */
static vb_visit *add_visit(struct seat *seat, struct vb_catalog *catalog, const char *name,
                           struct vb_error *error)
{
    struct vb_entry *entry = vb_catalog_find(catalog, name, error);
    if (!entry)
        return NULL;
    vb_visit *visit = g_new(vb_visit, 1);
    *visit = (vb_visit){.seat = seat, .entry = entry, .finder = vb_finder_new()};
    g_hash_table_insert(seat->visits, g_strdup(name), visit);
    return visit;
}

vb_visit *vb_visit_begin(struct vb_seats *seats, unsigned connection, struct vb_catalog *catalog,
                         const char *name, struct vb_error *error)
{
    unsigned number = connection % SEATS, used = seats->used;
    while (used <= number && !atomic_compare_exchange_weak(&seats->used, &used, number + 1))
        continue;
    struct seat *seat = &seats->each[number];
    g_mutex_lock(&seat->lock);
    if (!seat->visits)
        seat->visits = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_visit);
    vb_visit *visit = name ? g_hash_table_lookup(seat->visits, name) : NULL;
    if (!visit || visit->entry->is_dropped)
        visit = add_visit(seat, catalog, name, error);
    if (!visit)
        g_mutex_unlock(&seat->lock);
    return visit;
}

void vb_visit_end(vb_visit *visit)
{
    visit->ended_ns = vb_now_ns();
    g_mutex_unlock(&visit->seat->lock);
}

struct vb_entry *vb_visit_entry(const vb_visit *visit)
{
    return visit->entry;
}

bool vb_visit_search(vb_visit *visit, const char *index, struct vb_lookup *lookup,
                     enum vb_metric *metric, struct vb_error *error)
{
    if (!visit->index)
        visit->index = vb_entry_index(visit->entry, &visit->metric);
    if (g_strcmp0(visit->index, index) != 0) {
        vb_error_set(error, VB_ERROR_REJECTED, "there is no index '%.200s'", index);
        return false;
    }
    *metric = visit->metric;
    return vb_collection_search(visit->entry->collection, visit->finder, lookup, error);
}

static gboolean is_over(void *name, void *data, void *entry)
{
    (void)name;
    const vb_visit *visit = data;
    return visit->entry == entry &&
           (visit->entry->is_dropped || vb_seconds_since(visit->ended_ns) > abandoned_seconds);
}

void vb_seats_release(struct vb_seats *seats, const struct vb_entry *entry)
{
    for (unsigned i = 0; i < seats->used; i++) {
        struct seat *seat = &seats->each[i];
        if (entry->is_dropped)
            g_mutex_lock(&seat->lock);
        else if (!g_mutex_trylock(&seat->lock)) /* it is in use, and a write need not wait */
            continue;
        if (seat->visits)
            g_hash_table_foreach_remove(seat->visits, is_over, (void *)entry);
        g_mutex_unlock(&seat->lock);
    }
}
