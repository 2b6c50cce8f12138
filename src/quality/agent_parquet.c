#include "quality/agent_parquet.h"

#include <string.h>

#include "base/error.h"
#include "formats/json_put.h"
#include "formats/parquet.h"

enum {
    BATCH_VALUES = 256
};

/* `before` and the value of each column, in turn, make a row. */
static const struct {
    const char *path, *before;
    bool required;
} columns[] = {
    {"context", "{\"context\":", true},
    {"questions", ",\"questions\":", true},
    {"answers", ",\"answers\":", true},
    {"metadata.source", ",\"metadata\":{\"source\":", false},
    {"metadata.qa_pair_ids", ",\"qa_pair_ids\":", false},
    {"metadata.question_types", ",\"question_types\":", false},
    {"metadata.question_ids", ",\"question_ids\":", false},
};

static void repeat(GString *text, char bracket, int count)
{
    while (count-- > 0)
        g_string_append_c(text, bracket);
}

/* A repetition level says how many of a value's lists it shares with the one before. */
static void add_value(GString *row, int lists, int shared, const struct vb_parquet_text *value)
{
    if (shared)
        g_string_append_c(g_string_truncate(row, row->len - MIN(shared, lists)), ',');
    repeat(row, '[', lists - shared);
    g_autofree char *text =
        value ? g_utf8_make_valid(value->length ? value->bytes : "", value->length) : NULL;
    if (text)
        vb_json_put_text(row, text);
    else
        g_string_append(row, "null");
    repeat(row, ']', lists);
}

static void free_row(void *row)
{
    g_string_free(row, TRUE);
}

static bool add_column(const struct vb_parquet_library *library, struct vb_parquet_file *file,
                       size_t leaf, const char *before, GPtrArray *rows, struct vb_error *error)
{
    int16_t definitions[BATCH_VALUES], repetitions[BATCH_VALUES];
    struct vb_parquet_text values[BATCH_VALUES];
    const struct vb_parquet_leaf *shape = &file->leaves[leaf];
    if (!library->seek(file, leaf, &(uint64_t){0}, error))
        return false;
    for (size_t started = 0;;) {
        struct vb_parquet_batch batch = {BATCH_VALUES, definitions, repetitions, values};
        if (!library->read(file, &batch, error))
            return false;
        if (!batch.count)
            return started == file->rows ||
                   VB_FAIL(error, "the column '%s' lacks rows, or has too many", shape->path);
        for (size_t i = 0, present = 0; i < batch.count; i++) {
            int shared = shape->repeats && started ? repetitions[i] : 0;
            if (!shared && started++ == rows->len)
                g_ptr_array_add(rows, g_string_new(NULL));
            GString *row = rows->pdata[started - 1];
            bool is_there = !shape->defined || definitions[i] == shape->defined;
            add_value(g_string_append(row, shared ? "" : before), shape->repeats, shared,
                      is_there ? &values[present++] : NULL);
        }
    }
}

static bool add_columns(const struct vb_parquet_library *library, struct vb_parquet_file *file,
                        GPtrArray *rows, struct vb_error *error)
{
    if (!file->rows)
        return VB_FAIL(error, "the file has no rows");
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        size_t leaf = 0;
        while (leaf < file->leaf_count && strcmp(file->leaves[leaf].path, columns[i].path) != 0)
            leaf++;
        if (leaf < file->leaf_count && file->leaves[leaf].kind == VB_PARQUET_TEXT) {
            if (!add_column(library, file, leaf, columns[i].before, rows, error))
                return false;
        } else if (columns[i].required) {
            return VB_FAIL(error, "there is no column of text named '%s'", columns[i].path);
        } else {
            for (unsigned row = 0; row < rows->len; row++)
                g_string_append_printf(rows->pdata[row], "%snull", columns[i].before);
        }
    }
    return true;
}

static GBytes *read_lines(const char *path, struct vb_error *error)
{
    const struct vb_parquet_library *library = vb_parquet_library(error);
    struct vb_parquet_file *file = library ? library->open(path, error) : NULL;
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(free_row);
    bool ok = file && add_columns(library, file, rows, error);
    if (file)
        library->close(file);
    if (!ok) {
        vb_error_prefix(error, "%s", path);
        return NULL;
    }
    GString *lines = g_string_new(NULL);
    for (unsigned i = 0; i < rows->len; i++)
        g_string_append(g_string_append(lines, ((GString *)rows->pdata[i])->str), "}}\n");
    return g_string_free_to_bytes(lines);
}

bool vb_agent_document_open(struct vb_document *document, const char *path, struct vb_error *error)
{
    if (!vb_document_open(document, path, error))
        return false;
    if (!vb_starts_with(document->text.start, document->text.end, "PAR1"))
        return true;
    GBytes *lines = read_lines(path, error);
    if (lines)
        vb_document_replace(document, lines);
    return lines != NULL;
}
