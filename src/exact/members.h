/* The queries of each group of a filter, as linked lists in rising order. */
#ifndef VB_EXACT_MEMBERS_H
#define VB_EXACT_MEMBERS_H

#include "data/filter.h"

struct vb_members {
    int64_t *first, *next; /* -1 ends a list */
};

bool vb_members_list(struct vb_members *members, const struct vb_filter *filter, uint64_t queries,
                     struct vb_error *error);
void vb_members_free(struct vb_members *members);

#define VB_AUTO_MEMBERS __attribute__((cleanup(vb_members_free))) struct vb_members

#endif
