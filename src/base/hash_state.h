/* xxHash's state for hashing in parts. Its size is the library's own affair, so it is allocated. */
#ifndef VB_BASE_HASH_STATE_H
#define VB_BASE_HASH_STATE_H

#include <glib.h>
#include <xxhash.h>

/* Ends the program if there is no memory, as GLib does. Release with XXH3_freeState. */
static inline XXH3_state_t *vb_hash_state_new(void)
{
    XXH3_state_t *state = XXH3_createState();
    if (!state)
        g_error("xxHash is out of memory");
    return state;
}

#endif
