#include "data/normal.h"

#include <math.h>
#include <pthread.h>

/* 256 layers of equal area cover the density. Of 32 random bits, 8 pick one and 24 a signed place
 * along it. Layer 0 is the bottom one, which includes the tail. */
enum {
    LAYERS = 256
};

static const double tail_start = 3.6541528853610088, layer_area = 0.00492867323399;

static double widths[LAYERS + 1];
static float steps[LAYERS];
static float inner_widths[LAYERS]; /* within these, a layer lies wholly under the curve */

static double density(double x)
{
    return exp(-x * x / 2);
}

static void build_layers(void)
{
    widths[0] = layer_area / density(tail_start);
    widths[1] = tail_start;
    for (int i = 2; i < LAYERS; i++)
        widths[i] = sqrt(-2 * log(layer_area / widths[i - 1] + density(widths[i - 1])));
    for (int i = 0; i < LAYERS; i++) {
        steps[i] = (float)(widths[i] * 0x1p-31);
        inner_widths[i] = (float)widths[i + 1];
    }
}

static inline float place(uint32_t bits)
{
    return (float)(int32_t)((bits & ~(LAYERS - 1U)) | LAYERS / 2) * steps[bits % LAYERS];
}

/* For a draw that fell near the curve. `seed` keeps the caller's generator in registers. */
static float draw_carefully(uint32_t bits, uint64_t seed)
{
    struct vb_random random = vb_random_stream(seed, 0);
    for (;; bits = vb_random_bits(&random)) {
        unsigned layer = bits % LAYERS;
        float x = place(bits);
        if (fabsf(x) < inner_widths[layer])
            return x;
        while (layer == 0) {
            double beyond = -log(1 - vb_random_unit(&random)) / tail_start;
            if (-2 * log(1 - vb_random_unit(&random)) > beyond * beyond)
                return copysignf((float)(tail_start + beyond), x);
        }
        double bottom = density(widths[layer]), top = density(widths[layer + 1]);
        if (bottom + vb_random_unit(&random) * (top - bottom) < density(x))
            return x;
    }
}

static inline float draw(uint32_t bits, struct vb_random *random)
{
    float x = place(bits);
    return __builtin_expect(fabsf(x) < inner_widths[bits % LAYERS], 1)
               ? x
               : draw_carefully(bits, vb_random_bits(random));
}

void vb_fill_normal(struct vb_random *random, float *values, size_t count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_layers);
    struct vb_random local = *random;
    for (size_t i = 0; i + 1 < count; i += 2) {
        uint64_t bits = vb_random_bits(&local);
        values[i] = draw((uint32_t)bits, &local);
        values[i + 1] = draw(bits >> 32, &local);
    }
    if (count % 2)
        values[count - 1] = draw((uint32_t)vb_random_bits(&local), &local);
    *random = local;
}
