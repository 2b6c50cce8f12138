/* A sentence is a weighted sum of words. Words gather round topics; a sentence takes some of its
 * words from one topic and the rest from anywhere, so clusters overlap and a row's neighbours are
 * near for different reasons, which is what makes real embeddings hard to search. */
#include "data/embedding.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "data/normal.h"
#include "formats/values.h"

enum {
    TOPICS = 128,
    WORDS_PER_TOPIC = 32,
    WORDS = TOPICS * WORDS_PER_TOPIC,
    SENTENCE_WORDS = 12,
    MEAN_ROW = WORDS, /* the vocabulary's last row, which every sentence shares */
};

/* Fitted to all-MiniLM-L6-v2. */
static const float topic_share = 0.25F;  /* of a word's variance */
static const float on_topic = 0.5F;      /* the chance that a word is from the sentence's topic */
static const float weight_decay = 0.82F; /* from one word to the next */
static const float mean_length = 0.35F;  /* a word's is about 1 */

/* The standard deviation along principal axis number `axis`. */
static float axis_scale(size_t axis, size_t dim)
{
    double place = ((double)axis + 0.5) / (double)dim;
    return (float)sqrt((1 - place) / sqrt(place + 0.01));
}

/* Turns the principal axes away from the coordinate axes, by rounds of plane rotations between
 * randomly paired columns. Otherwise dropping the last columns would be a free PCA. */
static void rotate(const struct vb_matrix *vectors, struct vb_random *random)
{
    size_t dim = vectors->dim, half = dim / 2, rounds = g_bit_storage(dim) + 3;
    g_autofree uint32_t *orders = g_new(uint32_t, rounds * dim);
    for (uint32_t *order = orders; order < orders + rounds * dim; order += dim)
        for (size_t i = 0; i < dim; i++) {
            size_t other = vb_random_below(random, i + 1);
            order[i] = other == i ? 0 : order[other];
            order[other] = i;
        }
    for (uint64_t row = 0; row < vectors->rows; row++) {
        float *values = vb_matrix_row(vectors, row);
        for (const uint32_t *order = orders; order < orders + rounds * dim; order += dim)
            for (size_t i = 0; i < half; i++) {
                float a = values[order[i]], b = values[order[half + i]];
                values[order[i]] = (a + b) * (float)M_SQRT1_2;
                values[order[half + i]] = (a - b) * (float)M_SQRT1_2;
            }
    }
}

bool vb_embedding_vocabulary(size_t dim, struct vb_random *random, struct vb_matrix *vocabulary,
                             struct vb_error *error)
{
    if (!vb_matrix_alloc(vocabulary, WORDS + 1, dim, VB_FLOAT32, error))
        return false;
    g_autofree float *scales = g_new(float, dim), *topic = g_new0(float, dim);
    for (size_t axis = 0; axis < dim; axis++)
        scales[axis] = axis_scale(axis, dim);
    for (size_t word = 0; word <= MEAN_ROW; word++) {
        if (word % WORDS_PER_TOPIC == 0)
            vb_fill_normal(random, topic, dim);
        float *values = vb_matrix_row(vocabulary, word);
        vb_fill_normal(random, values, dim);
        for (size_t i = 0; i < dim; i++)
            values[i] =
                scales[i] * (sqrtf(topic_share) * topic[i] + sqrtf(1 - topic_share) * values[i]);
    }
    rotate(vocabulary, random);
    return true;
}

void vb_embedding_row(const struct vb_matrix *vocabulary, struct vb_random *random, float *row)
{
    size_t dim = vocabulary->dim;
    const float *mean = vb_matrix_row(vocabulary, MEAN_ROW);
    for (size_t i = 0; i < dim; i++)
        row[i] = mean_length * mean[i];
    uint64_t topic = vb_random_below(random, TOPICS);
    float weight = 1;
    for (int position = 0; position < SENTENCE_WORDS; position++) {
        uint64_t from = vb_random_unit(random) < on_topic ? topic : vb_random_below(random, TOPICS);
        const float *word = vb_matrix_row(vocabulary, from * WORDS_PER_TOPIC +
                                                          vb_random_below(random, WORDS_PER_TOPIC));
        float scale = weight * (float)(0.5 + vb_random_unit(random));
        for (size_t i = 0; i < dim; i++)
            row[i] += scale * word[i];
        weight *= weight_decay;
    }
    vb_matrix_normalize(&(struct vb_matrix){.data = row, .rows = 1, .dim = dim});
}
