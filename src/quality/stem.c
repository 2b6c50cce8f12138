/* The steps and their names are those of Porter's paper (1980). A word is held one byte to a
 * character, with '?' for any beyond ASCII: those are consonants, and no rule touches them but the
 * one for a doubled letter. */
#include "quality/stem.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

struct word {
    char *text;
    const gunichar *letters;
    size_t length;
};

struct rule {
    const char *suffix, *replacement;
};

/* clang-format off */
static const struct rule irregular[] = {
    {"sky", "sky"}, {"skies", "sky"}, {"dying", "die"}, {"lying", "lie"}, {"tying", "tie"},
    {"news", "news"}, {"innings", "inning"}, {"inning", "inning"}, {"outings", "outing"},
    {"outing", "outing"}, {"cannings", "canning"}, {"canning", "canning"}, {"howe", "howe"},
    {"proceed", "proceed"}, {"exceed", "exceed"}, {"succeed", "succeed"}, {0}};

static const struct rule plurals[] = {{"sses", "ss"}, {"ies", "i"}, {"ss", "ss"}, {"s", ""}, {0}};

static const struct rule step_2[] = {
    {"ational", "ate"}, {"tional", "tion"}, {"enci", "ence"}, {"anci", "ance"}, {"izer", "ize"},
    {"bli", "ble"}, {"entli", "ent"}, {"eli", "e"}, {"ousli", "ous"}, {"ization", "ize"},
    {"ation", "ate"}, {"ator", "ate"}, {"alism", "al"}, {"iveness", "ive"}, {"fulness", "ful"},
    {"ousness", "ous"}, {"aliti", "al"}, {"iviti", "ive"}, {"biliti", "ble"}, {"fulli", "ful"},
    {0}};

static const struct rule step_3[] = {
    {"icate", "ic"}, {"ative", ""}, {"alize", "al"}, {"iciti", "ic"}, {"ical", "ic"}, {"ful", ""},
    {"ness", ""}, {0}};

static const struct rule step_4[] = {
    {"al", ""}, {"ance", ""}, {"ence", ""}, {"er", ""}, {"ic", ""}, {"able", ""}, {"ible", ""},
    {"ant", ""}, {"ement", ""}, {"ment", ""}, {"ent", ""}, {"ou", ""}, {"ism", ""}, {"ate", ""},
    {"iti", ""}, {"ous", ""}, {"ive", ""}, {"ize", ""}, {0}};
/* clang-format on */

static bool is_vowel(char letter, bool after_consonant)
{
    return strchr("aeiou", letter) || (letter == 'y' && after_consonant);
}

static bool is_consonant_at(const struct word *word, size_t position)
{
    bool consonant = false;
    for (size_t i = 0; i <= position; i++)
        consonant = !is_vowel(word->text[i], consonant);
    return consonant;
}

/* How often a consonant follows a vowel, in all but the last `less` letters. -1 if no vowel. */
static int measure(const struct word *word, size_t less)
{
    int count = -1;
    bool consonant = false;
    for (size_t i = 0; i + less < word->length; i++) {
        bool after_vowel = i > 0 && !consonant;
        consonant = !is_vowel(word->text[i], consonant);
        count = consonant ? count + after_vowel : MAX(count, 0);
    }
    return count;
}

static bool ends_with(const struct word *word, const char *suffix)
{
    size_t length = strlen(suffix);
    return word->length >= length &&
           memcmp(word->text + word->length - length, suffix, length) == 0;
}

/* No rule makes a word longer than it came. */
static void replace_end(struct word *word, size_t less, const char *ending)
{
    word->length -= less;
    memcpy(word->text + word->length, ending, strlen(ending));
    word->length += strlen(ending);
}

/* Only the first suffix that matches is tried. */
static void apply(struct word *word, const struct rule *rule, int least_measure)
{
    while (rule->suffix && !ends_with(word, rule->suffix))
        rule++;
    if (rule->suffix && measure(word, strlen(rule->suffix)) >= least_measure)
        replace_end(word, strlen(rule->suffix), rule->replacement);
}

/* Consonant, vowel, consonant, as in "hop"; or the whole is as "at". */
static bool ends_short(const struct word *word, size_t less)
{
    size_t n = word->length - less;
    if (n < 2 || is_consonant_at(word, n - 2) || !is_consonant_at(word, n - 1))
        return false;
    return n == 2 || (is_consonant_at(word, n - 3) && !strchr("wxy", word->text[n - 1]));
}

static void mend_verb(struct word *word)
{
    size_t n = word->length;
    bool doubled =
        n >= 2 && word->letters[n - 1] == word->letters[n - 2] && is_consonant_at(word, n - 1);
    if (doubled)
        word->length -= !strchr("lsz", word->text[n - 1]);
    else if (ends_with(word, "at") || ends_with(word, "bl") || ends_with(word, "iz") ||
             (measure(word, 0) == 1 && ends_short(word, 0)))
        replace_end(word, 0, "e");
}

static void step_1(struct word *word)
{
    if (word->length == 4 && ends_with(word, "ies"))
        word->length--;
    else
        apply(word, plurals, -1);

    size_t ending = ends_with(word, "ed") ? 2 : ends_with(word, "ing") ? 3 : 0;
    if (ends_with(word, "ied")) {
        word->length -= word->length == 4 ? 1 : 2;
    } else if (ends_with(word, "eed")) {
        word->length -= measure(word, 3) > 0;
    } else if (ending && measure(word, ending) >= 0) {
        word->length -= ending;
        mend_verb(word);
    }
    if (word->length > 2 && ends_with(word, "y") && is_consonant_at(word, word->length - 2))
        replace_end(word, 1, "i");
}

static void later_steps(struct word *word)
{
    if (ends_with(word, "alli") && measure(word, 4) > 0)
        word->length -= 2;
    if (ends_with(word, "logi"))
        word->length -= measure(word, 3) > 0;
    else
        apply(word, step_2, 1);
    apply(word, step_3, 1);
    if (ends_with(word, "sion") || ends_with(word, "tion"))
        word->length -= measure(word, 3) > 1 ? 3 : 0;
    else
        apply(word, step_4, 2);
    if (ends_with(word, "e"))
        word->length -= measure(word, 1) > 1 || (measure(word, 1) == 1 && !ends_short(word, 1));
    if (ends_with(word, "ll"))
        word->length -= measure(word, 1) > 1;
}

char *vb_stem(const char *text)
{
    for (const struct rule *rule = irregular; rule->suffix; rule++)
        if (strcmp(text, rule->suffix) == 0)
            return g_strdup(rule->replacement);
    glong length = 0;
    g_autofree gunichar *letters = g_utf8_to_ucs4_fast(text, -1, &length);
    g_autofree char *bytes = g_malloc0(length + 1);
    struct word word = {bytes, letters, length};
    for (glong i = 0; i < length; i++)
        bytes[i] = (char)(letters[i] < 0x80 ? letters[i] : '?');
    if (length > 2) {
        step_1(&word);
        later_steps(&word);
    }
    GString *stem = g_string_new(NULL);
    for (size_t i = 0; i < word.length; i++)
        g_string_append_unichar(stem, bytes[i] == '?' ? letters[i] : (gunichar)bytes[i]);
    return g_string_free(stem, FALSE);
}
