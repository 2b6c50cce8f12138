/* Exact distances for the rows on shortlists, with as little waiting for memory as can be. */
#ifndef VB_EXACT_RESCORE_H
#define VB_EXACT_RESCORE_H

#include "exact/shortlist.h"

/* Fills in the distance of every candidate. One that float32 shows to be past its list's limit may
 * get infinity. */
void vb_rescore_lists(struct vb_shortlist **lists, size_t count,
                      const struct vb_exact_index *index);

/* Lists keep no room for `rest`, which only huge integers have: those are scored again. */
static inline struct vb_scored vb_rescored(const struct vb_shortlist *list, size_t i)
{
    if (list->probe.wide_integers && fabs(list->distance[i]) >= 0x1p53)
        return vb_probe_score(&list->probe, list->row[i]);
    return (struct vb_scored){.distance = list->distance[i], .id = list->row[i]};
}

#endif
