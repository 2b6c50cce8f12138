#include "report/report.h"

#include "base/output.h"
#include "report/formats.h"
#include "report/text.h"

static const struct format {
    const char *suffix;
    void (*write_text)(const struct vb_report *, GString *); /* NULL for SQLite */
} formats[] = {
    {".html", vb_write_html},
    {".htm", vb_write_html},
    {".md", vb_write_markdown},
    {".csv", vb_write_csv},
    {".sqlite", NULL},
    {".sqlite3", NULL},
    {".db", NULL},
};

static const struct format *find_format(const char *path)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_str_has_suffix(lower, formats[i].suffix))
            return &formats[i];
    return NULL;
}

static bool check_request(const char *const *results, const struct vb_report_spec *spec,
                          const struct format *format, struct vb_error *error)
{
    if (!format)
        return VB_BAD_USAGE(error, "%s: a report's name ends in .html, .md, .csv or .sqlite",
                            spec->output);
    if (spec->schema == VB_SCHEMA_FAISS_SUITE && format->write_text)
        return VB_BAD_USAGE(error, "%s: --schema faiss-suite writes a .sqlite file", spec->output);
    if (spec->table && spec->schema != VB_SCHEMA_FAISS_SUITE &&
        (format->write_text != vb_write_csv ||
         !g_strv_contains((const char *[]){"memory", "agent", NULL}, spec->table)))
        return VB_BAD_USAGE(error, "--table is memory or agent for a .csv file, or goes with "
                                   "--schema faiss-suite");
    for (; *results; results++) {
        g_autofree char *path = vb_results_path(*results);
        if (!vb_output_check_distinct(spec->output, path, error))
            return false;
    }
    return true;
}

static void list_headlines(const GArray *topics, GPtrArray *headlines)
{
    for (size_t i = 0; i < topics->len; i++) {
        const GPtrArray *findings = g_array_index(topics, struct vb_topic, i).findings;
        if (!findings->len)
            continue;
        const struct vb_finding *first = findings->pdata[0];
        GString *line = g_string_new(NULL);
        vb_append_plain(line, first->headline);
        vb_append_plain(g_string_append(line, "\n  ["), first->context);
        for (char **caveat = first->caveats; *caveat; caveat++)
            vb_append_plain(g_string_append(line, " · "), *caveat);
        g_ptr_array_add(headlines, g_string_free(g_string_append_c(line, ']'), FALSE));
    }
}

bool vb_report_write(const char *const *results, const struct vb_report_spec *spec,
                     struct vb_error *error)
{
    const struct format *format = find_format(spec->output);
    VB_AUTO_CASES cases = {0};
    if (!check_request(results, spec, format, error))
        return false;
    bool is_csv = format->write_text == vb_write_csv;
    bool holds_scores = is_csv ? spec->table != NULL : spec->schema != VB_SCHEMA_FAISS_SUITE;
    if (!(holds_scores ? vb_cases_load_with_scores : vb_cases_load)(results, &cases, error))
        return false;
    for (size_t i = 0; spec->notes && i < cases.notes->len; i++)
        g_ptr_array_add(spec->notes, g_strdup(cases.notes->pdata[i]));
    g_autoptr(GString) out = g_string_new(NULL);
    if (is_csv && holds_scores)
        return vb_write_csv_scores(cases.scores, spec->table, out)
                   ? vb_output_save(spec->output, out->str, out->len, error)
                   : VB_FAIL(error, "%s: no %s records", results[1] ? "the results" : *results,
                             spec->table);

    VB_AUTO_STUDY study = {0};
    vb_study_init(&study, &cases);
    g_autoptr(GArray) topics = vb_findings(&study);
    g_autoptr(GPtrArray) notices = vb_notices(&study);
    if (spec->headlines)
        list_headlines(topics, spec->headlines);

    const struct vb_report report = {spec, &study, topics, notices};
    if (format->write_text)
        format->write_text(&report, out);
    else if (!vb_write_sqlite(&report, out, error))
        return false;
    return vb_output_save(spec->output, out->str, out->len, error);
}
