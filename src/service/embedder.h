/* Full retrieval: each query is first made from its text by an OpenAI-compatible endpoint. */
#ifndef VB_SERVICE_EMBEDDER_H
#define VB_SERVICE_EMBEDDER_H

#include "service/http.h"
#include "vecbench/matrix.h"

struct vb_embedding_params {
    const char *url, *model, *texts;
};

/* The rows of an option table for the vb_embedding_params at offset `at`. */
/* clang-format off */
#define VB_EMBEDDING_OPTIONS(at) \
    {.name = "embedding_url", .type = VB_OPTION_TEXT, .placeholder = "URL", \
     .offset = (at) + offsetof(struct vb_embedding_params, url), \
     .help = "an OpenAI-compatible base that embeds each query; it gets $" VB_EMBEDDING_KEY}, \
    {.name = "embedding_model", .type = VB_OPTION_TEXT, \
     .offset = (at) + offsetof(struct vb_embedding_params, model), \
     .help = "the model to ask it for"}, \
    {.name = "texts", .type = VB_OPTION_TEXT, .placeholder = "FILE", \
     .offset = (at) + offsetof(struct vb_embedding_params, texts), \
     .help = "each query's text, one a line"}
/* clang-format on */

/* Line i of the file is the text of row i of `queries`, which must outlive the result. */
struct vb_query_texts *vb_query_texts_load(const char *path, const struct vb_matrix *queries,
                                           struct vb_error *error);
void vb_query_texts_free(struct vb_query_texts *texts);

/* `query` is a copy of one of the rows; any other vector gives NULL. */
const char *vb_query_text(const struct vb_query_texts *texts, const void *query);

/* `http` was opened on the endpoint's base, such as http://127.0.0.1:8080/v1. */
bool vb_embed(struct vb_http *http, const char *model, const char *text, double timeout,
              float *vector, size_t dim, struct vb_error *error);

#endif
