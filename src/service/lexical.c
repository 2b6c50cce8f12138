/* Feature hashing. A word is cut to its first letters, which does for stemming in many languages,
 * and weighs the root of its count. There are no corpus statistics: a text's vector must not change
 * when filler is added. */
#include "service/lexical.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/ascending.h"
#include "base/random.h"
#include "base/text.h"

enum {
    STEM_LETTERS = 6,
    PLACES = 4, /* for a word: a clash in one of them then costs a quarter */
    TEXTS_FOR_A_THREAD = 2000
};

/* English words that say little, in strcmp's order. They count, or a text of them would be zero. */
static const char common_words[][STEM_LETTERS + 1] = {
    "a",     "about", "an",   "and",  "are",  "as",    "at",   "be",   "been", "but",
    "by",    "can",   "did",  "do",   "does", "for",   "from", "had",  "has",  "have",
    "he",    "her",   "his",  "how",  "i",    "in",    "is",   "it",   "m",    "me",
    "my",    "of",    "on",   "or",   "s",    "she",   "so",   "t",    "that", "the",
    "their", "they",  "this", "to",   "was",  "we",    "were", "what", "when", "where",
    "which", "who",   "why",  "will", "with", "would", "you",  "your"};
static const float common_weight = 0.1F;

struct word {
    uint64_t hash;
    float weight;
};

static int compare_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

static int compare_words(const void *first, const void *second)
{
    const struct word *a = first, *b = second;
    return VB_COMPARE(a->hash, b->hash);
}

static void add_word(GArray *words, GString *stem)
{
    if (!stem->len)
        return;
    bool is_common = bsearch(stem->str, common_words, G_N_ELEMENTS(common_words),
                             sizeof *common_words, compare_text);
    if (!is_common && stem->len > 3 && g_str_has_suffix(stem->str, "s"))
        g_string_truncate(stem, stem->len - 1);
    struct word word = {XXH3_64bits(stem->str, stem->len), is_common ? common_weight : 1};
    g_array_append_val(words, word);
    g_string_truncate(stem, 0);
}

static void split(const char *text, GArray *words, GString *stem)
{
    for (unsigned letters = 0; *text; text = g_utf8_next_char(text)) {
        gunichar letter = g_utf8_get_char(text);
        if (!vb_is_in_word(letter)) {
            add_word(words, stem);
            continue;
        }
        bool stands_alone = letter >= 0x80 && g_unichar_iswide(letter); /* Chinese has no spaces */
        if (stands_alone)
            add_word(words, stem);
        letters = stem->len ? letters + 1 : 1;
        if (letters <= STEM_LETTERS || g_unichar_isdigit(letter))
            g_string_append_unichar(stem, g_unichar_tolower(letter));
        if (stands_alone)
            add_word(words, stem);
    }
    add_word(words, stem);
}

static size_t place_of(uint64_t bits, size_t dim)
{
    return (bits >> 32) * dim >> 32;
}

static void embed(const char *text, GArray *words, GString *stem, float *vector, size_t dim)
{
    g_autofree char *composed =
        g_str_is_ascii(text) ? NULL : g_utf8_normalize(text, -1, G_NORMALIZE_NFKC);
    split(composed ? composed : text, g_array_set_size(words, 0), stem);
    g_array_sort(words, compare_words);
    const struct word *word = (const struct word *)words->data;
    for (unsigned first = 0, end = 0; first < words->len; first = end) {
        while (end < words->len && word[end].hash == word[first].hash)
            end++;
        float weight = word[first].weight * sqrtf((float)(end - first));
        uint64_t counter = word[first].hash;
        for (int place = 0; place < PLACES; place++) {
            uint64_t bits = vb_split_mix(&counter);
            vector[place_of(bits, dim)] += bits & 1 ? weight : -weight;
        }
    }
    float square = 0;
    for (size_t i = 0; i < dim; i++)
        square += vector[i] * vector[i];
    if (square == 0) /* no words; some engines refuse a zero vector */
        square = vector[place_of(XXH3_64bits(text, strlen(text)), dim)] = 1;
    float scale = 1 / sqrtf(square);
    for (size_t i = 0; i < dim; i++)
        vector[i] *= scale;
}

void vb_lexical_embed(const char *const *texts, struct vb_matrix *vectors)
{
#pragma omp parallel if (vectors->rows > TEXTS_FOR_A_THREAD)
    {
        g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(struct word));
        g_autoptr(GString) stem = g_string_new(NULL);
#pragma omp for schedule(dynamic, 256)
        for (uint64_t row = 0; row < vectors->rows; row++)
            embed(texts[row], words, stem, vb_matrix_row(vectors, row), vectors->dim);
    }
}
