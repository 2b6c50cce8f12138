#include "service/embedder.h"

#include <inttypes.h>
#include <string.h>

#include "service/openai.h"

struct vb_query_texts {
    char **lines;
    GHashTable *by_row; /* from a row's bytes to its line */
    size_t row_bytes;
};

/* Without its byte order mark, and as UTF-8 if that mark says UTF-16. */
static char *read_text(const char *path, struct vb_error *error)
{
    g_autofree char *bytes = NULL;
    size_t size = 0;
    g_autoptr(GError) failure = NULL;
    if (!g_file_get_contents(path, &bytes, &size, &failure)) {
        (void)VB_BAD_USAGE(error, "%s", failure->message);
        return NULL;
    }
    char *text = NULL;
    if (g_str_has_prefix(bytes, "\xff\xfe") || g_str_has_prefix(bytes, "\xfe\xff"))
        text = g_convert(bytes, (gssize)size, "UTF-8", "UTF-16", NULL, NULL, NULL);
    else if (g_utf8_validate_len(bytes, size, NULL))
        text = g_strdup(bytes + (g_str_has_prefix(bytes, "\xef\xbb\xbf") ? 3 : 0));
    if (!text)
        (void)VB_BAD_USAGE(error, "%s: is not text in UTF-8 or UTF-16; save it as UTF-8", path);
    return text;
}

static bool pair_up(struct vb_query_texts *texts, const char *path, const struct vb_matrix *queries,
                    struct vb_error *error)
{
    if (g_strv_length(texts->lines) != queries->rows)
        return VB_BAD_USAGE(error, "%s: has %u lines, but there are %" PRIu64 " queries", path,
                            g_strv_length(texts->lines), queries->rows);
    for (uint64_t row = 0; row < queries->rows; row++) {
        if (!*g_strstrip(texts->lines[row]))
            return VB_BAD_USAGE(error, "%s: line %" PRIu64 " is empty", path, row + 1);
        g_hash_table_insert(texts->by_row,
                            g_bytes_new_static(vb_matrix_row(queries, row), texts->row_bytes),
                            texts->lines[row]);
    }
    return true;
}

struct vb_query_texts *vb_query_texts_load(const char *path, const struct vb_matrix *queries,
                                           struct vb_error *error)
{
    g_autofree char *text = read_text(path, error);
    if (!text)
        return NULL;
    struct vb_query_texts *texts = g_new(struct vb_query_texts, 1);
    *texts = (struct vb_query_texts){
        g_strsplit(g_strchomp(text), strchr(text, '\n') ? "\n" : "\r", -1),
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
        queries->dim * vb_dtype_size(queries->dtype)};
    if (pair_up(texts, path, queries, error))
        return texts;
    vb_query_texts_free(texts);
    return NULL;
}

void vb_query_texts_free(struct vb_query_texts *texts)
{
    if (!texts)
        return;
    g_strfreev(texts->lines);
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
