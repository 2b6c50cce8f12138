#include "exact/copies.h"

#include <glib.h>
#include <string.h>
#include <xxhash.h>

#include "base/memory.h"

enum {
    SLOTS = 4096
};

/* At least `count` rows so far equal `row`. Other rows wear the count down, so that a slot ends up
 * with its commonest. */
struct slot {
    uint64_t hash;
    uint32_t row, count;
};

static bool is_late_copy(struct slot *slots, const struct vb_matrix *base, uint64_t row, size_t k)
{
    size_t size = base->dim * vb_dtype_size(base->dtype);
    const void *values = vb_matrix_row(base, row);
    uint64_t hash = XXH3_64bits(values, size);
    struct slot *slot = &slots[hash % SLOTS];
    if (!slot->count)
        *slot = (struct slot){hash, (uint32_t)row, 1};
    else if (slot->hash == hash && memcmp(values, vb_matrix_row(base, slot->row), size) == 0)
        return slot->count++ >= k;
    else
        slot->count--;
    return false;
}

uint64_t *vb_drop_late_copies(struct vb_scan_range *range, const struct vb_matrix *base, size_t k)
{
    uint64_t *masks = calloc(vb_divide_up(range->end, VB_PANEL), sizeof *masks), passing = 0;
    g_autofree struct slot *slots = g_new0(struct slot, SLOTS);
    for (uint64_t row = range->first; masks && row < range->end; row++) {
        uint64_t bit = UINT64_C(1) << row % VB_PANEL;
        if ((!range->allowed || (range->allowed[row / VB_PANEL] & bit)) &&
            !is_late_copy(slots, base, row, k)) {
            masks[row / VB_PANEL] |= bit;
            passing++;
        }
    }
    if (!masks || range->passing - passing < range->passing / 256) {
        free(masks);
        return NULL;
    }
    range->allowed = masks;
    range->passing = passing;
    return masks;
}
