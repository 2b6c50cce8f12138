#include <math.h>

#include "ops/session.h"
#include "results/record.h"

enum ending {
    PASSED,
    FAILURE,
    ERROR,
    SKIPPED,
    ENDINGS
};

/* XML 1.0 has no way to write most control characters, even escaped. */
static void append_text(GString *xml, const char *before, const char *text, const char *after)
{
    g_autofree char *plain = g_strdup(text);
    for (char *at = plain; *at; at++)
        *at = g_ascii_iscntrl(*at) ? ' ' : *at;
    g_autofree char *escaped = g_markup_escape_text(plain, -1);
    g_string_append_printf(xml, "%s%s%s", before, escaped, after);
}

static enum ending append_case(GString *xml, const json_t *record, bool skip_unsupported)
{
    static const char *const tags[] = {NULL, "      <failure", "      <error", "      <skipped"};
    const char *status = vb_json_string(record, "status");
    enum ending ending = strcmp(status, "ok") == 0                                ? PASSED
                         : strcmp(status, "wrong") == 0                           ? FAILURE
                         : strcmp(status, "unsupported") == 0 && skip_unsupported ? SKIPPED
                                                                                  : ERROR;
    g_autofree char *name = g_strjoin(
        " ", vb_json_string(record, "operator.case"), vb_json_string(record, "operator.name"),
        vb_json_string(record, "dtype"), vb_json_string(record, "operator.shape"), NULL);
    double seconds = vb_json_number(record, "summary.seconds");
    append_text(xml, "    <testcase classname=\"", vb_json_string(record, "operator.file"), "\"");
    append_text(xml, " name=\"", *g_strstrip(name) ? name : "the file", "\"");
    if (!isnan(seconds))
        g_string_append_printf(xml, " time=\"%.6f\"", seconds);
    g_string_append(xml, ">\n");
    if (ending != PASSED) {
        g_string_append(xml, tags[ending]);
        append_text(xml, " message=\"", vb_json_string(record, "reason"), "\"/>\n");
    }
    append_text(xml, "      <system-out>back end: ", vb_json_string(record, "engine_info.backend"),
                "\n");
    append_text(xml, "rerun: ", vb_json_string(record, "operator.rerun"),
                "</system-out>\n    </testcase>\n");
    return ending;
}

bool vb_junit_save(const char *path, const json_t *records, bool skip_unsupported,
                   struct vb_error *error)
{
    g_autoptr(GString) xml =
        g_string_new("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n");
    for (size_t i = 0; i < json_array_size(records);) {
        const char *file = vb_json_string(json_array_get(records, i), "operator.file");
        g_autoptr(GString) cases = g_string_new(NULL);
        size_t counts[ENDINGS] = {0}, first = i;
        for (; i < json_array_size(records) &&
               strcmp(vb_json_string(json_array_get(records, i), "operator.file"), file) == 0;
             i++)
            counts[append_case(cases, json_array_get(records, i), skip_unsupported)]++;
        append_text(xml, "  <testsuite name=\"", file, "\"");
        g_string_append_printf(
            xml,
            " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\">\n%s  </testsuite>\n",
            i - first, counts[FAILURE], counts[ERROR], counts[SKIPPED], cases->str);
    }
    g_string_append(xml, "</testsuites>\n");
    return vb_output_save(path, xml->str, xml->len, error);
}
