#include "base/random.h"

#include <glib.h>

/* SplitMix64: spreads nearby seeds over the whole state. */
static uint64_t split_mix(uint64_t *counter)
{
    uint64_t bits = *counter += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

struct vb_random vb_random_stream(uint64_t seed, uint64_t stream)
{
    uint64_t mixed = split_mix(&seed) ^ stream;
    uint64_t counter = split_mix(&mixed);
    struct vb_random random;
    for (int i = 0; i < 4; i++)
        random.state[i] = split_mix(&counter);
    return random;
}

uint64_t vb_random_fresh_seed(void)
{
    return (uint64_t)g_random_int() << 32 | g_random_int();
}
