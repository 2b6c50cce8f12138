/* A cached embedding is its share of its request's tokens, as an int32, and then its floats. */
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "service/lexical.h"
#include "service/model_state.h"
#include "service/openai.h"

enum {
    HUGE_PAGE_BYTES = 2 << 20,
    MAX_BATCH_BYTES = 250000 /* OpenAI takes 300,000 tokens, and a token has a byte at least */
};

struct missing {
    const char *text;
    size_t row;
    int32_t tokens;
};

struct job {
    struct vb_model *model;
    size_t count;
    struct vb_matrix *vectors;
    GArray *missing; /* each text once */
    GArray *starts;  /* of each batch in `missing`, and then the end */
};

/* In whole huge pages, which the kernel then aligns: small ones cost more than the cache's reads.
 */
static bool alloc_vectors(struct job *job, size_t dim, struct vb_error *error)
{
    uint64_t values = job->count * dim, page = HUGE_PAGE_BYTES / sizeof(float);
    struct vb_matrix *vectors = job->vectors;
    if (!vb_matrix_alloc(vectors, values < page ? values : vb_round_up(values, page), 1, VB_FLOAT32,
                         error))
        return false;
    vectors->rows = job->count;
    vectors->dim = dim;
    vectors->stride = dim * sizeof(float);
    return true;
}

static bool put_row(struct job *job, size_t row, const void *values, size_t dim, int64_t tokens,
                    struct vb_error *error)
{
    struct vb_model *model = job->model;
    if (model->dim && dim != model->dim)
        return VB_FAIL(error, "an embedding in the cache has %zu dimensions, and another has %zu",
                       dim, model->dim);
    model->dim = dim;
    model->input_tokens = vb_add_tokens(model->input_tokens, tokens);
    if (!job->vectors->data && !alloc_vectors(job, dim, error))
        return false;
    memcpy(vb_matrix_row(job->vectors, row), values, dim * sizeof(float));
    return true;
}

static struct missing *batch_of(const struct job *job, size_t batch, size_t *count)
{
    const size_t *start = &g_array_index(job->starts, size_t, batch);
    *count = start[1] - start[0];
    return &g_array_index(job->missing, struct missing, *start);
}

static const char **texts_of(const struct missing *items, size_t count)
{
    const char **texts = g_new(const char *, count);
    for (size_t i = 0; i < count; i++)
        texts[i] = items[i].text;
    return texts;
}

static GString *request(void *context, size_t batch)
{
    const struct job *job = context;
    size_t count = 0;
    const struct missing *items = batch_of(job, batch, &count);
    g_autofree const char **texts = texts_of(items, count);
    return vb_embeddings_request(job->model->choice->name, texts, count);
}

/* The endpoint counts a whole request. Shares by length add up to that count exactly. */
static void share_tokens(struct missing *items, size_t count, int64_t tokens)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += (int64_t)strlen(items[i].text) + 1;
    for (size_t i = 0; i < count; i++) {
        int64_t own = (int64_t)strlen(items[i].text) + 1;
        items[i].tokens = tokens < 0 ? -1 : (int32_t)(tokens * own / bytes);
        tokens -= MAX(items[i].tokens, 0);
        bytes -= own;
    }
}

static bool take(void *context, size_t batch, const GString *reply, double seconds,
                 struct vb_error *error)
{
    (void)seconds;
    struct job *job = context;
    size_t count = 0;
    struct missing *items = batch_of(job, batch, &count);
    VB_AUTO_EMBEDDINGS got = {.dim = job->model->dim};
    if (!reply || !vb_embeddings_read(reply, count, &got, error))
        return false;
    share_tokens(items, count, got.tokens);
    size_t size = sizeof(int32_t) + got.dim * sizeof(float);
    g_autofree char *values = g_malloc_n(count, size);
    for (size_t i = 0; i < count; i++) {
        memcpy(values + i * size, &items[i].tokens, sizeof(int32_t));
        memcpy(values + i * size + sizeof(int32_t), got.rows[i], got.dim * sizeof(float));
        if (!put_row(job, items[i].row, got.rows[i], got.dim, items[i].tokens, error))
            return false;
    }
    g_autofree const char **texts = texts_of(items, count);
    return vb_model_cache_store(job->model->cache, texts, count, values, size, error);
}

static bool fetch_missing(struct job *job, const struct vb_progress *progress,
                          struct vb_error *error)
{
    g_autoptr(GArray) starts = job->starts = g_array_new(FALSE, FALSE, sizeof(size_t));
    size_t bytes = 0, texts = 0, end = job->missing->len;
    for (size_t i = 0; i < end; i++, texts++) {
        size_t size = strlen(g_array_index(job->missing, struct missing, i).text);
        if (!i || texts == job->model->pool.params->batch || bytes + size > MAX_BATCH_BYTES) {
            g_array_append_val(starts, i);
            bytes = texts = 0;
        }
        bytes += size;
    }
    struct vb_pool_work work = {VB_EMBEDDINGS_PATH, "embedding", starts->len, job,
                                progress,           request,     take};
    g_array_append_val(starts, end);
    return vb_pool_run(&job->model->pool, &work, error);
}

static bool embed_remotely(struct job *job, const char *const *texts,
                           const struct vb_progress *progress, struct vb_error *error)
{
    struct repeat {
        size_t row, of_missing;
    };
    g_autoptr(GArray) missing = job->missing = g_array_new(FALSE, FALSE, sizeof(struct missing));
    g_autoptr(GArray) repeats = g_array_new(FALSE, FALSE, sizeof(struct repeat));
    g_autoptr(GHashTable) positions = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t row = 0, size = 0; row < job->count; row++) {
        const char *value = vb_model_cache_find(job->model->cache, texts[row], &size);
        void *position = NULL;
        int32_t tokens = 0;
        if (value && size > sizeof tokens) {
            memcpy(&tokens, value, sizeof tokens);
            job->model->cache_hits++;
            if (!put_row(job, row, value + sizeof tokens, size / sizeof(float) - 1, tokens, error))
                return false;
        } else if (g_hash_table_lookup_extended(positions, texts[row], NULL, &position)) {
            g_array_append_vals(repeats, &(struct repeat){row, GPOINTER_TO_SIZE(position)}, 1);
        } else {
            g_hash_table_insert(positions, (char *)texts[row], GSIZE_TO_POINTER(missing->len));
            g_array_append_vals(missing, &(struct missing){texts[row], row, 0}, 1);
        }
    }
    bool ok = fetch_missing(job, progress, error);
    for (unsigned i = 0; ok && job->vectors->data && i < repeats->len; i++) {
        const struct repeat *repeat = &g_array_index(repeats, struct repeat, i);
        const struct missing *first = &g_array_index(missing, struct missing, repeat->of_missing);
        ok = put_row(job, repeat->row, vb_matrix_row(job->vectors, first->row), job->model->dim,
                     first->tokens, error);
    }
    return ok;
}

bool vb_model_embed(struct vb_model *model, const char *const *texts, size_t count,
                    struct vb_matrix *vectors, const struct vb_progress *progress,
                    struct vb_error *error)
{
    *vectors = (struct vb_matrix){0};
    if (!model->choice->name) {
        if (!vb_matrix_alloc(vectors, count, model->dim, VB_FLOAT32, error))
            return false;
        vb_lexical_embed(texts, vectors);
        return true;
    }
    struct job job = {.model = model, .count = count, .vectors = vectors};
    if (embed_remotely(&job, texts, progress, error))
        return true;
    vb_matrix_free(vectors);
    vb_error_prefix(error, "%s", model->choice->name);
    return false;
}
