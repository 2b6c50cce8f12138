#include "results/cases.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "formats/json_cursor.h"
#include "results/record.h"

/* A pass is read in full only if its case record never came. */
static const struct vb_field pass_fields[] = {
    {"format", VB_FIELD_COUNT, offsetof(struct vb_result, format)},
    {"record", VB_FIELD_TEXT, offsetof(struct vb_result, record)},
    {"id", VB_FIELD_TEXT, offsetof(struct vb_result, id)},
    {"run", VB_FIELD_TEXT, offsetof(struct vb_result, run)},
    {0},
};

/* All that the files hold under one run and id. */
struct entry {
    const char *run, *id;
    struct vb_result *whole;
    GArray *passes; /* of struct vb_line */
    const char *path;
};

struct loader {
    struct vb_cases *cases;
    struct vb_scanner *case_scanner, *pass_scanner;
    GPtrArray *entries;
    GHashTable *by_id;
    json_t *runs, *scores; /* by id; scores by their hardware too */
    const char *path;
    size_t torn, first_torn_line;
};

static guint hash_entry(gconstpointer key)
{
    const struct entry *entry = key;
    return g_direct_hash(entry->run) * 31 + g_direct_hash(entry->id);
}

static gboolean same_entry(gconstpointer left, gconstpointer right)
{
    const struct entry *a = left, *b = right;
    return a->run == b->run && a->id == b->id;
}

static void free_entry(void *data)
{
    struct entry *entry = data;
    if (entry->passes)
        g_array_unref(entry->passes);
    g_free(entry->whole);
    g_free(entry);
}

/* A case outside any run is a measurement of its own, however often it was repeated. */
static struct entry *find_entry(struct loader *loader, const struct vb_result *c)
{
    struct entry key = {.run = c->run, .id = c->id, .path = loader->path};
    struct entry *entry = g_hash_table_lookup(loader->by_id, &key);
    if (!entry) {
        entry = g_memdup2(&key, sizeof key);
        g_ptr_array_add(loader->entries, entry);
        if (c->run && c->id)
            g_hash_table_add(loader->by_id, entry);
    }
    return entry;
}

static bool check_case(const char *path, const struct vb_result *c, const char *misfit,
                       struct vb_error *error)
{
    if (misfit)
        return VB_FAIL(error, "%s: line %zu: '%s' has the wrong type of value", path,
                       c->line.number, misfit);
    const char *missing = !c->status   ? "status"
                          : !c->layer  ? "layer"
                          : !c->engine ? "engine"
                                       : NULL;
    return !missing ||
           VB_FAIL(error, "%s: line %zu: the case has no '%s'", path, c->line.number, missing);
}

/* Jansson reads what is rare: runs, scores, and lines that need explaining. */
static bool read_slowly(struct loader *loader, const struct vb_line *line, bool scanned,
                        struct vb_error *error)
{
    json_auto_t *record = NULL;
    if (!vb_record_parse(loader->path, line, &record, error))
        return false;
    if (!record) {
        loader->first_torn_line = loader->first_torn_line ? loader->first_torn_line : line->number;
        loader->torn++;
        return true;
    }
    if (!scanned)
        return VB_FAIL(error, "%s: line %zu: the record nests more than %d deep", loader->path,
                       line->number, VB_JSON_MAX_DEPTH);
    const char *id = json_string_value(json_object_get(record, "id"));
    if (vb_record_is(record, "run"))
        json_object_set(loader->runs, id ? id : "", record);
    if (!vb_record_is(record, "memory") && !vb_record_is(record, "agent"))
        return true;
    if (!id)
        return VB_FAIL(error, "%s: line %zu: the record has no 'id'", loader->path, line->number);
    g_autofree char *key =
        g_strconcat(id, " ", json_string_value(json_object_get(record, "hardware")), NULL);
    json_object_set(loader->scores, key, record);
    return true;
}

static bool read_line(struct loader *loader, const struct vb_line *line, bool is_last,
                      struct vb_error *error)
{
    /* The last line is the one that a crash cuts short, so it is always read to its end. */
    bool is_pass = !is_last && vb_line_starts_with(line, "{\"format\":1,\"record\":\"pass\",");
    struct vb_result c;
    const char *misfit = NULL;
    c.line = *line;
    bool scanned =
        vb_scan(is_pass ? loader->pass_scanner : loader->case_scanner, line, &c, &misfit);
    bool known = scanned && c.format == VB_RECORD_FORMAT;
    if (known && vb_text_is(c.record, "case")) {
        struct entry *entry = find_entry(loader, &c);
        g_free(entry->whole);
        entry->whole = g_memdup2(&c, sizeof c);
        return check_case(loader->path, &c, misfit, error);
    }
    if (!known || !vb_text_is(c.record, "pass"))
        return read_slowly(loader, line, scanned, error);
    struct entry *entry = find_entry(loader, &c);
    if (!entry->passes)
        entry->passes = g_array_new(FALSE, FALSE, sizeof *line);
    g_array_append_val(entry->passes, *line);
    return true;
}

/* `line` is 0 if unknown. */
static void note_torn(struct vb_cases *cases, const char *path, size_t count, size_t line)
{
    g_autofree char *place = g_strdup_printf(" (line %zu)", line);
    g_ptr_array_add(cases->notes,
                    g_strdup_printf("%s: skipped %zu record%s cut short by an interruption%s", path,
                                    count, count == 1 ? "" : "s", count == 1 && line ? place : ""));
}

static bool read_file(struct loader *loader, const char *given, struct vb_error *error)
{
    g_autofree char *path = vb_results_path(given);
    VB_AUTO_RECORD_LINES file = {0};
    if (!vb_record_lines_read(path, &file, error))
        return false;
    g_ptr_array_add(loader->cases->files, g_bytes_ref(file.text.bytes));
    loader->path = g_string_chunk_insert(loader->cases->strings, path);
    loader->torn = file.torn;
    loader->first_torn_line = 0;
    for (size_t i = 0; i < file.lines->len; i++)
        if (!read_line(loader, &g_array_index(file.lines, struct vb_line, i),
                       i + 1 == file.lines->len, error))
            return false;
    if (loader->torn)
        note_torn(loader->cases, path, loader->torn, loader->first_torn_line);
    return true;
}

/* Of passes with one number, as when a file is given twice, the last counts. */
static void add_pass(json_t *passes, json_t *pass)
{
    for (size_t i = 0; i < json_array_size(passes); i++)
        if (vb_json_number(json_array_get(passes, i), "pass") == vb_json_number(pass, "pass"))
            json_array_remove(passes, i);
    json_array_append(passes, pass);
}

static bool merge_passes(struct loader *loader, struct entry *entry, struct vb_error *error)
{
    json_auto_t *passes = json_array();
    const struct vb_line *lines = (const void *)entry->passes->data;
    for (size_t i = 0; i < entry->passes->len; i++) {
        json_auto_t *pass = NULL;
        if (!vb_record_parse(entry->path, &lines[i], &pass, error))
            return false;
        if (pass)
            add_pass(passes, pass);
        else
            note_torn(loader->cases, entry->path, 1, lines[i].number);
    }
    if (!json_array_size(passes))
        return true;
    json_auto_t *record = vb_case_merge(passes);
    if ((double)json_array_size(passes) < vb_json_number(json_array_get(passes, 0), "passes"))
        vb_case_flag(record, "incomplete");
    g_autofree char *text = vb_record_line(record);
    entry->whole = g_new0(struct vb_result, 1);
    entry->whole->line = (struct vb_line){g_string_chunk_insert(loader->cases->strings, text),
                                          strlen(text), lines[0].number};
    const char *misfit = NULL;
    vb_scan(loader->case_scanner, &entry->whole->line, entry->whole, &misfit);
    return check_case(entry->path, entry->whole, misfit, error);
}

static void append_members(json_t *array, json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        json_array_append(array, json_object_iter_value(at));
}

static bool read_all(struct loader *loader, const char *const *paths, struct vb_error *error)
{
    for (const char *const *path = paths; *path; path++)
        if (!read_file(loader, *path, error))
            return false;
    for (size_t i = 0; i < loader->entries->len; i++) {
        struct entry *entry = loader->entries->pdata[i];
        if (!entry->whole && !merge_passes(loader, entry, error))
            return false;
        if (entry->whole)
            g_ptr_array_add(loader->cases->items, g_steal_pointer(&entry->whole));
    }
    append_members(loader->cases->runs, loader->runs);
    append_members(loader->cases->scores, loader->scores);
    if (loader->cases->items->len || json_array_size(loader->cases->scores))
        return true;
    g_autofree char *names = g_strjoinv(", ", (char **)paths);
    return VB_FAIL(error, "%s: no case records%s", names,
                   loader->cases->notes->len ? ", other than one cut short" : "");
}

bool vb_cases_load_with_scores(const char *const *paths, struct vb_cases *cases,
                               struct vb_error *error)
{
    *cases = (struct vb_cases){
        .items = g_ptr_array_new_with_free_func(g_free),
        .runs = json_array(),
        .scores = json_array(),
        .notes = g_ptr_array_new_with_free_func(g_free),
        .strings = g_string_chunk_new(1 << 16),
        .files = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
    };
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(free_entry);
    g_autoptr(GHashTable) by_id = g_hash_table_new(hash_entry, same_entry);
    json_auto_t *runs = json_object(), *scores = json_object();
    struct loader loader = {.cases = cases,
                            .case_scanner = vb_scanner_new(vb_result_fields, cases->strings, false),
                            .pass_scanner = vb_scanner_new(pass_fields, cases->strings, true),
                            .entries = entries,
                            .by_id = by_id,
                            .runs = runs,
                            .scores = scores};
    bool ok = read_all(&loader, paths, error);
    vb_scanner_free(loader.case_scanner);
    vb_scanner_free(loader.pass_scanner);
    return ok;
}

#define ADVICE "; a report holds them, though as .csv only with --table memory or --table agent"

bool vb_cases_load(const char *const *paths, struct vb_cases *cases, struct vb_error *error)
{
    if (!vb_cases_load_with_scores(paths, cases, error))
        return false;
    if (!cases->items->len)
        return VB_FAIL(error, "%s: no case records, only scores of memory or of an agent" ADVICE,
                       *paths);
    if (json_array_size(cases->scores))
        g_ptr_array_add(
            cases->notes,
            g_strdup_printf("%s: %zu scores of memory or of an agent are left out" ADVICE,
                            paths[1] ? "the records" : *paths, json_array_size(cases->scores)));
    return true;
}

void vb_cases_free(struct vb_cases *cases)
{
    if (!cases->items)
        return;
    g_ptr_array_unref(cases->items);
    g_ptr_array_unref(cases->notes);
    g_ptr_array_unref(cases->files);
    g_string_chunk_free(cases->strings);
    json_decref(cases->runs);
    json_decref(cases->scores);
    *cases = (struct vb_cases){0};
}

char *vb_results_path(const char *path)
{
    return g_file_test(path, G_FILE_TEST_IS_DIR) ? g_build_filename(path, "results.jsonl", NULL)
                                                 : g_strdup(path);
}
