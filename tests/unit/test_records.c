#include "check.h"

#include <unistd.h>

#include "base/random.h"
#include "results/cases.h"
#include "results/record.h"

static const char sample[] =
    "{\"format\":1,\"record\":\"case\",\"status\":\"ok\",\"engine\":\"a}\\\"\\u00e9 é\\\\\","
    "\"exact\":true,\"params\":{\"ef\":4,\"key\":\"{\"},\"k\":10,\"filter\":null,\"rounds\":[{"
    "\"qps\":"
    "-1.5e+3},[],{}],\"summary\":{\"qps\":21000.125,\"latency_us\":{\"p50\":4.5e-2}}}";

TEST(appending_after_a_cut_at_any_byte_loses_only_that_record)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    json_auto_t *record = vb_record_new("run");
    struct vb_error error = {0};
    for (size_t length = 1; length <= strlen(sample); length++) {
        assert_true(unlink(path) == 0 && g_file_set_contents(path, sample, (gssize)length, NULL));
        check_ok(vb_records_append(path, record, &error), error);
        size_t torn = 0;
        json_auto_t *records = vb_records_load(path, &torn, &error);
        check_ok(records, error);
        assert_int_equal(torn, length < strlen(sample));
        assert_int_equal(json_array_size(records), 2 - torn);
        assert_true(json_equal(json_array_get(records, 1 - torn), record));
    }
    unlink(path);
}

TEST(a_full_disk_is_an_error)
{
    json_auto_t *record = vb_record_new("run");
    struct vb_error error = {0};
    check_refused(vb_records_append("/dev/full", record, &error), error, "No space left");
}

static void check_same_fields(const json_t *record, const struct vb_result *c, const char *text)
{
    for (const struct vb_field *field = vb_result_fields; field->path; field++) {
        const json_t *value = vb_json_find(record, field->path);
        if (field->type == VB_FIELD_TEXT)
            check(g_strcmp0(vb_field_text(field, c), json_string_value(value)) == 0, "%s in %s",
                  field->path, text);
        else if (json_is_number(value))
            check(vb_field_number(field, c) == json_number_value(value), "%s in %s", field->path,
                  text);
    }
}

/* Each line gets a block of its own, so that a sanitizer sees any read past its end. */
static void check_against_jansson(struct vb_scanner *scanner, const char *text)
{
    size_t length = strlen(text);
    g_autofree char *bytes = g_memdup2(text, length);
    struct vb_result c;
    const char *misfit = NULL;
    bool scanned = vb_scan(scanner, &(struct vb_line){bytes, length, 1}, &c, &misfit);
    json_auto_t *record = json_loadb(bytes, length, JSON_REJECT_DUPLICATES, NULL);
    check(scanned || !json_is_object(record), "refused %s", text);
    if (record && !misfit)
        check_same_fields(record, &c, text);
}

TEST(the_scanner_agrees_with_jansson)
{
    static const char alphabet[] = "{}[]\",:\\.-e019 tfn";
    GStringChunk *strings = g_string_chunk_new(4096);
    struct vb_scanner *scanner = vb_scanner_new(vb_result_fields, strings, false);
    struct vb_random random = vb_random_stream(2, 0);
    check_against_jansson(scanner, sample);
    for (int trial = 0; trial < 20000; trial++) {
        char text[sizeof sample];
        memcpy(text, sample, sizeof sample);
        size_t length =
            trial % 2 ? strlen(sample) : 2 + vb_random_below(&random, strlen(sample) - 1);
        text[vb_random_below(&random, length)] =
            alphabet[vb_random_below(&random, strlen(alphabet))];
        text[length - 1] = '}';
        text[length] = '\0';
        check_against_jansson(scanner, text + strspn(text, " "));

        double value = vb_random_unit(&random) * pow(10, trial % 24 - 8);
        g_snprintf(text, sizeof text, "{\"recall_target\":%.*g}", 1 + trial % 17, value);
        check_against_jansson(scanner, text);
    }
    vb_scanner_free(scanner);
    g_string_chunk_free(strings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(appending_after_a_cut_at_any_byte_loses_only_that_record),
        cmocka_unit_test(a_full_disk_is_an_error),
        cmocka_unit_test(the_scanner_agrees_with_jansson),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
