#include "report/boards.h"

#include <math.h>
#include <string.h>

#include "quality/per_task.h"
#include "results/record.h"

const struct vb_board vb_index_board = {
    .id = "index-performance",
    .title = "Index performance",
    .caption = "How fast is the search, at what recall of the true neighbours?",
    .advice = "Run `vecbench run EXPERIMENT.yaml -o DIR`."};

void vb_spell_text(GString *out, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        vb_append_item(out, ", ", json_string_value(json_array_get(value, i)));
    if (json_is_string(value))
        g_string_append(out, json_string_value(value));
}

void vb_spell_difference(GString *out, const json_t *paired)
{
    double difference = vb_json_number(paired, "difference"), low = vb_json_number(paired, "low");
    if (!isnan(difference))
        g_string_append_printf(out, "%+.4f", difference);
    if (!isnan(low))
        g_string_append_printf(out, " (%+.4f to %+.4f)", low, vb_json_number(paired, "high"));
}

static char *spell_cell(const struct vb_score_column *column, const json_t *row)
{
    const json_t *value = *column->path ? vb_json_find(row, column->path) : row;
    GString *text = g_string_new(NULL);
    if (column->spell && value && !json_is_null(value))
        column->spell(text, value);
    else if (json_is_number(value))
        g_string_append(text, vb_format(column->unit, json_number_value(value)).text);
    return g_string_free(text, FALSE);
}

static bool has_values(const struct vb_score_column *column, const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        g_autofree char *text = spell_cell(column, json_array_get(rows, i));
        if (*text)
            return true;
    }
    return false;
}

void vb_group_add_table(struct vb_score_group *group, struct vb_text_table heading,
                        const struct vb_score_column *columns, size_t names, json_t *rows)
{
    json_auto_t *owned = rows;
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    bool says_something = false;
    for (const struct vb_score_column *column = columns; column->title; column++)
        if (has_values(column, rows)) {
            g_ptr_array_add(shown, (void *)column);
            says_something |= column >= columns + names;
        }
    if (!says_something)
        return;
    struct vb_text_table *table = g_memdup2(&heading, sizeof heading);
    table->columns = shown->len;
    table->rows = json_array_size(owned) + 1;
    table->cells = g_ptr_array_new_with_free_func(g_free);
    table->is_text = g_new(bool, table->columns);
    table->is_bad = g_new0(bool, table->rows);
    for (size_t row = 0; row < table->rows; row++) {
        const json_t *record = row ? json_array_get(rows, row - 1) : NULL;
        table->is_bad[row] = record && !table->is_detail &&
                             (!vb_case_has_status(record, "ok") ||
                              json_is_false(vb_json_find(record, "guardrail.passed")));
        for (size_t i = 0; i < shown->len; i++) {
            const struct vb_score_column *column = shown->pdata[i];
            table->is_text[i] = column->spell != NULL;
            g_ptr_array_add(table->cells,
                            row ? spell_cell(column, record) : g_strdup(column->title));
        }
    }
    g_ptr_array_add(group->tables, table);
}

static void add_spread_row(json_t *rows, json_t *record, const char *key, json_t *item)
{
    json_t *row = json_copy(record);
    json_object_update_new(row, json_pack("{ss? sO}", "key", key, "item", item));
    json_array_append_new(rows, row);
}

json_t *vb_group_spread(const struct vb_score_group *group, const char *path, json_t *rows)
{
    for (size_t r = 0; r < json_array_size(group->records); r++) {
        json_t *record = json_array_get(group->records, r), *members = vb_json_find(record, path);
        for (size_t i = 0; i < json_array_size(members); i++)
            add_spread_row(rows, record, NULL, json_array_get(members, i));
        for (void *at = json_object_iter(members); at; at = json_object_iter_next(members, at))
            add_spread_row(rows, record, json_object_iter_key(at), json_object_iter_value(at));
    }
    return rows;
}

static void free_table(void *data)
{
    struct vb_text_table *table = data;
    g_ptr_array_unref(table->cells);
    g_free(table->is_text);
    g_free(table->is_bad);
    g_free(table);
}

static void free_group(void *data)
{
    struct vb_score_group *group = data;
    json_decref(group->records);
    g_free(group->title);
    g_free(group->context);
    g_strfreev(group->caveats);
    g_ptr_array_unref(group->tables);
    g_free(group);
}

/* "k 10 · metric cosine", from the texts and numbers among an object's members. */
static void append_settings(GString *out, json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const json_t *value = json_object_iter_value(at);
        if (!json_is_string(value) && !json_is_number(value))
            continue;
        g_autofree char *name = g_strdelimit(g_strdup(json_object_iter_key(at)), "_", ' ');
        vb_append_item(out, " · ", name);
        vb_append(out, " ",
                  json_is_string(value) ? json_string_value(value)
                                        : vb_format(VB_UNIT_COUNT, json_number_value(value)).text,
                  NULL);
    }
}

static void describe_group(struct vb_score_group *group, const struct vb_board *board)
{
    size_t left_out = vb_keep_common_tasks(group->records);
    json_t *first = json_array_get(group->records, 0);
    GString *title = g_string_new(NULL), *context = g_string_new(NULL);
    vb_append_item(title, "", json_string_value(json_object_get(first, "benchmark")));
    vb_append_item(title, ": ", json_string_value(vb_json_find(first, "dataset.name")));
    append_settings(context, json_object_get(first, "setup"));
    vb_append_item(context, " · ", json_string_value(json_object_get(first, "hardware")));
    group->title = g_string_free(title, FALSE);
    group->context = g_string_free(context, FALSE);

    g_autoptr(GStrvBuilder) caveats = g_strv_builder_new();
    if (g_strcmp0(json_string_value(vb_json_find(first, "setup.embedder")), "lexical") == 0)
        g_strv_builder_add(caveats, "built-in lexical embedder: it matches words, not meanings");
    if (json_is_string(vb_json_find(first, "setup.judge")))
        g_strv_builder_add(caveats, "verdicts are model-judged");
    g_autofree char *unscored = g_strdup_printf(
        "every row's scores leave out the tasks that another row could not score: %zu", left_out);
    if (left_out)
        g_strv_builder_add(caveats, unscored);
    board->fill(group, caveats);
    group->caveats = g_strv_builder_end(caveats);
}

GPtrArray *vb_board_groups(const struct vb_board *board, const json_t *scores)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func(free_group);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    for (size_t i = 0; i < json_array_size(scores); i++) {
        json_t *record = json_array_get(scores, i);
        if (!vb_record_is(record, board->record))
            continue;
        json_auto_t *conditions = json_pack(
            "[O?O?O?O?]", json_object_get(record, "benchmark"), json_object_get(record, "dataset"),
            json_object_get(record, "setup"), json_object_get(record, "hardware"));
        char *key = json_dumps(conditions, JSON_SORT_KEYS);
        struct vb_score_group *group = g_hash_table_lookup(by_key, key);
        if (!group) {
            group = g_new0(struct vb_score_group, 1);
            group->records = json_array();
            group->tables = g_ptr_array_new_with_free_func(free_table);
            g_ptr_array_add(groups, group);
        }
        g_hash_table_insert(by_key, key, group);
        json_array_append(group->records, record);
    }
    for (size_t i = 0; i < groups->len; i++)
        describe_group(groups->pdata[i], board);
    return groups;
}

static void append_plain_table(GString *out, const struct vb_text_table *table)
{
    g_autofree int *widths = g_new0(int, table->columns);
    for (size_t i = 0; i < table->cells->len; i++) {
        int width = (int)g_utf8_strlen(table->cells->pdata[i], -1);
        widths[i % table->columns] = MAX(widths[i % table->columns], width);
    }
    vb_append(out, "\n", table->title ? table->title : "", table->title ? "\n" : "", NULL);
    for (size_t row = 0; row < table->rows; row++) {
        for (size_t i = 0; i < table->columns; i++) {
            const char *text = vb_table_cell(table, row, i);
            int gap = widths[i] - (int)g_utf8_strlen(text, -1);
            g_string_append_printf(out, "%*s", table->is_text[i] ? 0 : gap, "");
            vb_append_plain(out, text);
            g_string_append_printf(out, "%*s", 2 + (table->is_text[i] ? gap : 0), "");
        }
        while (out->str[out->len - 1] == ' ')
            g_string_truncate(out, out->len - 1);
        g_string_append_c(out, '\n');
    }
}

void vb_board_append_plain(GString *out, const struct vb_board *board, const json_t *scores)
{
    g_autoptr(GPtrArray) groups = vb_board_groups(board, scores);
    for (size_t g = 0; g < groups->len; g++) {
        const struct vb_score_group *group = groups->pdata[g];
        vb_append(out, out->len ? "\n" : "", board->title, ". ", NULL);
        vb_append_plain(out, group->title);
        vb_append_plain(g_string_append(out, "\n  "), group->context);
        for (char **caveat = group->caveats; *caveat; caveat++)
            vb_append_plain(g_string_append(out, "\n  "), *caveat);
        g_string_append_c(out, '\n');
        for (size_t i = 0; i < group->tables->len; i++)
            if (!((const struct vb_text_table *)group->tables->pdata[i])->is_detail)
                append_plain_table(out, group->tables->pdata[i]);
    }
}
