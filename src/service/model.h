/* A model behind an OpenAI-compatible endpoint: many inputs at a time, over a bounded number of
 * connections, with retries and a cache on disk. One thread at a time uses a model. */
#ifndef VB_SERVICE_MODEL_H
#define VB_SERVICE_MODEL_H

#include <glib.h>
#include <jansson.h>

#include "base/progress.h"
#include "vecbench/matrix.h"
#include "vecbench/option.h"

enum vb_model_role {
    VB_EMBEDDER,
    VB_READER,
    VB_JUDGE,
    VB_MODEL_ROLES
};

struct vb_model_params {
    const char *endpoint;
    struct vb_model_choice {
        const char *name;                 /* NULL: the lexical embedder, or no reader or judge */
        const char *endpoint;             /* NULL: the common one */
        double input_price, output_price; /* for a million tokens */
        uint64_t reasoning_tokens;        /* 0 unless it is a reasoning model */
    } roles[VB_MODEL_ROLES];
    uint64_t lexical_dim, batch, connections, retries;
    double timeout;
};

/* Each fills a vb_model_params, as one option group of a command. */
extern const struct vb_option vb_model_options[], vb_embedder_options[];

/* Also those that no model uses, as the command is recorded. vb_model_open does this too. */
bool vb_models_check_endpoints(const struct vb_model_params *params, struct vb_error *error);

typedef struct vb_model vb_model;

/* A reader or judge must have a name. `cache` is the cache's root folder (vb_cache_folder), or NULL
 * for none. Connects only when the cache lacks something. `params` must outlive the model. */
struct vb_model *vb_model_open(const struct vb_model_params *params, enum vb_model_role role,
                               const char *cache, struct vb_error *error);
void vb_model_close(struct vb_model *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(vb_model, vb_model_close)

/* Allocates `vectors`: a float32 row for each of `count` > 0 UTF-8 texts, as the model gave it, so
 * search by cosine. Any failure ends the call, as does a dimension other than the model's first;
 * what had arrived by then stays in the cache. */
bool vb_model_embed(struct vb_model *model, const char *const *texts, size_t count,
                    struct vb_matrix *vectors, const struct vb_progress *progress,
                    struct vb_error *error);

enum vb_chat_outcome {
    VB_CHAT_ANSWERED,
    VB_CHAT_CUT_OFF, /* by the token limit or a filter: `reply` is as far as it got */
    VB_CHAT_FAILED,  /* `reply` is the cause */
};

struct vb_chat {
    const char *system; /* may be NULL */
    const char *user;
    uint64_t max_tokens;

    /* The result. A cached one has the tokens and the time that it took when it was fresh. */
    enum vb_chat_outcome outcome;
    char *reply;                         /* release with g_free */
    int64_t input_tokens, output_tokens; /* -1 if the endpoint did not say */
    double seconds;
    bool cached;
};

/* Asks at temperature 0, or a reasoning model at its own; equal questions are sent once. One that
 * fails is that chat's outcome. False, with no reply left to release, only if going on is
 * pointless: the endpoint cannot be reached, refuses the key or the settings, or lacks the model.
 */
bool vb_model_chat(struct vb_model *model, struct vb_chat *chats, size_t count,
                   const struct vb_progress *progress, struct vb_error *error);

/* A sum with an unknown part, -1, is unknown. */
static inline int64_t vb_add_tokens(int64_t sum, int64_t tokens)
{
    return sum < 0 || tokens < 0 ? -1 : sum + tokens;
}

static inline json_t *vb_json_tokens(int64_t tokens)
{
    return tokens < 0 ? json_null() : json_integer(tokens);
}

/* NAN if a price or a count is unknown. The lexical embedder costs 0. */
double vb_model_cost(const struct vb_model *model, int64_t input_tokens, int64_t output_tokens);

/* Adds to a record's setup what, besides its name, shapes a reader's or a judge's replies. */
void vb_models_describe_reasoning(const struct vb_model_params *params, json_t *setup);

/* For a record: {model, endpoint, lexical, dim, requests, retries, cache_hits, input_tokens,
 * output_tokens, cost}. Tokens and cost count every input so far, cached or not; null if unknown.
 */
json_t *vb_model_describe(const struct vb_model *model);

#endif
