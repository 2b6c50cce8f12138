/* A memory benchmark, or filler. Form feeds set off the two files that lie beside one of
 * LongMemEval-V2. */
#include "fuzz.h"
#include "quality/benchmark.h"
#include "quality/corpus_text.h"

static void check(const struct vb_benchmark *benchmark)
{
    for (size_t i = 0; i < benchmark->row_texts->len; i++) {
        const char *text = benchmark->row_texts->pdata[i];
        REQUIRE(*text && g_utf8_validate(text, -1, NULL));
    }
    for (size_t i = 0; i < benchmark->questions->len; i++) {
        const struct vb_question *question = vb_question_at(benchmark, i);
        REQUIRE(g_utf8_validate(question->text, -1, NULL));
        for (size_t j = 0; j < question->gold.count; j++) {
            uint32_t hit = g_array_index(benchmark->gold, uint32_t, question->gold.first + j);
            const struct vb_passage *passage = vb_passage_of_hit(benchmark, question, hit);
            REQUIRE(passage && passage->haystack == question->haystack);
        }
    }
}

static enum vb_visit check_passage(void *context, const char *text)
{
    (void)context;
    REQUIRE(*text && g_utf8_validate(text, -1, NULL));
    return VB_VISIT_ON;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const names[] = {"haystacks/input", "questions.jsonl", "trajectories.jsonl"};
    g_autofree char *folder = scratch_path("haystacks"), *path = scratch_path(names[0]);
    g_mkdir_with_parents(folder, 0700);
    for (size_t i = 0, at = 0; i < G_N_ELEMENTS(names); i++) {
        const uint8_t *end = memchr(bytes + at, '\f', size - at);
        size_t length = end ? (size_t)(end - bytes) - at : size - at;
        g_free(scratch_file(names[i], bytes + at, length));
        at += length + (end != NULL);
    }
    struct vb_benchmark_spec spec = {path, .whole_sessions = size % 2, .questions = size % 3};
    VB_AUTO_BENCHMARK benchmark = {0};
    struct vb_error error;
    if (vb_benchmark_load(&benchmark, &spec, &error))
        check(&benchmark);
    g_autofree char *filler = scratch_file(size % 4 ? "haystacks/a.json" : "a.txt", bytes, size);
    vb_visit_passages(&(struct vb_text_list){.count = 1, .items = {filler}}, check_passage, NULL,
                      &error);
    return 0;
}
