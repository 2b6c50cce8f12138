#include <glib.h>

#include "base/secret.h"
#include "check.h"

static void check_masked(const char *text, const char *wanted)
{
    g_autofree char *masked = vb_without_secrets(text);
    assert_string_equal(masked, wanted);
}

TEST(secrets_are_masked)
{
    check_masked("postgresql://ann:p@ss/w@db:5432/x", "postgresql://ann:***@db:5432/x");
    check_masked("host=db password=abc user=ann", "host=db password=*** user=ann");
    check_masked("PASSWORD = 'a \\' b' user=ann", "PASSWORD = *** user=ann");
    check_masked("sslpassword=a\\ b user=ann", "sslpassword=*** user=ann");
    check_masked("http://db/v1?api_key=abc", "http://db/v1?api_key=***");
    check_masked("set:\n  auth-token: \"a b\"\n  k: 3\n", "set:\n  auth-token: ***\n  k: 3\n");
}

TEST(other_text_is_kept)
{
    const char *plain[] = {"http://127.0.0.1:5000/a", "postgresql://ann@db:5432/x", "max_tokens=5",
                           "this address needs a token: set one", "no password supplied"};
    for (size_t i = 0; i < G_N_ELEMENTS(plain); i++)
        check_masked(plain[i], plain[i]);
}

TEST(erasing_keeps_the_length)
{
    char longer[] = "password=abcdef x", shorter[] = "password=a";
    vb_erase_secrets(longer);
    vb_erase_secrets(shorter);
    assert_string_equal(longer, "password=*** x   ");
    assert_string_equal(shorter, "password=*");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_masked),
        cmocka_unit_test(other_text_is_kept),
        cmocka_unit_test(erasing_keeps_the_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
