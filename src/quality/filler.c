#include "quality/filler.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/hash_state.h"
#include "base/matrix.h"
#include "formats/rows.h"
#include "quality/corpus_text.h"
#include "results/record.h"

enum {
    TEXTS_A_CALL = 8192
};

/* A quantised copy of a model stays above this. Another model, or other pooling, falls far below.
 */
static const double least_agreement = 0.95;

struct gathering {
    struct vb_filler *filler;
    const struct vb_filler_spec *spec;
    struct vb_model *embedder;
    const struct vb_progress *progress;
    struct vb_error *error;
    size_t dim;

    GHashTable *seen; /* hashes of texts and of vectors */
    uint64_t kept, copies, text_bytes;
    XXH3_state_t *identity;

    GPtrArray *waiting; /* texts to embed */
    struct vb_writer writer;

    struct vb_reader reader;
    struct vb_matrix block, row;
    uint64_t next_in_block;
    double agreement;
};

static bool is_new(GHashTable *seen, const void *bytes, size_t size)
{
    return g_hash_table_add(seen, GSIZE_TO_POINTER(XXH3_64bits(bytes, size)));
}

static bool is_new_text(GHashTable *seen, const char *text)
{
    size_t length = strlen(text);
    for (; length && g_ascii_isspace(*text); length--)
        text++;
    while (length && g_ascii_isspace(text[length - 1]))
        length--;
    return is_new(seen, text, length);
}

static void start_afresh(struct gathering *work, const struct vb_benchmark *benchmark)
{
    g_hash_table_remove_all(work->seen);
    work->kept = work->copies = 0;
    for (size_t i = 0; i < benchmark->row_texts->len; i++)
        is_new_text(work->seen, benchmark->row_texts->pdata[i]);
}

static enum vb_visit state_of(const struct gathering *work, bool ok)
{
    return !ok ? VB_VISIT_FAILED : work->kept < work->spec->count ? VB_VISIT_ON : VB_VISIT_DONE;
}

static enum vb_visit count_text(void *context, const char *text)
{
    struct gathering *work = context;
    ++*(is_new_text(work->seen, text) ? &work->kept : &work->copies);
    return state_of(work, true);
}

/* Takes the next row of the file of vectors. `text` may be NULL. */
static void take_row(struct gathering *work, const void *vector, const char *text, bool is_copy)
{
    struct vb_filler *filler = work->filler;
    if (filler->scanned % 8 == 0)
        g_byte_array_append(filler->skipped, &(guint8){0}, 1);
    is_copy = is_copy || !is_new(work->seen, vector, work->dim * sizeof(float));
    filler->skipped->data[filler->scanned / 8] |= is_copy << filler->scanned % 8;
    filler->scanned++;
    ++*(is_copy ? &work->copies : &work->kept);
    if (is_copy)
        return;
    XXH3_64bits_update(work->identity, vector, work->dim * sizeof(float));
    if (text && filler->texts) {
        work->text_bytes += fwrite(text, 1, strlen(text), filler->texts);
        g_array_append_val(filler->text_ends, work->text_bytes);
    }
    if (work->kept % 1024 == 0)
        vb_progress_update(work->progress, "gathering the filler",
                           (double)work->kept / (double)work->spec->count);
}

static bool embed_waiting(struct gathering *work)
{
    VB_AUTO_MATRIX vectors = {0};
    const char *const *texts = (const char *const *)work->waiting->pdata;
    if (!work->waiting->len)
        return true;
    if (!vb_model_embed(work->embedder, texts, work->waiting->len, &vectors, NULL, work->error) ||
        !vb_writer_put(&work->writer, &vectors, work->filler->scanned, work->error))
        return false;
    for (uint64_t i = 0; i < vectors.rows; i++)
        take_row(work, vb_matrix_row(&vectors, i), texts[i], false);
    g_ptr_array_set_size(work->waiting, 0);
    return true;
}

static enum vb_visit embed_text(void *context, const char *text)
{
    struct gathering *work = context;
    if (is_new_text(work->seen, text))
        g_ptr_array_add(work->waiting, g_strdup(text));
    else
        work->copies++;
    bool is_due = work->waiting->len == MIN(TEXTS_A_CALL, work->spec->count - work->kept);
    return state_of(work, !is_due || embed_waiting(work));
}

/* Counts first, unless a file is a pipe: hours of embedding should not end in a refusal. */
static bool gather_texts(struct gathering *work, const struct vb_benchmark *benchmark,
                         const struct vb_matrix *passages)
{
    const struct vb_text_list *files = &work->spec->texts;
    bool can_reread = true;
    for (size_t i = 0; i < files->count; i++)
        can_reread &= g_file_test(files->items[i], G_FILE_TEST_IS_REGULAR);
    enum vb_visit counted =
        can_reread ? vb_visit_passages(files, count_text, work, work->error) : VB_VISIT_DONE;
    if (counted != VB_VISIT_DONE)
        return counted == VB_VISIT_ON;
    start_afresh(work, benchmark);
    for (uint64_t i = 0; i < passages->rows; i++)
        is_new(work->seen, vb_matrix_row(passages, i), passages->stride);
    work->filler->vectors = g_build_filename(work->filler->scratch.path, "filler.fvecs", NULL);
    struct vb_matrix shape = {.rows = VB_UNKNOWN, .dim = work->dim};
    return vb_writer_open(&work->writer, work->filler->vectors, VB_CONTENT_BASE, &shape,
                          work->error) &&
           vb_visit_passages(files, embed_text, work, work->error) != VB_VISIT_FAILED &&
           embed_waiting(work) && vb_writer_commit(&work->writer, work->error);
}

static double cosine(const float *a, const float *b, size_t dim)
{
    double product = 0, a_squared = 0, b_squared = 0;
    for (size_t i = 0; i < dim; i++) {
        product += (double)a[i] * b[i];
        a_squared += (double)a[i] * a[i];
        b_squared += (double)b[i] * b[i];
    }
    return a_squared + b_squared == 0 ? 1
           : product == 0             ? 0
                                      : product / sqrt(a_squared * b_squared);
}

/* Another model's vectors lie far from every question, and would distract nothing. */
static bool check_model(struct gathering *work, const char *text)
{
    VB_AUTO_MATRIX fresh = {0};
    if (!vb_model_embed(work->embedder, &text, 1, &fresh, NULL, work->error))
        return false;
    work->agreement = fmin(work->agreement, cosine(fresh.data, work->row.data, work->dim));
    return work->agreement >= least_agreement ||
           VB_FAIL(work->error,
                   "%s: row %" PRIu64 " has a cosine of %.2f with the embedder's vector for its "
                   "text: the model or its pooling differs, or the texts are in another order",
                   work->spec->vectors, work->filler->scanned - 1, work->agreement);
}

static enum vb_visit pair_with_vector(void *context, const char *text)
{
    struct gathering *work = context;
    if (work->next_in_block == work->block.rows) {
        work->next_in_block = 0;
        if (!vb_reader_next(&work->reader, 0, &work->block, work->error))
            return VB_VISIT_FAILED;
        if (!work->block.rows)
            return VB_VISIT_DONE;
    }
    struct vb_matrix stored = vb_matrix_slice(&work->block, work->next_in_block++, 1);
    uint64_t number = work->filler->scanned;
    if (!vb_matrix_check_finite(&stored, number, work->error) ||
        !vb_convert_rows(&stored, number, &work->row, &(struct vb_conversion){0}, work->error))
        return VB_VISIT_FAILED;
    take_row(work, work->row.data, text, text && !is_new_text(work->seen, text));
    bool is_checked = text && (!(number & (number - 1)) || work->kept == work->spec->count);
    return state_of(work, !is_checked || check_model(work, text));
}

static bool gather_vectors(struct gathering *work, const struct vb_matrix *passages)
{
    const struct vb_filler_spec *spec = work->spec;
    work->filler->vectors = g_strdup(spec->vectors);
    if (!vb_reader_open(&work->reader, spec->vectors, VB_CONTENT_BASE, 0, work->error) ||
        !vb_matrix_alloc(&work->row, 1, work->dim, VB_FLOAT32, work->error))
        return false;
    if (work->reader.dim != work->dim)
        return VB_FAIL(work->error, "%s: the vectors have %zu dimensions, and the embedder's %zu",
                       spec->vectors, work->reader.dim, work->dim);
    for (uint64_t i = 0; i < passages->rows; i++)
        is_new(work->seen, vb_matrix_row(passages, i), passages->stride);
    enum vb_visit state = vb_visit_passages(&spec->texts, pair_with_vector, work, work->error);
    while (!spec->texts.count && state == VB_VISIT_ON)
        state = pair_with_vector(work, NULL);
    return state != VB_VISIT_FAILED;
}

static bool open_scratch(struct vb_filler *filler, const struct vb_filler_spec *spec,
                         struct vb_error *error)
{
    if (!vb_scratch_make(&filler->scratch, error))
        return false;
    g_autofree char *path = g_build_filename(filler->scratch.path, "texts", NULL);
    return !(spec->keeps_texts && spec->texts.count) || (filler->texts = fopen(path, "w+e")) ||
           VB_FAIL_ERRNO(error, path, "write");
}

static bool finish(const struct gathering *work)
{
    const struct vb_filler_spec *spec = work->spec;
    struct vb_filler *filler = work->filler;
    if (work->kept < spec->count)
        return VB_FAIL(work->error,
                       "the filler runs out after %" PRIu64 " distinct passages (and %" PRIu64
                       " copies), short of %" PRIu64 ": give more, or grow less",
                       work->kept, work->copies, spec->count);
    if (filler->texts && (fflush(filler->texts) != 0 || ferror(filler->texts)))
        return VB_FAIL_ERRNO(work->error, filler->scratch.path, "keep the filler's texts");
    json_t *files = json_array();
    for (size_t i = 0; i < spec->texts.count; i++)
        json_array_append_new(files, vb_json_text(spec->texts.items[i]));
    filler->facts = json_pack(
        "{so so so sI so}", "texts", files, "vectors", vb_json_text(spec->vectors), "hash",
        json_sprintf("%016" PRIx64, (uint64_t)XXH3_64bits_digest(work->identity)), "copies_skipped",
        (json_int_t)work->copies, "least_cosine_with_embedder", vb_json_real(work->agreement));
    return true;
}

bool vb_filler_gather(struct vb_filler *filler, const struct vb_filler_spec *spec,
                      const struct vb_benchmark *benchmark, const struct vb_matrix *passages,
                      struct vb_model *embedder, const struct vb_progress *progress,
                      struct vb_error *error)
{
    *filler = (struct vb_filler){.skipped = g_byte_array_new(),
                                 .text_ends = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) waiting = g_ptr_array_new_with_free_func(g_free);
    struct gathering work = {.filler = filler,
                             .spec = spec,
                             .embedder = embedder,
                             .progress = progress,
                             .error = error,
                             .dim = passages->dim,
                             .seen = seen,
                             .identity = vb_hash_state_new(),
                             .waiting = waiting,
                             .agreement = NAN};
    XXH3_64bits_reset(work.identity);
    start_afresh(&work, benchmark);
    bool ok = open_scratch(filler, spec, error) &&
              (spec->vectors ? gather_vectors(&work, passages)
                             : gather_texts(&work, benchmark, passages)) &&
              finish(&work);
    XXH3_freeState(work.identity);
    vb_writer_close(&work.writer);
    vb_reader_close(&work.reader);
    vb_matrix_free(&work.row);
    return ok;
}

void vb_filler_free(struct vb_filler *filler)
{
    if (!filler->skipped)
        return;
    if (filler->texts)
        fclose(filler->texts);
    vb_scratch_remove(&filler->scratch);
    g_free(filler->vectors);
    g_byte_array_unref(filler->skipped);
    g_array_unref(filler->text_ends);
    json_decref(filler->facts);
    *filler = (struct vb_filler){0};
}

char *vb_filler_text(const struct vb_filler *filler, uint64_t position)
{
    if (!filler->texts)
        return NULL;
    const uint64_t *ends = (const uint64_t *)filler->text_ends->data;
    uint64_t start = position ? ends[position - 1] : 0, length = ends[position] - start;
    g_autofree char *text = g_malloc0(length + 1);
    return pread(fileno(filler->texts), text, length, (off_t)start) == (ssize_t)length
               ? g_steal_pointer(&text)
               : NULL;
}
