#include "exact/members.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

void vb_members_free(struct vb_members *members)
{
    free(members->first);
    free(members->next);
}

bool vb_members_list(struct vb_members *members, const struct vb_filter *filter, uint64_t queries,
                     struct vb_error *error)
{
    members->first = vb_alloc(filter->groups, sizeof(int64_t), error);
    members->next = vb_alloc(queries, sizeof(int64_t), error);
    if (!members->first || !members->next)
        return false;
    memset(members->first, -1, filter->groups * sizeof(int64_t));
    for (int64_t query = (int64_t)queries - 1; query >= 0; query--) {
        members->next[query] = members->first[filter->group_of_query[query]];
        members->first[filter->group_of_query[query]] = query;
    }
    return true;
}
