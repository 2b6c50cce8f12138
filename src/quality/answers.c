#include "quality/answers.h"

#include <glib.h>
#include <string.h>

#include "base/text.h"
#include "quality/stem.h"

/* As \w, whose edges bound an article: "the" goes from "the’s", but not from "thé". */
/* As Python's str.split. */
static bool is_space(gunichar c)
{
    return g_unichar_isspace(c) || c == '\v' || (c >= 0x1C && c <= 0x1F) || c == 0x85;
}

static bool is_dropped(const char *word, size_t length, enum vb_wording wording)
{
    static const char *const dropped[] = {"a", "an", "the", "and"};
    for (size_t i = 0; i < G_N_ELEMENTS(dropped) - (wording != VB_WORDS_LOCOMO); i++)
        if (strlen(dropped[i]) == length && memcmp(word, dropped[i], length) == 0)
            return true;
    return false;
}

char *vb_answer_normalize(const char *text, enum vb_wording wording)
{
    g_autofree char *bare = g_utf8_strdown(text, -1);
    size_t kept = 0;
    for (const char *at = bare; *at; at++)
        if (!g_ascii_ispunct(*at))
            bare[kept++] = *at;
    bare[kept] = '\0';

    GString *words = g_string_new(NULL);
    bool gap = false;
    for (const char *at = bare, *end = NULL; *at; at = end) {
        gunichar first = g_utf8_get_char(at);
        end = g_utf8_next_char(at);
        while (vb_is_in_word(first) && vb_is_in_word(g_utf8_get_char(end)))
            end = g_utf8_next_char(end);
        if (is_space(first) || is_dropped(at, end - at, wording)) {
            gap = words->len > 0;
            continue;
        }
        g_string_append_len(g_string_append(words, gap ? " " : ""), at, end - at);
        gap = false;
    }
    return g_string_free(words, FALSE);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static char **sorted_words(const char *text, enum vb_wording wording)
{
    g_autofree char *normal = vb_answer_normalize(text, wording);
    char **words = g_strsplit(normal, " ", -1);
    for (char **word = words; wording == VB_WORDS_LOCOMO && *word; word++) {
        g_autofree char *whole = *word;
        *word = vb_stem(whole);
    }
    qsort(words, g_strv_length(words), sizeof *words, by_text);
    return words;
}

double vb_answer_f1(const char *reply, const char *reference, enum vb_wording wording)
{
    g_auto(GStrv) given = sorted_words(reply, wording), wanted = sorted_words(reference, wording);
    double shared = 0;
    for (char **a = given, **b = wanted; *a && *b;) {
        int order = strcmp(*a, *b);
        shared += order == 0;
        a += order <= 0;
        b += order >= 0;
    }
    return shared > 0 ? 2 * shared / (g_strv_length(given) + g_strv_length(wanted)) : 0;
}

double vb_answer_list_f1(const char *reply, const char *reference, enum vb_wording wording)
{
    g_auto(GStrv) given = g_strsplit(reply, ",", -1), wanted = g_strsplit(reference, ",", -1);
    double sum = 0;
    for (char **part = wanted; *part; part++) {
        double best = 0;
        for (char **offer = given; *offer; offer++) {
            double f1 = vb_answer_f1(*offer, *part, wording);
            best = MAX(best, f1);
        }
        sum += best;
    }
    return *wanted ? sum / g_strv_length(wanted) : 0;
}

bool vb_answer_equals(const char *reply, const char *reference)
{
    g_autofree char *given = vb_answer_normalize(reply, VB_WORDS_PLAIN);
    g_autofree char *wanted = vb_answer_normalize(reference, VB_WORDS_PLAIN);
    return strcmp(given, wanted) == 0;
}

bool vb_answer_contains(const char *reply, const char *reference)
{
    g_autofree char *given = vb_answer_normalize(reply, VB_WORDS_PLAIN);
    g_autofree char *wanted = vb_answer_normalize(reference, VB_WORDS_PLAIN);
    return strstr(given, wanted) != NULL;
}

bool vb_answer_abstains(const char *reply)
{
    g_autofree char *lower = g_ascii_strdown(reply, -1);
    return strstr(lower, "not mentioned") || strstr(lower, "no information available");
}
