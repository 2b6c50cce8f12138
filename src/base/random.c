#include "base/random.h"

#include <glib.h>

struct vb_random vb_random_stream(uint64_t seed, uint64_t stream)
{
    uint64_t mixed = vb_split_mix(&seed) ^ stream;
    uint64_t counter = vb_split_mix(&mixed);
    struct vb_random random;
    for (int i = 0; i < 4; i++)
        random.state[i] = vb_split_mix(&counter);
    return random;
}

uint64_t vb_random_fresh_seed(void)
{
    return (uint64_t)g_random_int() << 32 | g_random_int();
}
