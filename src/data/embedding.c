/* A row starts as a "meaning": a point of a few dimensions, near one of many overlapping topics.
 * Each column is a sum of waves that run through that space in random directions. The rows thus lie
 * on a crumpled sheet, whose intrinsic dimension stays moderate at every row count, while their
 * variance spreads over all the axes, as that of real embeddings does. */
#include "data/embedding.h"

#include <glib.h>
#include <math.h>

#include "base/memory.h"
#include "data/normal.h"
#include "data/uniform.h"
#include "formats/values.h"

enum {
    MEANINGS = 16,
    TOPICS = 512,
    WAVES = 3,
    ECHO_LAG = 37,
    MARGIN = ECHO_LAG + WAVES, /* a column depends on this many projections after its own */
    TILE = 1024,
};

/* Fitted to all-MiniLM-L6-v2, erring on the side that is harder to search. */
static const double meaning_decay = 0.25; /* the power by which later meanings matter less */
static const float topic_spread = 0.6F, smallest_radius = 0.58F, largest_radius = 1.02F;
static const float frequencies[WAVES] = {0.185F, 0.205F, 0.23F};
static const float echo = 0.9F;

struct model {
    float centres[TOPICS][MEANINGS], radii[TOPICS];
    float columns[]; /* MEANINGS rows of directions, then WAVES rows of phases, of dim + MARGIN */
};

void *vb_embedding_model(size_t dim, struct vb_random *random, struct vb_error *error)
{
    size_t width = dim + MARGIN;
    struct model *model =
        vb_alloc(1, sizeof *model + (MEANINGS + WAVES) * width * sizeof(float), error);
    if (!model)
        return NULL;
    for (size_t topic = 0; topic < TOPICS; topic++)
        vb_fill_normal(random, model->centres[topic], MEANINGS);
    vb_fill_uniform(random, model->radii, TOPICS, smallest_radius, largest_radius);
    vb_fill_normal(random, model->columns, MEANINGS * width);
    vb_fill_uniform(random, model->columns + MEANINGS * width, WAVES * width, 0, 1);

    double scales[MEANINGS], variance = 0;
    for (size_t axis = 0; axis < MEANINGS; axis++) {
        scales[axis] = pow(axis + 3, -meaning_decay);
        variance += scales[axis] * scales[axis];
    }
    for (size_t i = 0; i < MEANINGS * width; i++)
        model->columns[i] *= (float)(scales[i / width] / sqrt(variance));
    return model;
}

/* A sine of period 1, made of parabolas: it vectorises, and rounds alike on every machine. */
static inline float wave(float turns)
{
    const float drops_fractions = 0x1.8p23F;
    float part = turns - ((turns + drops_fractions) - drops_fractions);
    return part * (0.5F - fabsf(part));
}

/* Writes `count` values, for which `columns` points at the first one's direction. */
static void fill_tile(const float *restrict columns, size_t width, const float *restrict meaning,
                      size_t count, float *restrict values)
{
    g_assert(count <= TILE);
    float projections[TILE + MARGIN], sums[TILE + ECHO_LAG];
    for (size_t i = 0; i < count + MARGIN; i++) {
        float sum = 0;
        for (size_t axis = 0; axis < MEANINGS; axis++)
            sum += meaning[axis] * columns[axis * width + i];
        projections[i] = sum;
    }
    /* The sum of two projections is a new random direction, at the cost of one addition. */
    const float *phases = columns + MEANINGS * width;
    for (size_t i = 0; i < count + ECHO_LAG; i++) {
        float sum = 0;
        for (size_t w = 0; w < WAVES; w++)
            sum += wave(frequencies[w] * (projections[i] + projections[i + w + 1]) +
                        phases[w * width + i]);
        sums[i] = sum;
    }
    /* The echo is a filter that starves some directions, for the spectrum's thin tail. */
    for (size_t i = 0; i < count; i++)
        values[i] = sums[i] + echo * sums[i + ECHO_LAG];
}

void vb_embedding_row(const void *shared, size_t dim, struct vb_random *random, float *row)
{
    const struct model *model = shared;
    double place = vb_random_unit(random);
    size_t topic = (size_t)(place * sqrt(place) * TOPICS); /* the first topics are commoner */
    float meaning[MEANINGS];
    vb_fill_normal(random, meaning, MEANINGS);
    for (size_t axis = 0; axis < MEANINGS; axis++)
        meaning[axis] =
            topic_spread * model->centres[topic][axis] + model->radii[topic] * meaning[axis];
    for (size_t first = 0; first < dim; first += TILE)
        fill_tile(model->columns + first, dim + MARGIN, meaning, MIN(dim - first, TILE),
                  row + first);
    vb_matrix_normalize(&(struct vb_matrix){.data = row, .rows = 1, .dim = dim});
}
