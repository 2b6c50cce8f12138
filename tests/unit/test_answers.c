#include <glib.h>

#include "check.h"
#include "quality/answers.h"
#include "quality/paired.h"
#include "quality/stem.h"
#include "results/record.h"

/* What NLTK's PorterStemmer gives. */
TEST(stems_as_nltk_does)
{
    static const char *const pairs[][2] = {
        {"caresses", "caress"},  {"ponies", "poni"},    {"ties", "tie"},
        {"died", "die"},         {"spied", "spi"},      {"agreed", "agre"},
        {"feed", "feed"},        {"hopping", "hop"},    {"hoping", "hope"},
        {"falling", "fall"},     {"happy", "happi"},    {"enjoy", "enjoy"},
        {"relational", "relat"}, {"dying", "die"},      {"hopefully", "hope"},
        {"geology", "geolog"},   {"adoption", "adopt"}, {"controlling", "control"},
        {"emotionally", "emot"}, {"cafés", "café"},     {"is", "is"},
        {"using", "use"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        g_autofree char *stem = vb_stem(pairs[i][0]);
        assert_string_equal(stem, pairs[i][1]);
    }
}

TEST(normalizes)
{
    const char *text = " The cat's\u00a0hat, AND an Émail: the’s theory ";
    g_autofree char *plain = vb_answer_normalize(text, VB_WORDS_PLAIN);
    g_autofree char *locomo = vb_answer_normalize(text, VB_WORDS_LOCOMO);
    assert_string_equal(plain, "cats hat and émail ’s theory");
    assert_string_equal(locomo, "cats hat émail ’s theory");
}

TEST(scores_by_shared_words)
{
    check_near(vb_answer_f1("dogs dogs and cats", "a dog", VB_WORDS_LOCOMO), 0.5, 1e-6);
    check_near(vb_answer_f1("dogs dogs and cats", "a dog", VB_WORDS_PLAIN), 0, 0);
    check_near(vb_answer_f1("the", "a", VB_WORDS_PLAIN), 0, 0);
    check_near(vb_answer_list_f1("red, big sky", "sky, red, sea", VB_WORDS_LOCOMO),
               (2.0 / 3 + 1) / 3, 1e-6);
    assert_true(vb_answer_equals("The Nile.", "nile") && !vb_answer_equals("Nile river", "nile"));
    assert_true(vb_answer_contains("Nile river", "nile") && !vb_answer_contains("Nil", "nile"));
    assert_true(vb_answer_abstains("It is NOT mentioned.") && !vb_answer_abstains("No."));
}

/* 7 of 21 pairs won and 1 lost. By hand: 6/23 ± 1.96 √((10/23 − (6/23)²) / 23). */
TEST(gives_bonett_and_price)
{
    double scores[22] = {1, 1, 1, 1, 1, 1, 1, 0, 1, NAN}, reference[22] = {[7] = 1, [8] = 1};
    json_auto_t *paired = vb_paired_difference(scores, reference, 22);
    check_near(vb_json_number(paired, "difference"), 6.0 / 21, 1e-6);
    check_near(vb_json_number(paired, "low"), 0.013, 1e-3);
    check_near(vb_json_number(paired, "high"), 0.508, 1e-3);
    assert_true(vb_json_number(paired, "pairs") == 21 && vb_json_number(paired, "worse") == 1);
    assert_true(json_is_null(vb_paired_difference(scores + 9, reference, 1)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stems_as_nltk_does),
        cmocka_unit_test(normalizes),
        cmocka_unit_test(scores_by_shared_words),
        cmocka_unit_test(gives_bonett_and_price),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
