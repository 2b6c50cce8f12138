/* What a server's connection keeps from one search to the next, so that a search takes no lock, and
 * counts no reference, that another connection's does. */
#ifndef VB_SERVICE_SEATS_H
#define VB_SERVICE_SEATS_H

#include "service/catalog.h"

struct vb_seats *vb_seats_new(void);
void vb_seats_free(struct vb_seats *seats);

/* One connection's use of one collection. */
typedef struct vb_visit vb_visit;

/* `connection` is a small number that no other open one has, such as its socket. A later connection
 * with that number inherits what was kept. */
vb_visit *vb_visit_begin(struct vb_seats *seats, unsigned connection, struct vb_catalog *catalog,
                         const char *name, struct vb_error *error);
void vb_visit_end(vb_visit *visit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(vb_visit, vb_visit_end)

struct vb_entry *vb_visit_entry(const vb_visit *visit);

/* Sets `metric` before any hit is delivered. */
bool vb_visit_search(vb_visit *visit, const char *index, struct vb_lookup *lookup,
                     enum vb_metric *metric, struct vb_error *error);

/* Before a write, and after a deletion. A visit holds the index that it last searched, so those
 * that have long been idle are forgotten, and all those to a deleted collection. */
void vb_seats_release(struct vb_seats *seats, const struct vb_entry *entry);

#endif
