/* The page. It is complete without its script, which adds hovering, toggling and sorting. */
#include "page_css.h"
#include "page_js.h"
#include "report/formats.h"
#include "report/growth.h"
#include "report/svg.h"
#include "report/table.h"
#include "results/record.h"

enum {
    LEADING_FINDINGS = 2
};

static void put(GString *out, const char *opening, const char *text, const char *closing)
{
    g_string_append(out, opening);
    vb_append_html(out, text);
    g_string_append(out, closing);
}

/* Advice has what to type in backquotes, as in Markdown. */
static void put_advice(GString *out, const char *advice)
{
    g_auto(GStrv) parts = g_strsplit(advice, "`", -1);
    g_string_append(out, "<p class=\"advice\">");
    for (size_t i = 0; parts[i]; i++)
        put(out, i % 2 ? "<code>" : "", parts[i], i % 2 ? "</code>" : "");
    g_string_append(out, "</p>\n");
}

static void put_caveats(GString *out, char **caveats)
{
    if (!*caveats)
        return;
    g_string_append(out, "<ul class=\"caveats\">");
    for (; *caveats; caveats++)
        put(out, "<li>", *caveats, "</li>");
    g_string_append(out, "</ul>");
}

static void put_finding(GString *out, const struct vb_finding *finding)
{
    put(out, "<div class=\"finding\"><p class=\"headline\">", finding->headline, "</p>");
    if (*finding->detail)
        put(out, "<p class=\"detail\">", finding->detail, "</p>");
    put(out, "<p class=\"context\">", finding->context, "</p>");
    put_caveats(out, finding->caveats);
    g_string_append(out, "</div>\n");
}

static void put_topic(GString *out, const struct vb_topic *topic)
{
    size_t count = topic->findings->len;
    put(out, "<article><h3>", topic->title, "</h3><div>\n");
    for (size_t i = 0; i < count; i++) {
        if (i == LEADING_FINDINGS)
            g_string_append_printf(out, "<details><summary>%zu more</summary>\n", count - i);
        put_finding(out, topic->findings->pdata[i]);
    }
    g_string_append(out, count > LEADING_FINDINGS ? "</details>" : "");
    if (topic->advice)
        put_advice(out, topic->advice);
    g_string_append(out, "</div></article>\n");
}

static void put_findings(GString *out, const struct vb_report *report)
{
    g_string_append(out, "<section id=\"findings\"><h2>Findings</h2>\n");
    for (size_t i = 0; i < report->topics->len; i++)
        put_topic(out, &g_array_index(report->topics, struct vb_topic, i));
    g_string_append(out, "</section>\n");
}

static void put_view(GString *out, const struct vb_chart *chart, const struct vb_view *view)
{
    put(out, "<div class=\"view\"><p class=\"context\">", view->context,
        "</p><div class=\"legend\">");
    for (size_t i = 0; i < view->series->len; i++) {
        g_string_append(out, "<button aria-pressed=\"true\"");
        vb_svg_series_attributes(out, view, i);
        put(out, ">", g_array_index(view->series, struct vb_series, i).name, "</button>");
    }
    g_string_append(out, "</div><div class=\"panels\">\n");
    for (const struct vb_quantity *y = chart->panels; y->label; y++) {
        size_t before = out->len;
        g_string_append(out, "<figure>");
        if (vb_svg_panel(out, chart, view, y))
            g_string_append(out, "</figure>\n");
        else
            g_string_truncate(out, before);
    }
    g_string_append(out, "</div>");
    put_caveats(out, view->caveats);
    g_string_append(out, "</div>\n");
}

static void put_chart(GString *out, const struct vb_study *study, const struct vb_chart *chart)
{
    g_autoptr(GPtrArray) views = vb_chart_views(study, chart);
    if (!views->len && !chart->advice)
        return;
    put(out, "<article class=\"chart\" id=\"", chart->id, "\">");
    put(out, "<h3>", chart->title, "</h3>\n");
    if (views->len)
        put(out, "<p class=\"caption\">", chart->caption, "</p>\n");
    else
        put_advice(out, chart->advice);
    for (size_t i = 0; i < views->len; i++)
        put_view(out, chart, views->pdata[i]);
    g_string_append(out, "</article>\n");
}

static void put_charts(GString *out, const struct vb_study *study)
{
    if (!study->searches->len)
        return;
    g_string_append(out, "<section id=\"charts\"><h2>Charts</h2><p class=\"caption\">Points are "
                         "medians and whiskers 95% intervals. Line charts have logarithmic axes; "
                         "bars start at zero.</p>\n");
    for (const struct vb_chart *chart = vb_charts; chart->id; chart++)
        put_chart(out, study, chart);
    g_string_append(out, "</section>\n");
}

static void put_row(GString *out, const GPtrArray *columns, const struct vb_point *point)
{
    g_string_append(out, vb_text_is(point->c->status, "ok") ? "<tr>" : "<tr class=\"not-ok\">");
    for (size_t i = 0; i < columns->len; i++) {
        const struct vb_column *column = columns->pdata[i];
        struct vb_word word;
        put(out, column->text ? "<td class=t>" : "<td>", vb_cell_text(column, point, &word), "");
    }
    g_string_append_c(out, '\n');
}

static void put_cases(GString *out, const struct vb_study *study)
{
    g_autoptr(GPtrArray) columns = vb_table_columns(study);
    g_string_append(out,
                    "<section id=\"cases\"><h2>Cases</h2><p class=\"caption\">QPS low and high "
                    "bound the 95% interval. Latencies are those of one call.</p>"
                    "<div class=\"scroll\"><table><thead><tr>");
    for (size_t i = 0; i < columns->len; i++) {
        const struct vb_column *column = columns->pdata[i];
        put(out, column->text ? "<th class=t><button>" : "<th><button>", column->title,
            "</button>");
    }
    g_string_append(out, "</thead><tbody>\n");
    for (size_t i = 0; i < study->cases->items->len; i++)
        put_row(out, columns, &study->points[i]);
    g_string_append(out, "</tbody></table></div></section>\n");
}

static void put_text_table(GString *out, const struct vb_text_table *table)
{
    if (table->is_detail)
        put(out, "<details><summary>", table->title, "</summary>");
    else if (table->title)
        put(out, "<h4>", table->title, "</h4>");
    if (table->caption)
        put(out, "<p class=\"caption\">", table->caption, "</p>");
    g_string_append(out, "<div class=\"scroll\"><table>");
    for (size_t row = 0; row < table->rows; row++) {
        g_string_append(out, table->is_bad[row] ? "<tr class=\"not-ok\">" : "<tr>");
        for (size_t i = 0; i < table->columns; i++)
            put(g_string_append(out, row ? "<td" : "<th"), table->is_text[i] ? " class=t>" : ">",
                vb_table_cell(table, row, i), "");
        g_string_append_c(out, '\n');
    }
    g_string_append(out, table->is_detail ? "</table></div></details>\n" : "</table></div>\n");
}

static void put_score_group(GString *out, const struct vb_score_group *group, size_t number)
{
    put(out, "<article class=\"scores\"><h3>", group->title, "</h3>");
    put(out, "<p class=\"context\">", group->context, "</p>");
    put_caveats(out, group->caveats);
    for (size_t i = 0; i < group->tables->len; i++)
        put_text_table(out, group->tables->pdata[i]);
    VB_AUTO_GROWTH growth;
    if (vb_growth_init(&growth, group)) {
        g_string_append_printf(
            out, "<div class=\"chart\" id=\"growth-%zu\"><h4>As memory grows</h4>", number + 1);
        put_view(out, &vb_growth_chart, growth.view);
        g_string_append(out, "</div>");
    }
    g_string_append(out, "</article>\n");
}

static void open_board(GString *out, const struct vb_board *board, bool is_empty)
{
    put(out, "<section class=\"board\" id=\"", board->id, "\">");
    put(out, "<h2>", board->title, "</h2>");
    put(out, "<p class=\"caption\">", board->caption, "</p>\n");
    if (is_empty)
        put_advice(out, board->advice);
}

static void put_board(GString *out, const struct vb_board *board, const json_t *scores)
{
    g_autoptr(GPtrArray) groups = vb_board_groups(board, scores);
    open_board(out, board, !groups->len);
    for (size_t i = 0; i < groups->len; i++)
        put_score_group(out, groups->pdata[i], i);
    g_string_append(out, "</section>\n");
}

static void put_index_performance(GString *out, const struct vb_report *report)
{
    put_findings(out, report);
    put_charts(out, report->study);
    put_cases(out, report->study);
}

static void put_boards(GString *out, const struct vb_report *report)
{
    const struct vb_board *boards[] = {&vb_index_board, &vb_memory_board, &vb_agent_board};
    const struct vb_cases *cases = report->study->cases;
    g_string_append(out, "<nav>Three scoreboards, which are never added up:");
    for (size_t i = 0; i < G_N_ELEMENTS(boards); i++)
        vb_append(out, " <a href=\"#", boards[i]->id, "\">", boards[i]->title, "</a>", NULL);
    g_string_append(out, "</nav>\n");
    open_board(out, &vb_index_board, !cases->items->len);
    if (cases->items->len)
        put_index_performance(out, report);
    g_string_append(out, "</section>\n");
    put_board(out, &vb_memory_board, cases->scores);
    put_board(out, &vb_agent_board, cases->scores);
}

static void put_runs(GString *out, const json_t *runs)
{
    if (!json_array_size(runs))
        return;
    g_string_append(out, "<section id=\"runs\"><h2>Runs</h2>\n");
    for (size_t i = 0; i < json_array_size(runs); i++) {
        g_auto(GStrv) facts = vb_run_facts(json_array_get(runs, i));
        g_string_append(out, "<article><dl>");
        for (char **fact = facts; *fact; fact += 2) {
            put(out, "<dt>", fact[0], "</dt>");
            put(out, "<dd>", fact[1], "</dd>");
        }
        g_string_append(out, "</dl>");
        const json_t *text = vb_json_find(json_array_get(runs, i), "experiment.text");
        if (json_is_string(text))
            put(out, "<details><summary>Experiment file</summary><pre>", json_string_value(text),
                "</pre></details>");
        g_string_append(out, "</article>\n");
    }
    g_string_append(out, "</section>\n");
}

/* Only the page's own script may run, and nothing may be fetched. */
static void put_policy(GString *out)
{
    guint8 digest[32];
    gsize size = sizeof digest;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)page_js, -1);
    g_checksum_get_digest(checksum, digest, &size);
    g_autofree char *hash = g_base64_encode(digest, size);
    vb_append(out,
              "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
              "style-src 'unsafe-inline'; script-src 'sha256-",
              hash, "'\">\n", NULL);
}

void vb_write_html(const struct vb_report *report, GString *out)
{
    const struct vb_study *study = report->study;
    g_autofree char *title = vb_report_title(study), *subtitle = vb_report_subtitle(study);
    g_string_append(out,
                    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n");
    put_policy(out);
    put(out, "<title>", title, " · vecbench</title>\n");
    vb_append(out, "<style>", page_css, "</style></head>\n<body><main>\n", NULL);
    put(out, "<header><p class=\"brand\">vecbench report</p><h1>", title, "</h1>");
    put(out, "<p class=\"caption\">", subtitle, "</p></header>\n");
    for (size_t i = 0; i < report->notices->len; i++)
        put(out, "<p class=\"notice\">", report->notices->pdata[i], "</p>\n");
    if (json_array_size(study->cases->scores))
        put_boards(out, report);
    else
        put_index_performance(out, report);
    put_runs(out, study->cases->runs);
    vb_append(out, "</main><script>", page_js, "</script></body></html>\n", NULL);
}
