#include "service/embedder.h"

#include <inttypes.h>
#include <string.h>

#include "formats/text_lines.h"
#include "service/openai.h"

struct vb_query_texts {
    GPtrArray *lines;
    GHashTable *by_row; /* from a row's bytes to its line */
    size_t row_bytes;
};

struct vb_query_texts *vb_query_texts_load(const char *path, const struct vb_matrix *queries,
                                           struct vb_error *error)
{
    g_autoptr(GPtrArray) lines = vb_text_lines(path, error);
    if (!lines)
        return NULL;
    if (lines->len != queries->rows) {
        (void)VB_BAD_USAGE(error, "%s: has %u lines, but there are %" PRIu64 " queries", path,
                           lines->len, queries->rows);
        return NULL;
    }
    struct vb_query_texts *texts = g_new(struct vb_query_texts, 1);
    *texts = (struct vb_query_texts){
        g_ptr_array_ref(lines),
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
        queries->dim * vb_dtype_size(queries->dtype)};
    for (uint64_t row = 0; row < queries->rows; row++)
        g_hash_table_insert(texts->by_row,
                            g_bytes_new_static(vb_matrix_row(queries, row), texts->row_bytes),
                            lines->pdata[row]);
    return texts;
}

void vb_query_texts_free(struct vb_query_texts *texts)
{
    if (!texts)
        return;
    g_ptr_array_unref(texts->lines);
    g_hash_table_unref(texts->by_row);
    g_free(texts);
}

const char *vb_query_text(const struct vb_query_texts *texts, const void *query)
{
    g_autoptr(GBytes) key = g_bytes_new_static(query, texts->row_bytes);
    return g_hash_table_lookup(texts->by_row, key);
}

bool vb_embed(struct vb_http *http, const char *model, const char *text, double timeout,
              float *vector, size_t dim, struct vb_error *error)
{
    g_autoptr(GString) body = vb_embeddings_request(model, &text, 1);
    const GString *reply = vb_http_send(http, VB_EMBEDDINGS_PATH, body, timeout, error);
    VB_AUTO_EMBEDDINGS embeddings = {.dim = dim};
    if (!reply || !vb_embeddings_read(reply, 1, &embeddings, error))
        return false;
    memcpy(vector, embeddings.rows[0], dim * sizeof *vector);
    return true;
}
