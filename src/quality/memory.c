#include "quality/memory.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/ascending.h"
#include "base/error.h"
#include "base/matrix.h"
#include "base/output.h"
#include "base/quantity.h"
#include "measure/cache.h"
#include "measure/pass_record.h"
#include "quality/evidence.h"
#include "quality/guardrail.h"
#include "quality/predictions.h"
#include "quality/reader.h"
#include "results/record.h"

enum {
    USUAL_K = 10,
    LONGMEMEVAL_K = 50, /* its scorer prints nothing without this cut-off */
    SMALL_CORPUS_BYTES = 32 << 20,
    MAX_FILLER = 1000000000
};

static const char *const granularities[] = {"turn", "session", NULL};

#define ROW(flag, kind, field) \
    .name = (flag), .type = VB_OPTION_##kind, .offset = offsetof(struct vb_memory_spec, field)

/* clang-format off */
const struct vb_option vb_memory_options[] = {
    {ROW("output", TEXT, folder), .letter = 'o', .flags = VB_OPTION_REQUIRED, .placeholder = "DIR",
     .help = "for the records, the report and the predictions"},
    {ROW("k", COUNT, k), .min = 1, .max = 10000,
     .help = "memories retrieved for a question (default: 10, and for LongMemEval 50)"},
    {ROW("questions", COUNT, questions), .min = 1, .help = "ask only so many, evenly spaced"},
    {ROW("granularity", CHOICE, granularity), .choices = granularities, .fallback = "turn",
     .help = "what one memory of LongMemEval is"},
    {ROW("context", COUNT, context_characters), .fallback = "100K", .min = 1,
     .help = "characters of memories that the reader gets"},
    {ROW("answer-tokens", COUNT, answer_tokens), .fallback = "500", .min = 1, .max = 1e6,
     .help = "the longest reply; one that is cut off counts as failed"},
    {ROW("grow", TEXT, sizes), .placeholder = "N,...",
     .help = "also run with so much filler, such as 100K,1M"},
    {ROW("filler", LIST, filler_texts), .placeholder = "FILE",
     .help = "passages: lines of text, JSON with \"text\", or conversations; repeat it"},
    {ROW("filler-vectors", TEXT, filler_vectors), .placeholder = "FILE",
     .help = "the filler as this embedder gives it, in the order of the texts"},
    {ROW("margin", REAL, margin), .fallback = "0.01", .max = 1,
     .help = "exit with 1 if a score falls further than this below exact search"},
    {ROW("cache", TEXT, cache), .placeholder = "DIR",
     .help = "for the models' replies (default: $VECBENCH_CACHE or ~/.cache/vecbench)"},
    {0},
};
/* clang-format on */

struct run {
    const struct vb_memory_spec *spec;
    const struct vb_memory_listener *listener;
    GArray *sizes; /* of the filler, rising from 0 */
    GArray *contenders;
    size_t k;
    struct vb_benchmark benchmark;
    struct vb_model *embedder;
    struct vb_reading reading;
    struct vb_filler filler;
    struct vb_matrix passages, queries;
    struct vb_corpus corpus; /* opened for the first child, when it takes the passages over */
    json_t *common;          /* what all the records share */
};

/* "100,000" would be two sizes, so a 0 and a leading zero are refused. */
static bool read_sizes(struct run *run, struct vb_error *error)
{
    const struct vb_memory_spec *spec = run->spec;
    g_auto(GStrv) items = g_strsplit(spec->sizes ? spec->sizes : "", ",", -1);
    g_array_set_size(run->sizes, 1);
    for (char **item = items; *item; item++) {
        uint64_t size = 0;
        if (!vb_parse_count(g_strstrip(*item), &size) || !size || size > MAX_FILLER ||
            (**item == '0' && g_ascii_isdigit((*item)[1])))
            return VB_BAD_USAGE(error,
                                "--grow: '%.200s' is not a list of sizes from 1 to 1B, such "
                                "as 100K,1M",
                                spec->sizes);
        g_array_append_val(run->sizes, size);
    }
    g_array_sort(run->sizes, vb_ascending_uint64);
    bool has_filler = spec->filler_texts.count || spec->filler_vectors;
    if (has_filler != (run->sizes->len > 1))
        return VB_BAD_USAGE(error, "--grow N goes with --filler FILE or --filler-vectors FILE");
    if (has_filler && !spec->filler_texts.count && spec->models.roles[VB_READER].name)
        return VB_BAD_USAGE(error, "the reader needs the filler's texts: add --filler FILE");
    return true;
}

static bool open_models(struct run *run, struct vb_error *error)
{
    const struct vb_model_params *models = &run->spec->models;
    g_autofree char *cache = vb_cache_folder(run->spec->cache);
    bool judges = models->roles[VB_JUDGE].name, reads = judges || models->roles[VB_READER].name;
    struct vb_reading *reading = &run->reading;
    reading->context_characters = run->spec->context_characters;
    reading->answer_tokens = run->spec->answer_tokens;
    return (run->embedder = vb_model_open(models, VB_EMBEDDER, cache, error)) &&
           (!reads || (reading->reader = vb_model_open(models, VB_READER, cache, error))) &&
           (!judges || (reading->judge = vb_model_open(models, VB_JUDGE, cache, error)));
}

static bool embed(struct run *run, struct vb_error *error)
{
    const struct vb_benchmark *benchmark = &run->benchmark;
    const struct vb_progress *progress = run->listener->progress;
    g_autofree const char **questions = g_new(const char *, benchmark->questions->len);
    for (size_t i = 0; i < benchmark->questions->len; i++)
        questions[i] = vb_question_at(benchmark, i)->text;
    struct vb_filler_spec filler = {
        .texts = run->spec->filler_texts,
        .vectors = run->spec->filler_vectors,
        .count = g_array_index(run->sizes, uint64_t, run->sizes->len - 1),
        .keeps_texts = run->reading.reader || benchmark->format == VB_FORMAT_LONGMEMEVAL};
    return vb_model_embed(run->embedder, (const char *const *)benchmark->row_texts->pdata,
                          benchmark->row_texts->len, &run->passages, progress, error) &&
           vb_model_embed(run->embedder, questions, benchmark->questions->len, &run->queries,
                          progress, error) &&
           (!filler.count || vb_filler_gather(&run->filler, &filler, benchmark, &run->passages,
                                              run->embedder, progress, error));
}

/* Part of the setup, so that runs with different filler never share a table or a chart. */
static json_t *name_filler(const struct vb_memory_spec *spec)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < spec->filler_texts.count + (spec->filler_vectors != NULL); i++) {
        const char *path =
            i < spec->filler_texts.count ? spec->filler_texts.items[i] : spec->filler_vectors;
        g_autofree char *name = g_path_get_basename(path);
        g_string_append_printf(names, "%s%s", i ? ", " : "", name);
        struct stat facts;
        if (stat(path, &facts) == 0 && S_ISREG(facts.st_mode))
            g_string_append_printf(names, " (%jd bytes)", (intmax_t)facts.st_size);
    }
    return vb_json_text(names->len ? names->str : NULL);
}

static json_t *describe_common(const struct run *run)
{
    const struct vb_memory_spec *spec = run->spec;
    const struct vb_benchmark *benchmark = &run->benchmark;
    const char *reader = spec->models.roles[VB_READER].name;
    g_autofree char *name = g_path_get_basename(spec->dataset);
    json_t *embedder = vb_model_describe(run->embedder);
    json_t *dataset = json_pack(
        "{so ss si si si sO}", "name", vb_json_text(name), "hash", benchmark->hash, "questions",
        benchmark->questions->len, "haystacks", benchmark->haystacks->len, "memories",
        benchmark->passages->len, "irregularities", benchmark->irregularities);
    json_t *setup = json_pack(
        "{sO sO sO ss? ss? sI so? so? ss ss so}", "embedder", json_object_get(embedder, "model"),
        "lexical", json_object_get(embedder, "lexical"), "dim", json_object_get(embedder, "dim"),
        "reader", reader, "judge", spec->models.roles[VB_JUDGE].name, "k", (json_int_t)run->k,
        "context_characters", reader ? json_integer((json_int_t)spec->context_characters) : NULL,
        "answer_tokens", reader ? json_integer((json_int_t)spec->answer_tokens) : NULL,
        "granularity", granularities[spec->granularity], "metric",
        vb_metric_name(spec->contenders.metric), "filler", name_filler(spec));
    vb_models_describe_reasoning(&spec->models, setup);
    return json_pack("{ss so so so}", "benchmark", vb_benchmark_format_names[benchmark->format],
                     "dataset", dataset, "setup", setup, "embedding", embedder);
}

/* A question's haystack, on average, and the filler. */
static double memories_searched(const struct vb_benchmark *benchmark, uint64_t filler)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < benchmark->questions->len; i++)
        sum += vb_haystack_of(benchmark, vb_question_at(benchmark, i))->members;
    return (double)sum / benchmark->questions->len + (double)filler;
}

static json_t *begin_record(const struct run *run, const struct vb_contender *contender,
                            uint64_t size, const struct vb_retrieved *retrieved)
{
    json_t *record = vb_record_new("memory");
    json_t *filler = size ? json_copy(run->filler.facts) : json_null();
    json_object_set_new(filler, "rows", json_integer((json_int_t)size));
    json_auto_t *identity =
        json_pack("[OOsI]", json_object_get(run->common, "dataset"),
                  json_object_get(run->common, "setup"), contender->label, (json_int_t)size);
    g_autofree char *id = vb_hash_json(identity);
    json_object_update_new(record, json_pack("{ss ss so sf so}", "id", id, "label",
                                             contender->label, "filler", filler, "memories",
                                             memories_searched(&run->benchmark, size), "finished",
                                             vb_json_now()));
    json_object_update(record, retrieved->record);
    json_object_update(record, run->common);
    json_object_update_new(record, json_pack("{sn sn sn sn s{}}", "summary", "by_type", "answering",
                                             "guardrail", "files"));
    return record;
}

/* KIND/ENGINE-SIZE-ID.SUFFIX: the id keeps apart the runs that share a folder. */
static bool save(const struct run *run, json_t *record, uint64_t size,
                 const struct vb_prediction_file *file, struct vb_error *error)
{
    g_autofree char *label = g_strndup(json_string_value(json_object_get(record, "label")), 100);
    g_strcanon(label, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-=", '_');
    g_autofree char *name =
        g_strdup_printf("%s/%s-%" PRIu64 "-%.8s%s", file->kind, label, size,
                        json_string_value(json_object_get(record, "id")), file->suffix);
    g_autofree char *path = g_build_filename(run->spec->folder, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    json_object_set_new(json_object_get(record, "files"), file->kind, json_string(name));
    return vb_output_folder(folder, error) &&
           vb_output_save(path, file->text->str, file->text->len, error);
}

static void check_answering(json_t *record, const char *role)
{
    const json_t *usage = json_object_get(json_object_get(record, "answering"), role);
    if (vb_json_number(usage, "failed") > 0 &&
        vb_json_number(usage, "failed") == vb_json_number(usage, "asked"))
        vb_pass_record_end(record, "failed", "every reply of the %s failed: %s", role,
                           json_string_value(json_object_get(usage, "first_failure")));
}

/* `exact` is NULL for exact search itself, and if that failed. */
static bool score(const struct run *run, struct vb_trial *trial, const struct vb_trial *exact,
                  uint64_t size, json_t *record, struct vb_error *error)
{
    vb_evidence_score(trial);
    if (run->reading.reader &&
        !vb_trial_answer(trial, &run->reading, run->listener->progress, error))
        return false;
    json_object_update_new(record, vb_trial_summarize(trial));
    json_object_set(record, "answering", trial->answering ? trial->answering : json_null());
    check_answering(record, "reader");
    check_answering(record, "judge");

    struct vb_prediction_file files[VB_MAX_PREDICTION_FILES + 1];
    size_t count = vb_predictions(trial, run->spec->models.roles[VB_JUDGE].name, files);
    if (exact) {
        files[count] = (struct vb_prediction_file){"changes", ".jsonl", g_string_new(NULL)};
        json_object_set_new(record, "guardrail",
                            vb_guardrail(trial, exact, run->spec->margin, files[count++].text));
    }
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        ok = ok && save(run, record, size, &files[i], error);
        g_string_free(files[i].text, TRUE);
    }
    return ok;
}

/* False only if the corpus cannot be shared: an engine's failure is in `retrieved`. */
static bool retrieve(struct run *run, size_t number, uint64_t size, struct vb_retrieved *retrieved,
                     struct vb_error *error)
{
    const struct vb_benchmark *benchmark = &run->benchmark;
    const struct vb_contender *contender =
        &g_array_index(run->contenders, struct vb_contender, number);
    struct vb_corpus_spec corpus = {&run->passages,
                                    &run->queries,
                                    (const uint32_t *)benchmark->rows->data,
                                    benchmark->rows->len,
                                    (const struct vb_haystack *)benchmark->haystacks->data,
                                    benchmark->haystacks->len};
    if (!number && !size && run->passages.rows * run->passages.stride <= SMALL_CORPUS_BYTES) {
        vb_retrieve_here(&corpus, &contender->spec, retrieved);
        return true;
    }
    if (!run->corpus.layout && !vb_corpus_open(&run->corpus, &corpus, error))
        return false;
    struct vb_filler_rows filler = {run->filler.vectors, size,
                                    size ? run->filler.skipped->data : NULL, run->filler.scanned,
                                    contender->isolation};
    vb_retrieve(&run->corpus, &contender->spec, &filler, run->listener->progress, retrieved);
    return true;
}

static bool run_size(struct run *run, uint64_t size, struct vb_error *error)
{
    VB_AUTO_TRIAL exact = {0};
    bool has_exact = false;
    for (size_t i = 0; i < run->contenders->len; i++) {
        const struct vb_contender *contender =
            &g_array_index(run->contenders, struct vb_contender, i);
        VB_AUTO_TRIAL other = {0};
        struct vb_trial *trial = i ? &other : &exact;
        vb_trial_init(trial, &run->benchmark, &run->filler, run->k);
        if (!retrieve(run, i, size, &trial->retrieved, error))
            return false;
        bool retrieved = vb_case_has_status(trial->retrieved.record, "ok");
        json_auto_t *record = begin_record(run, contender, size, &trial->retrieved);
        if ((retrieved && !score(run, trial, has_exact ? &exact : NULL, size, record, error)) ||
            !run->listener->take(run->listener->context, record, error))
            return false;
        has_exact |= !i && retrieved;
    }
    return true;
}

/* All that can be refused is, before any model is paid. */
static bool prepare(struct run *run, struct vb_error *error)
{
    const struct vb_memory_spec *spec = run->spec;
    struct vb_benchmark_spec benchmark = {spec->dataset, spec->granularity, spec->questions};
    if (!read_sizes(run, error) || !open_models(run, error) ||
        !vb_benchmark_load(&run->benchmark, &benchmark, error))
        return false;
    run->k = spec->k                                          ? spec->k
             : run->benchmark.format == VB_FORMAT_LONGMEMEVAL ? LONGMEMEVAL_K
                                                              : USUAL_K;
    run->contenders = vb_contenders_parse(&spec->contenders, run->k, true, error);
    if (!run->contenders)
        return false;
    if (!vb_output_folder(spec->folder, error))
        return false;
    if (!embed(run, error))
        return false;
    run->common = describe_common(run);
    return true;
}

bool vb_memory_run(const struct vb_memory_spec *spec, const struct vb_memory_listener *listener,
                   struct vb_error *error)
{
    g_autoptr(GArray) sizes = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    struct run run = {.spec = spec, .listener = listener, .sizes = sizes};
    bool ok = prepare(&run, error);
    const uint64_t *size = (const uint64_t *)sizes->data;
    for (size_t i = 0; ok && i < sizes->len; i++)
        ok = (i && size[i] == size[i - 1]) || run_size(&run, size[i], error);
    json_decref(run.common);
    vb_corpus_close(&run.corpus);
    vb_matrix_free(&run.passages);
    vb_matrix_free(&run.queries);
    vb_filler_free(&run.filler);
    vb_model_close(run.reading.judge);
    vb_model_close(run.reading.reader);
    vb_model_close(run.embedder);
    vb_benchmark_free(&run.benchmark);
    g_clear_pointer(&run.contenders, g_array_unref);
    return ok;
}
