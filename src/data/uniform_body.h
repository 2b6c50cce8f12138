/* Uniform values, as plain loops that the compiler vectorises for each instruction set. The bits
 * are SplitMix64's, where word i is a function of key + i alone, so no lane waits for another. */
#include <glib.h>
#include <math.h>
#include <string.h>

#include "data/uniform.h"

enum {
    BATCH_WORDS = 128
};

union bits {
    uint64_t words[BATCH_WORDS];
    uint32_t halves[2 * BATCH_WORDS];
    uint16_t quarters[4 * BATCH_WORDS];
};

/* Makes at least `size` bytes, and returns the next key. */
static inline uint64_t fill_bits(uint64_t key, union bits *bits, size_t size)
{
    size_t words = (size + 7) / 8;
    uint64_t counter = key * VB_SPLIT_MIX_STEP;
    for (size_t i = 0; i < words; i++)
        bits->words[i] = vb_split_mix(&counter);
    return key + words;
}

static void fill_floats(uint64_t key, float *values, size_t count, float low, float high)
{
    /* Half the span is added twice, because the whole may be too large for a float. */
    float step = (float)(((double)high - low) * 0x1p-25), top = nextafterf(high, low);
    union bits bits;
    for (size_t size; (size = MIN(count, G_N_ELEMENTS(bits.halves)));
         count -= size, values += size) {
        key = fill_bits(key, &bits, size * sizeof *bits.halves);
        for (size_t i = 0; i < size; i++) {
            float half = (float)(int32_t)(bits.halves[i] >> 8) * step, value = low + half + half;
            values[i] = value < top ? value : top;
        }
    }
}

static uint64_t redraw(uint64_t key, size_t place, uint64_t span)
{
    struct vb_random random = vb_random_stream(key, place);
    return vb_random_below(&random, span);
}

/* The high half of a draw times the span, redrawn where the low half shows that this would favour
 * some values (Lemire's method). `last` is the span less one. */
#define DEFINE_FILL(name, type, draw, product, field)                                       \
    static void name(uint64_t key, type values[], size_t count, type low, type last)        \
    {                                                                                       \
        union bits bits;                                                                    \
        draw span = (draw)last + 1, unfair = last == (type)-1 ? 0 : (draw)-span % span;     \
        size_t draw_size = sizeof(draw);                                                    \
        if (last == (type)-1) /* the whole range: the bits are the values */                \
            draw_size = sizeof(type);                                                       \
        for (size_t size; (size = MIN(count, sizeof bits / draw_size));                     \
             count -= size, values += size) {                                               \
            key = fill_bits(key, &bits, size * draw_size);                                  \
            if (last == (type)-1) {                                                         \
                memcpy(values, &bits, size * sizeof(type));                                 \
                continue;                                                                   \
            }                                                                               \
            draw redraws = 0;                                                               \
            for (size_t i = 0; i < size; i++) {                                             \
                values[i] = low + (draw)((product)bits.field[i] * span >> 8 * sizeof span); \
                redraws += (draw)((uint32_t)bits.field[i] * span) < unfair;                 \
            }                                                                               \
            for (size_t i = 0; redraws && i < size; i++)                                    \
                if ((draw)((uint32_t)bits.field[i] * span) < unfair)                        \
                    values[i] = low + redraw(key, i, span), redraws--;                      \
        }                                                                                   \
    }
DEFINE_FILL(fill_bytes, uint8_t, uint16_t, uint32_t, quarters)
DEFINE_FILL(fill_integers, uint32_t, uint32_t, uint64_t, halves)

const struct vb_uniform_kernels UNIFORM_KERNELS = {fill_floats, fill_bytes, fill_integers};
