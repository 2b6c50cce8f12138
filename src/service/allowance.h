/* One request's part of the memory that a server lets all its requests and replies hold. */
#ifndef VB_SERVICE_ALLOWANCE_H
#define VB_SERVICE_ALLOWANCE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define VB_OVER_ALLOWANCE \
    "the requests and replies in hand are over the limit of 1 GiB; try again, or ask for less"

enum {
    VB_MAX_BYTES_IN_HAND = 1 << 30,
    /* Is not counted, so that a search neither touches a shared counter nor is ever turned away. */
    VB_SMALL_BYTES = 128 << 10
};

struct vb_allowance {
    atomic_size_t *total; /* of all requests */
    size_t held;
};

/* Raises it to `bytes`, unless the total would then be over the limit. */
static inline bool vb_allowance_cover(struct vb_allowance *allowance, size_t bytes)
{
    if (bytes <= VB_SMALL_BYTES || bytes <= allowance->held)
        return true;
    size_t more = bytes - allowance->held, total = *allowance->total;
    do {
        if (total + more > VB_MAX_BYTES_IN_HAND)
            return false;
    } while (!atomic_compare_exchange_weak(allowance->total, &total, total + more));
    allowance->held = bytes;
    return true;
}

static inline void vb_allowance_return(struct vb_allowance *allowance)
{
    if (allowance->held)
        *allowance->total -= allowance->held;
    allowance->held = 0;
}

#endif
