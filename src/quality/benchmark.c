#include "quality/benchmark.h"

#include <string.h>
#include <xxhash.h>

#include "base/ascending.h"
#include "measure/cache.h"
#include "quality/loaders.h"

const char *const vb_benchmark_format_names[] = {"JSON Lines",     "LoCoMo",   "LongMemEval",
                                                 "LongMemEval-V2", "MemBench", NULL};

/* GLib's own hash takes a byte at a time. */
static guint hash_text(const void *text)
{
    return (guint)XXH3_64bits(text, strlen(text));
}

const char *vb_loader_keep(struct vb_loader *loader, const char *text)
{
    char *kept = g_hash_table_lookup(loader->interned, text);
    if (!kept) {
        kept = g_string_chunk_insert(loader->benchmark->strings, text);
        g_hash_table_add(loader->interned, kept);
    }
    return kept;
}

const char *vb_loader_format(struct vb_loader *loader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return vb_loader_keep(loader, text);
}

const char *vb_loader_keep_node(struct vb_loader *loader, const struct vb_node *node)
{
    return node ? vb_loader_keep(loader, vb_node_text(loader->document, node)) : NULL;
}

const char *vb_loader_need(struct vb_loader *loader, const struct vb_node *object, const char *key)
{
    const struct vb_node *node = vb_node_need(loader->document, object, key, VB_A_NAME);
    return vb_loader_keep(loader, vb_node_text(loader->document, node));
}

const char *vb_loader_optional(struct vb_loader *loader, const struct vb_node *object,
                               const char *key)
{
    return vb_loader_keep_node(loader, vb_node_optional(loader->document, object, key, VB_A_NAME));
}

uint32_t vb_loader_add_haystack(struct vb_loader *loader, const char *name)
{
    g_ptr_array_add(loader->benchmark->haystack_names, (void *)name);
    return loader->benchmark->haystack_names->len - 1;
}

void vb_loader_add_word(struct vb_loader *loader, struct vb_range *range, const char *word)
{
    if (!range->count++)
        range->first = loader->benchmark->words->len;
    g_ptr_array_add(loader->benchmark->words, (void *)word);
}

void vb_loader_count(struct vb_loader *loader, const char *irregularity)
{
    json_t *counts = loader->benchmark->irregularities;
    json_int_t count = json_integer_value(json_object_get(counts, irregularity));
    json_object_set_new(counts, irregularity, json_integer(count + 1));
}

enum vb_benchmark_format vb_benchmark_format_of(const struct vb_node *first)
{
    if (vb_node_get(first, "qa") || vb_node_get(first, "sample_id"))
        return VB_FORMAT_LOCOMO;
    if (vb_node_get(first, "haystack_sessions") || vb_node_get(first, "haystack_session_ids"))
        return VB_FORMAT_LONGMEMEVAL;
    const struct vb_node *key = vb_node_is(first, VB_AN_OBJECT) ? vb_node_after(first, NULL) : NULL;
    if (!key || vb_node_get(first, "text") || vb_node_get(first, "question") ||
        vb_node_get(first, "session") || !vb_node_is(key + 1, VB_AN_OBJECT VB_A_LIST))
        return VB_FORMAT_PLAIN;
    return vb_node_is(key + 1, VB_A_LIST) && vb_node_is(vb_node_after(key + 1, NULL), VB_A_TEXT)
               ? VB_FORMAT_LONGMEMEVAL_V2
               : VB_FORMAT_MEMBENCH;
}

static void read_values(struct vb_loader *loader)
{
    static void (*const loaders[])(struct vb_loader *, const struct vb_node *) = {
        [VB_FORMAT_PLAIN] = vb_load_plain,
        [VB_FORMAT_LOCOMO] = vb_load_locomo,
        [VB_FORMAT_LONGMEMEVAL] = vb_load_longmemeval,
        [VB_FORMAT_LONGMEMEVAL_V2] = vb_load_longmemeval_v2,
        [VB_FORMAT_MEMBENCH] = vb_load_membench};
    const struct vb_node *value = vb_document_next(loader->document);
    loader->benchmark->format = vb_benchmark_format_of(value);
    for (; vb_node_expect(loader->document, value, VB_AN_OBJECT, "each item");
         value = vb_document_next(loader->document))
        loaders[loader->benchmark->format](loader, value);
}

static void sample_questions(GArray *questions, uint64_t count)
{
    struct vb_question *all = (struct vb_question *)questions->data;
    if (!count || count >= questions->len)
        return;
    for (uint64_t i = 0; i < count; i++)
        all[i] = all[i * questions->len / count];
    g_array_set_size(questions, count);
}

/* Keeps the haystacks that are asked of, and numbers them afresh. */
static bool form_haystacks(struct vb_loader *loader)
{
    struct vb_benchmark *benchmark = loader->benchmark;
    struct vb_passage *passages = (struct vb_passage *)benchmark->passages->data;
    struct vb_question *questions = (struct vb_question *)benchmark->questions->data;
    void **names = benchmark->haystack_names->pdata;
    uint64_t kept = 0, passage = 0;
    for (uint64_t question = 0; question < benchmark->questions->len;) {
        uint32_t old = questions[question].haystack, number = benchmark->haystacks->len;
        struct vb_haystack haystack = {.first_member = kept, .first_query = question};
        for (; passage < benchmark->passages->len && passages[passage].haystack <= old; passage++)
            if (passages[passage].haystack == old) {
                passages[kept] = passages[passage];
                passages[kept++].haystack = number;
            }
        if (kept == haystack.first_member)
            return vb_document_fail(loader->document, questions[question].place,
                                    "question '%.200s' has no memories in its haystack '%.200s'",
                                    questions[question].id, (const char *)names[old]);
        while (question < benchmark->questions->len && questions[question].haystack == old)
            questions[question++].haystack = number;
        haystack.members = kept - haystack.first_member;
        haystack.queries = question - haystack.first_query;
        names[number] = names[old];
        g_array_append_val(benchmark->haystacks, haystack);
    }
    g_array_set_size(benchmark->passages, kept);
    return true;
}

/* The position at which `key` was first met, which may be now. */
static uint32_t first_with(GHashTable *firsts, const char *key, uint32_t position)
{
    void *first = NULL;
    if (g_hash_table_lookup_extended(firsts, key, NULL, &first))
        return GPOINTER_TO_UINT(first);
    g_hash_table_insert(firsts, (void *)key, GUINT_TO_POINTER(position));
    return position;
}

/* `twins` leads from a passage to another with its id, or to 0. */
static bool find_gold(struct vb_loader *loader, struct vb_question *question, GHashTable *ids,
                      const uint32_t *twins)
{
    struct vb_benchmark *benchmark = loader->benchmark;
    g_autoptr(GHashTable) met = g_hash_table_new(NULL, NULL);
    question->gold.first = benchmark->gold->len;
    for (size_t i = 0; i < question->evidence.count; i++) {
        const char *id = vb_word_at(benchmark, question->evidence, i);
        void *first = NULL;
        if (!g_hash_table_lookup_extended(ids, id, NULL, &first)) {
            if (benchmark->format == VB_FORMAT_PLAIN)
                return vb_document_fail(loader->document, question->place,
                                        "the evidence '%.200s' is no memory of this haystack", id);
            vb_loader_count(loader, "evidence_ids_not_found");
        } else if (!g_hash_table_add(met, (void *)id)) {
            vb_loader_count(loader, "evidence_ids_repeated");
        } else {
            uint32_t position = GPOINTER_TO_UINT(first);
            do
                g_array_append_val(benchmark->gold, position);
            while ((position = twins[position]));
        }
    }
    question->gold.count = benchmark->gold->len - question->gold.first;
    if (question->scores_evidence && !question->gold.count)
        vb_loader_count(loader, "questions_without_evidence");
    question->scores_evidence &= question->gold.count > 0;
    return true;
}

static bool link_evidence(struct vb_loader *loader, const struct vb_haystack *haystack)
{
    struct vb_benchmark *benchmark = loader->benchmark;
    struct vb_passage *passages =
        &g_array_index(benchmark->passages, struct vb_passage, haystack->first_member);
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) sessions = g_hash_table_new(NULL, NULL);
    g_autofree uint32_t *twins = g_new0(uint32_t, haystack->members);
    for (uint32_t i = 0; i < haystack->members; i++) {
        struct vb_passage *passage = &passages[i];
        passage->id_key = first_with(ids, passage->id, i);
        passage->session_key = passage->session ? first_with(sessions, passage->session, i) : i;
        benchmark->has_sessions |= passage->session != NULL;
        if (passage->id_key == i)
            continue;
        if (benchmark->format == VB_FORMAT_PLAIN)
            return VB_FAIL(loader->document->error, "%s: two memories have the id '%.200s'",
                           loader->document->path, passage->id);
        vb_loader_count(loader, "memory_ids_repeated");
        twins[i] = twins[passage->id_key];
        twins[passage->id_key] = i;
    }
    struct vb_question *questions =
        &g_array_index(benchmark->questions, struct vb_question, haystack->first_query);
    for (size_t i = 0; i < haystack->queries; i++)
        if (!find_gold(loader, &questions[i], ids, twins))
            return false;
    return true;
}

/* Haystacks often share passages, which are then embedded and held once. */
static void assign_rows(struct vb_benchmark *benchmark)
{
    g_autoptr(GHashTable) rows = g_hash_table_new(NULL, NULL);
    g_autofree uint32_t *last_user = g_new(uint32_t, benchmark->passages->len);
    for (size_t i = 0; i < benchmark->passages->len; i++) {
        const struct vb_passage *passage =
            &g_array_index(benchmark->passages, struct vb_passage, i);
        uint32_t fresh = benchmark->row_texts->len, row = first_with(rows, passage->text, fresh);
        if (row == fresh || last_user[row] == passage->haystack) {
            row = fresh;
            g_ptr_array_add(benchmark->row_texts, *passage->text ? (void *)passage->text : " ");
        }
        last_user[row] = passage->haystack;
        g_array_append_val(benchmark->rows, row);
    }
}

static bool link_up(struct vb_loader *loader, const struct vb_benchmark_spec *spec)
{
    struct vb_benchmark *benchmark = loader->benchmark;
    struct vb_error *error = loader->document->error;
    if (!benchmark->questions->len)
        return VB_FAIL(error, "%s: there are no questions", spec->path);
    if (spec->whole_sessions && benchmark->format != VB_FORMAT_LONGMEMEVAL)
        return VB_BAD_USAGE(error, "%s: --granularity session is for LongMemEval, and this is %s",
                            spec->path, vb_benchmark_format_names[benchmark->format]);
    /* Passages and questions both begin with their haystack's number. GLib's sort is stable. */
    g_array_sort(benchmark->passages, vb_ascending_uint32);
    g_array_sort(benchmark->questions, vb_ascending_uint32);
    sample_questions(benchmark->questions, spec->questions);
    if (!form_haystacks(loader))
        return false;
    for (size_t i = 0; i < benchmark->haystacks->len; i++)
        if (!link_evidence(loader, &g_array_index(benchmark->haystacks, struct vb_haystack, i)))
            return false;
    assign_rows(benchmark);
    return true;
}

bool vb_benchmark_load(struct vb_benchmark *benchmark, const struct vb_benchmark_spec *spec,
                       struct vb_error *error)
{
    *benchmark =
        (struct vb_benchmark){.whole_sessions = spec->whole_sessions,
                              .irregularities = json_object(),
                              .passages = g_array_new(FALSE, FALSE, sizeof(struct vb_passage)),
                              .questions = g_array_new(FALSE, FALSE, sizeof(struct vb_question)),
                              .haystacks = g_array_new(FALSE, FALSE, sizeof(struct vb_haystack)),
                              .haystack_names = g_ptr_array_new(),
                              .words = g_ptr_array_new(),
                              .gold = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                              .row_texts = g_ptr_array_new(),
                              .rows = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                              .strings = g_string_chunk_new(1 << 16)};
    if (g_file_test(spec->path, G_FILE_TEST_IS_DIR))
        return VB_BAD_USAGE(error,
                            "%s is a folder: name the benchmark's file, which for LongMemEval-V2 "
                            "is one of haystacks/*.json",
                            spec->path);
    VB_AUTO_DOCUMENT document = {0};
    if (!vb_document_open(&document, spec->path, error))
        return false;
    benchmark->hash = vb_hash_bytes(document.text.start, document.text.end - document.text.start);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) interned = g_hash_table_new(hash_text, g_str_equal);
    struct vb_loader loader = {benchmark, &document, text, known, interned};
    read_values(&loader);
    return !document.failed && link_up(&loader, spec);
}

void vb_benchmark_free(struct vb_benchmark *benchmark)
{
    if (!benchmark->strings)
        return;
    g_free(benchmark->hash);
    json_decref(benchmark->irregularities);
    g_array_unref(benchmark->passages);
    g_array_unref(benchmark->questions);
    g_array_unref(benchmark->haystacks);
    g_ptr_array_unref(benchmark->haystack_names);
    g_ptr_array_unref(benchmark->words);
    g_array_unref(benchmark->gold);
    g_ptr_array_unref(benchmark->row_texts);
    g_array_unref(benchmark->rows);
    g_string_chunk_free(benchmark->strings);
    *benchmark = (struct vb_benchmark){0};
}
