/* Seeded random numbers (xoshiro256++). GLib's generator is several times slower and has no
 * independent streams, which keep generated data the same whatever the thread count. */
#ifndef VB_BASE_RANDOM_H
#define VB_BASE_RANDOM_H

#include <stdint.h>

struct vb_random {
    uint64_t state[4];
};

#define VB_SPLIT_MIX_STEP 0x9e3779b97f4a7c15

/* SplitMix64: spreads nearby seeds over the whole state. */
static inline uint64_t vb_split_mix(uint64_t *counter)
{
    uint64_t bits = *counter += VB_SPLIT_MIX_STEP;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

/* Each (seed, stream) pair gives its own sequence: use one stream per row or block. */
struct vb_random vb_random_stream(uint64_t seed, uint64_t stream);

/* A seed that differs from run to run. */
uint64_t vb_random_fresh_seed(void);

static inline uint64_t vb_rotate_left(uint64_t bits, int by)
{
    return (bits << by) | (bits >> (64 - by));
}

static inline uint64_t vb_random_bits(struct vb_random *random)
{
    uint64_t *s = random->state;
    uint64_t result = vb_rotate_left(s[0] + s[3], 23) + s[0], shifted = s[1] << 17;
    s[2] ^= s[0];
    s[3] ^= s[1];
    s[1] ^= s[2];
    s[0] ^= s[3];
    s[2] ^= shifted;
    s[3] = vb_rotate_left(s[3], 45);
    return result;
}

/* In [0, 1). */
static inline double vb_random_unit(struct vb_random *random)
{
    return (double)(vb_random_bits(random) >> 11) * 0x1p-53;
}

/* In [0, bound), with a bias of at most bound / 2^64. */
static inline uint64_t vb_random_below(struct vb_random *random, uint64_t bound)
{
    return (uint64_t)(((unsigned __int128)vb_random_bits(random) * bound) >> 64);
}

#endif
