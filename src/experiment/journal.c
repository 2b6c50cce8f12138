#include "experiment/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/output.h"
#include "base/random.h"
#include "results/record.h"
#include "results/store.h"

bool vb_journal_is_final(const json_t *record)
{
    return record && !vb_case_has_status(record, "failed") &&
           !vb_case_has_status(record, "unsupported");
}

static void take_note(struct vb_journal *journal, json_t *record)
{
    const char *id = vb_json_string(record, "id");
    if (vb_record_is(record, "run")) {
        g_free(journal->run);
        journal->run = g_strdup(id);
    } else if (vb_record_is(record, "case")) {
        json_object_set(journal->cases, id, record);
    } else if (vb_record_is(record, "pass") && vb_journal_is_final(record)) {
        if (!json_object_get(journal->passes, id))
            json_object_set_new(journal->passes, id, json_array());
        json_t *passes = json_object_get(journal->passes, id);
        if (vb_json_number(record, "pass") == (double)json_array_size(passes))
            json_array_append(passes, record);
    }
}

static bool is_wanted(const json_t *record, GHashTable *ids)
{
    const char *id = vb_json_string(record, vb_record_is(record, "samples") ? "case" : "id");
    return vb_record_is(record, "run") || g_hash_table_contains(ids, id);
}

/* A case that ran out of time gets another try once it is allowed longer. */
static bool deserves_more_time(const json_t *record, GHashTable *ids)
{
    const struct vb_planned_case *planned = g_hash_table_lookup(ids, vb_json_string(record, "id"));
    return planned && vb_case_has_status(record, "timeout") &&
           !(vb_json_number(record, "timeout_seconds") >= planned->spec.timeout);
}

static json_t *load(const char *path, size_t *torn, struct vb_error *error)
{
    return g_file_test(path, G_FILE_TEST_EXISTS) ? vb_records_load(path, torn, error)
                                                 : json_array();
}

static size_t count_records(const json_t *records, GHashTable *ids, bool wanted, const char *kind)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(records); i++)
        count += vb_record_is(json_array_get(records, i), kind) &&
                 is_wanted(json_array_get(records, i), ids) == wanted;
    return count;
}

static bool has_results(const json_t *records, GHashTable *ids, bool wanted)
{
    return count_records(records, ids, wanted, "case") ||
           count_records(records, ids, wanted, "pass");
}

struct sorting {
    GHashTable *ids, *seen;
    struct vb_output all, wanted, others;
};

static bool sort_line(struct sorting *sorting, const char *line, size_t length,
                      struct vb_error *error)
{
    json_auto_t *record = json_loadb(line, length, 0, NULL);
    if (!record || /* torn */
        !g_hash_table_add(sorting->seen,
                          g_compute_checksum_for_string(G_CHECKSUM_MD5, line, length)))
        return true;
    struct vb_output *outputs[] = {
        &sorting->all, is_wanted(record, sorting->ids) ? &sorting->wanted : &sorting->others};
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++)
        if (!vb_output_write(outputs[i], line, length, error) ||
            !vb_output_write(outputs[i], "\n", 1, error))
            return false;
    return true;
}

static bool sort_file(struct sorting *sorting, const char *path, struct vb_error *error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &failure);
    if (!file)
        return failure->code == G_FILE_ERROR_NOENT || VB_FAIL(error, "%s", failure->message);
    const char *text = g_mapped_file_get_contents(file);
    for (size_t at = 0, size = g_mapped_file_get_length(file); at < size;) {
        const char *newline = memchr(text + at, '\n', size - at);
        size_t length = newline ? (size_t)(newline - text) - at : size - at;
        if (!sort_line(sorting, text + at, length, error))
            return false;
        at += length + 1;
    }
    return true;
}

/* earlier.jsonl first takes every record, so a crash between the renames loses none. It leaves
 * some in both files, which is why repeated lines are dropped. */
static bool sort_records(const char *results, const char *earlier, GHashTable *ids,
                         struct vb_error *error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct sorting sorting = {.ids = ids, .seen = seen};
    bool ok = vb_output_open(&sorting.all, earlier, error) &&
              vb_output_open(&sorting.wanted, results, error) &&
              vb_output_open(&sorting.others, earlier, error) &&
              sort_file(&sorting, earlier, error) && sort_file(&sorting, results, error) &&
              vb_output_commit(&sorting.all, error) && vb_output_commit(&sorting.wanted, error) &&
              vb_output_commit(&sorting.others, error);
    vb_output_discard(&sorting.all);
    vb_output_discard(&sorting.wanted);
    vb_output_discard(&sorting.others);
    return ok;
}

static bool read_folder(struct vb_journal *journal, const char *folder, GHashTable *ids,
                        struct vb_error *error)
{
    size_t ignored = 0;
    g_autofree char *earlier_path = g_build_filename(folder, "earlier.jsonl", NULL);
    json_auto_t *records = load(journal->results, &journal->torn, error);
    json_auto_t *earlier = records ? load(earlier_path, &ignored, error) : NULL;
    if (!earlier)
        return false;
    journal->set_aside = count_records(records, ids, false, "case");
    if (has_results(records, ids, false) || has_results(earlier, ids, true)) {
        if (!sort_records(journal->results, earlier_path, ids, error))
            return false;
        json_decref(records);
        if (!(records = load(journal->results, &ignored, error)))
            return false;
    }
    for (size_t i = 0; i < json_array_size(records); i++)
        if (!deserves_more_time(json_array_get(records, i), ids))
            take_note(journal, json_array_get(records, i));
    if (!journal->run)
        journal->run = g_strdup_printf("%016" PRIx64, vb_random_fresh_seed());
    return true;
}

bool vb_journal_open(struct vb_journal *journal, const char *folder, const struct vb_plan *plan,
                     struct vb_error *error)
{
    *journal = (struct vb_journal){.results = g_build_filename(folder, "results.jsonl", NULL),
                                   .cases = json_object(),
                                   .passes = json_object(),
                                   .lock = -1};
    if (g_mkdir_with_parents(folder, 0777) != 0 ||
        (journal->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return VB_FAIL_ERRNO(error, folder, "make the folder");
    if (flock(journal->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return VB_FAIL(error, "%s: another run is writing to this folder", folder);
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < plan->cases->len; i++)
        g_hash_table_insert(ids, (char *)vb_plan_at(plan, i)->id, vb_plan_at(plan, i));
    return read_folder(journal, folder, ids, error);
}

void vb_journal_close(struct vb_journal *journal)
{
    if (journal->results && journal->lock >= 0)
        close(journal->lock);
    g_free(journal->results);
    g_free(journal->run);
    json_decref(journal->cases);
    json_decref(journal->passes);
    *journal = (struct vb_journal){0};
}

bool vb_journal_add(struct vb_journal *journal, json_t *record, struct vb_error *error)
{
    json_object_set_new(record, vb_record_is(record, "run") ? "id" : "run",
                        json_string(journal->run));
    take_note(journal, record);
    return journal->forward ? journal->forward(journal->context, record, error)
                            : vb_records_append(journal->results, record, error);
}
