/* Equal rows tie for every query, and no screen can thin them out. Only the first k can win. */
#ifndef VB_EXACT_COPIES_H
#define VB_EXACT_COPIES_H

#include "exact/scan.h"

/* Narrows `range` by rows that it allows and that have k equal ones before them, where it finds
 * many. Returns its new masks, to be released with free(); or NULL, and leaves it as it was. */
uint64_t *vb_drop_late_copies(struct vb_scan_range *range, const struct vb_matrix *base, size_t k);

#endif
