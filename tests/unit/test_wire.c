#include <float.h>
#include <math.h>
#include <string.h>

#include "base/random.h"
#include "check.h"
#include "formats/json_put.h"
#include "service/hits.h"
#include "service/wire.h"

enum {
    COUNT = 100000
};

/* Every exponent, with its first, its last and random fractions. */
static float *make_floats(void)
{
    struct vb_random random = vb_random_stream(1, 0);
    float *values = g_new(float, COUNT);
    for (uint32_t i = 0; i < COUNT; i++) {
        uint32_t fraction = i < 255 ? 0 : i < 510 ? 0x7fffff : vb_random_bits(&random) & 0x807fffff;
        uint32_t bits = i % 255 << 23 | fraction;
        memcpy(values + i, &bits, sizeof bits);
    }
    return values;
}

static void check_parsed(const GString *text, const float *values)
{
    struct vb_error error;
    g_autoptr(GArray) floats = g_array_new(FALSE, FALSE, sizeof(float));
    json_auto_t *parsed = vb_wire_parse(text->str, text->len, 1, floats, &error);
    assert_memory_equal(vb_wire_vector(parsed, floats, COUNT, &error), values,
                        COUNT * sizeof(float));
}

TEST(what_is_written_reads_back_the_same_here_and_in_jansson)
{
    g_autofree float *values = make_floats();
    g_autoptr(GString) text = g_string_new(NULL);
    vb_json_put_vector(text, values, COUNT);
    json_auto_t *list = json_loads(text->str, 0, NULL);
    for (size_t i = 0; i < COUNT; i++)
        assert_true((float)json_real_value(json_array_get(list, i)) == values[i]);
    check_parsed(text, values);
}

TEST(a_reply_has_no_more_digits_than_printf_needs)
{
    g_autofree float *values = make_floats();
    g_autoptr(GString) text = g_string_new(NULL);
    vb_json_put_floats(text, values, COUNT);
    check_parsed(text, values);
    g_auto(GStrv) words = g_strsplit(text->str + 1, ",", -1);
    for (size_t i = 0; i < COUNT; i++) {
        assert_true(strtof(words[i], NULL) == values[i]);
        const char *first = words[i] + strspn(words[i], "-0.");
        int digits = 0;
        for (int seen = 0; *first && *first != 'e' && *first != ']'; first++) {
            seen += *first != '.';
            digits = *first > '0' ? seen : digits;
        }
        /* From 2^24 on, a shorter number can lie just midway between two floats. */
        g_autofree char *shorter = g_strdup_printf("%.*e", digits - 2, values[i]);
        if (digits > 1 && fabsf(values[i]) < 0x1p24F)
            check(strtof(shorter, NULL) != values[i], "%s for %s", words[i], shorter);
    }
    vb_json_put_floats(g_string_truncate(text, 0),
                       (float[]){0, 0.1F, -25, 1e-4F, 1.5e-7F, 1e15F, 1e16F, FLT_MAX, 1e-45F, NAN},
                       10);
    assert_string_equal(text->str, "[0.0,0.1,-25.0,0.0001,1.5e-07,1000000000000000.0,1e+16,"
                                   "3.4028235e+38,1e-45,null]");
}

TEST(what_printf_writes_is_read_exactly)
{
    g_autofree float *values = make_floats();
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < COUNT; i++)
        g_string_append_printf(text, "%c %.*g", i ? ',' : '[', 9 + (int)(i % 14), values[i]);
    check_parsed(g_string_append_c(text, ']'), values);
}

TEST(random_text_is_accepted_exactly_when_jansson_accepts_it)
{
    static const char *const pieces[] = {"[", "]", ",",  ",", "0",  "1", "7",
                                         "-", ".", "e-", " ", "\"", "\\"};
    struct vb_random random = vb_random_stream(2, 0);
    g_autoptr(GArray) floats = g_array_new(FALSE, FALSE, sizeof(float));
    for (int trial = 0; trial < 30000; trial++) {
        g_autoptr(GString) text = g_string_new("[");
        for (int left = trial % 8; left; left--)
            g_string_append(text, pieces[vb_random_below(&random, G_N_ELEMENTS(pieces))]);
        g_string_append_printf(text, "]%*s", trial / 8 % 2 * 64, ""); /* room to read by words */
        struct vb_error error;
        json_auto_t *ours = vb_wire_parse(text->str, text->len, 1 + trial % 3, floats, &error);
        json_auto_t *theirs = json_loads(text->str, 0, NULL);
        assert_int_equal(!ours, !theirs);
    }
}

TEST(numbers_that_float32_cannot_hold_are_rounded)
{
    struct vb_error error;
    g_autoptr(GArray) floats = g_array_new(FALSE, FALSE, sizeof(float));
    g_autofree char *text = g_strdup_printf("[16777217, -1e39, 1e-99]%64s", "");
    json_auto_t *parsed = vb_wire_parse(text, strlen(text), 1, floats, &error);
    assert_memory_equal(vb_wire_vector(parsed, floats, 3, &error),
                        ((float[]){0x1p24F, -INFINITY, 0}), 3 * sizeof(float));
}

static bool read_hits(const char *text, int64_t ids[3], struct vb_time_parts *parts)
{
    g_autoptr(GString) reply = g_string_new(text);
    g_strdelimit(reply->str, "'", '"');
    return vb_hits_read(reply, 3, ids, parts);
}

TEST(only_the_ids_of_hits_are_read)
{
    int64_t ids[3];
    struct vb_time_parts parts = {0};
    assert_true(read_hits("{'message': '\\'id\\': [', 'data': {'x': [{'id': 1}], 'data': [\n"
                          "{'fields': {'id': 2}, 'id' : 8}, {'id':5,'ids':3}]}, "
                          "'time_cost(second)': 0.25, 'code': 0}",
                          ids, &parts));
    assert_memory_equal(ids, ((int64_t[]){7, 4, -1}), sizeof ids);
    assert_int_equal(parts.server_ns, 250000000);
    const char *others[] = {"{'code': 5, 'data': {'data': []}}",
                            "{'code': 0, 'data': {}}",
                            "{'data': {'code': 0, 'data': []}}",
                            "{'code': 0, 'data': {'data': [{'id': 1}",
                            "{'code': 0, 'data': {'data': [{'id': '1'}]}}",
                            "{'code': 0, 'data': {'data': [{'id': 1.5}]}}",
                            ""};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        assert_false(read_hits(others[i], ids, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_reads_back_the_same_here_and_in_jansson),
        cmocka_unit_test(numbers_that_float32_cannot_hold_are_rounded),
        cmocka_unit_test(only_the_ids_of_hits_are_read),
        cmocka_unit_test(a_reply_has_no_more_digits_than_printf_needs),
        cmocka_unit_test(what_printf_writes_is_read_exactly),
        cmocka_unit_test(random_text_is_accepted_exactly_when_jansson_accepts_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
