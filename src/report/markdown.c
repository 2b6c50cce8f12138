#include "report/boards.h"
#include "report/formats.h"
#include "report/table.h"

static void put(GString *out, const char *before, const char *text, const char *after)
{
    g_string_append(out, before);
    vb_append_markdown(out, text);
    g_string_append(out, after);
}

static void put_topic(GString *out, const struct vb_topic *topic)
{
    put(out, "\n### ", topic->title, "\n");
    for (size_t i = 0; i < topic->findings->len; i++) {
        const struct vb_finding *finding = topic->findings->pdata[i];
        put(out, i ? "- **" : "\n- **", finding->headline, "**");
        put(out, *finding->detail ? " " : "", finding->detail, "\n");
        put(out, "  *", finding->context, "*\n");
        for (char **caveat = finding->caveats; *caveat; caveat++)
            put(out, "  - Caution: ", *caveat, "\n");
    }
    if (topic->advice)
        vb_append(out, "\n**Still open.** ", topic->advice, "\n", NULL);
}

static void put_cases(GString *out, const struct vb_study *study)
{
    g_autoptr(GPtrArray) columns = vb_table_columns(study);
    g_autoptr(GString) rule = g_string_new("|");
    g_string_append(out, "\n## Cases\n\n|");
    for (size_t i = 0; i < columns->len; i++) {
        const struct vb_column *column = columns->pdata[i];
        put(out, " ", column->title, " |");
        g_string_append(rule, column->text ? "---|" : "---:|");
    }
    vb_append(out, "\n", rule->str, "\n", NULL);
    for (size_t row = 0; row < study->cases->items->len; row++) {
        struct vb_word word;
        g_string_append_c(out, '|');
        for (size_t i = 0; i < columns->len; i++)
            put(out, " ", vb_cell_text(columns->pdata[i], &study->points[row], &word), " |");
        g_string_append_c(out, '\n');
    }
}

static void put_text_table(GString *out, const struct vb_text_table *table)
{
    if (table->title)
        put(out, "\n### ", table->title, "\n");
    if (table->caption)
        put(out, "\n", table->caption, "\n");
    for (size_t row = 0; row < table->rows; row++) {
        g_string_append(out, "\n|");
        for (size_t i = 0; i < table->columns; i++)
            put(out, " ", vb_table_cell(table, row, i), " |");
        for (size_t i = 0; !row && i < table->columns; i++)
            vb_append(out, i ? "" : "\n|", table->is_text[i] ? "---|" : "---:|", NULL);
    }
    g_string_append_c(out, '\n');
}

static void open_board(GString *out, const struct vb_board *board, bool is_empty)
{
    vb_append(out, "\n# ", board->title, "\n\n", board->caption, "\n", NULL);
    if (is_empty)
        vb_append(out, "\n**Still open.** ", board->advice, "\n", NULL);
}

static void put_board(GString *out, const struct vb_board *board, const json_t *scores)
{
    g_autoptr(GPtrArray) groups = vb_board_groups(board, scores);
    open_board(out, board, !groups->len);
    for (size_t g = 0; g < groups->len; g++) {
        const struct vb_score_group *group = groups->pdata[g];
        put(out, "\n## ", group->title, "\n");
        put(out, "\n*", group->context, "*\n");
        for (char **caveat = group->caveats; *caveat; caveat++)
            put(out, "- Caution: ", *caveat, "\n");
        for (size_t i = 0; i < group->tables->len; i++)
            put_text_table(out, group->tables->pdata[i]);
    }
}

static void put_index_performance(GString *out, const struct vb_report *report)
{
    g_string_append(out, "\n## Findings\n");
    for (size_t i = 0; i < report->topics->len; i++)
        put_topic(out, &g_array_index(report->topics, struct vb_topic, i));
    put_cases(out, report->study);
}

static void put_runs(GString *out, const json_t *runs)
{
    for (size_t i = 0; i < json_array_size(runs); i++) {
        g_auto(GStrv) facts = vb_run_facts(json_array_get(runs, i));
        g_string_append(out, i ? "\n" : "\n## Runs\n\n");
        g_string_append(out, "| | |\n|---|---|\n");
        for (char **fact = facts; *fact; fact += 2) {
            put(out, "| ", fact[0], " | ");
            put(out, "", fact[1], " |\n");
        }
    }
}

void vb_write_markdown(const struct vb_report *report, GString *out)
{
    g_autofree char *title = vb_report_title(report->study);
    g_autofree char *subtitle = vb_report_subtitle(report->study);
    put(out, "# ", title, "\n\n");
    put(out, "", subtitle, "\n");
    for (size_t i = 0; i < report->notices->len; i++)
        put(out, "\n> **Note:** ", report->notices->pdata[i], "\n");
    const struct vb_cases *cases = report->study->cases;
    if (json_array_size(cases->scores))
        open_board(out, &vb_index_board, !cases->items->len);
    if (cases->items->len)
        put_index_performance(out, report);
    if (json_array_size(cases->scores)) {
        put_board(out, &vb_memory_board, cases->scores);
        put_board(out, &vb_agent_board, cases->scores);
    }
    put_runs(out, report->study->cases->runs);
}
