/* The bodies of OpenAI's embeddings and chat completions API. A reply that does not fit is
 * VB_ERROR_REJECTED. */
#ifndef VB_SERVICE_OPENAI_H
#define VB_SERVICE_OPENAI_H

#include "service/model.h"

#define VB_EMBEDDINGS_PATH "/embeddings"
#define VB_CHAT_PATH "/chat/completions"

struct vb_embeddings {
    size_t dim;         /* what to insist on, or 0 to take the reply's */
    const float **rows; /* in the order of the request */
    GArray *floats;     /* which hold them */
    int64_t tokens;     /* -1 if the endpoint did not say */
};

GString *vb_embeddings_request(const char *model, const char *const *texts, size_t count);
bool vb_embeddings_read(const GString *reply, size_t count, struct vb_embeddings *embeddings,
                        struct vb_error *error);
void vb_embeddings_free(struct vb_embeddings *embeddings);

#define VB_AUTO_EMBEDDINGS __attribute__((cleanup(vb_embeddings_free))) struct vb_embeddings

GString *vb_chat_request(const struct vb_model_choice *model, const struct vb_chat *chat);

/* Whether an endpoint's refusal says that the model takes no `temperature` or `max_tokens`. */
bool vb_chat_refuses_settings(const char *message);

/* Sets the outcome, the reply and the tokens. The tokens are set even if it then fails. */
bool vb_chat_read(const GString *reply, struct vb_chat *chat, struct vb_error *error);

#endif
