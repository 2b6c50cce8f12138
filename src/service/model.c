#include "service/model.h"

#include <math.h>

#include "base/error.h"
#include "service/model_state.h"

#define ROW(flag, kind, field) \
    .name = (flag), .type = VB_OPTION_##kind, .offset = offsetof(struct vb_model_params, field)
#define PRICE(flag, field, tokens)                                                            \
    {                                                                                         \
        ROW(flag, REAL, field), .placeholder = "PRICE", .help = "of a million tokens " tokens \
    }
#define REASONING(flag, role)                                                       \
    {                                                                               \
        ROW(flag, COUNT, roles[role].reasoning_tokens),                             \
            .min = 1, .max = 1e6, .placeholder = "TOKENS",                          \
            .help = "it is a reasoning model, with so many more tokens to think in" \
    }

/* clang-format off */
#define EMBEDDER_ROWS \
    {ROW("endpoint", TEXT, endpoint), .placeholder = "URL", \
     .help = "an OpenAI-compatible base, ending in /v1; it gets $" VB_EMBEDDING_KEY}, \
    {ROW("embedder", TEXT, roles[VB_EMBEDDER].name), .placeholder = "MODEL", \
     .help = "embeds the texts (default: the built-in lexical embedder)"}, \
    PRICE("embedder-price", roles[VB_EMBEDDER].input_price, "embedded"), \
    {ROW("embedder-batch", COUNT, batch), .fallback = "64", .min = 1, .max = 2048, \
     .help = "texts in one request"}, \
    {ROW("lexical-dim", COUNT, lexical_dim), .fallback = "1024", .min = 8, .max = 65536, \
     .help = "dimensions of the lexical embedder"}, \
    {ROW("connections", COUNT, connections), .fallback = "4", .min = 1, .max = 256, \
     .help = "requests to a model under way at once"}, \
    {ROW("retries", COUNT, retries), .fallback = "5", .max = 100, \
     .help = "further tries of a request that may yet pass"}, \
    {ROW("model-timeout", SECONDS, timeout), .fallback = "5m", .max = 86400, \
     .help = "for one try; 0 sets no limit"}

const struct vb_option vb_embedder_options[] = {EMBEDDER_ROWS, {0}};

const struct vb_option vb_model_options[] = {
    EMBEDDER_ROWS,
    {ROW("embedder-endpoint", TEXT, roles[VB_EMBEDDER].endpoint), .placeholder = "URL",
     .help = "another base for the embedder; it gets $" VB_OWN_EMBEDDER_KEY},
    {ROW("reader", TEXT, roles[VB_READER].name), .placeholder = "MODEL",
     .help = "answers the questions"},
    REASONING("reader-reasoning", VB_READER),
    PRICE("reader-price", roles[VB_READER].input_price, "sent to the reader"),
    PRICE("reader-output-price", roles[VB_READER].output_price, "that it writes"),
    {ROW("judge", TEXT, roles[VB_JUDGE].name), .placeholder = "MODEL",
     .help = "compares answers with the references"},
    {ROW("judge-endpoint", TEXT, roles[VB_JUDGE].endpoint), .placeholder = "URL",
     .help = "another base for the judge; it gets $" VB_OWN_JUDGE_KEY},
    REASONING("judge-reasoning", VB_JUDGE),
    PRICE("judge-price", roles[VB_JUDGE].input_price, "sent to the judge"),
    PRICE("judge-output-price", roles[VB_JUDGE].output_price, "that it writes"),
    {0},
};
/* clang-format on */

static const struct {
    const char *flag, *own_key;
} roles[] = {
    [VB_EMBEDDER] = {"embedder", VB_OWN_EMBEDDER_KEY},
    [VB_READER] = {"reader", NULL},
    [VB_JUDGE] = {"judge", VB_OWN_JUDGE_KEY},
};

/* An endpoint that no model uses would leave the lexical embedder to serve unasked. */
static bool check_lexical(const struct vb_model_params *params, struct vb_error *error)
{
    bool is_used = params->roles[VB_READER].name || params->roles[VB_JUDGE].name;
    return !(params->roles[VB_EMBEDDER].endpoint || (params->endpoint && !is_used)) ||
           VB_BAD_USAGE(error, "an endpoint is given, but no model; add --embedder MODEL");
}

static bool check_choice(const struct vb_model_params *params, enum vb_model_role role,
                         const char *url, struct vb_error *error)
{
    const char *name = params->roles[role].name, *flag = roles[role].flag;
    if (!name)
        return role == VB_EMBEDDER ? check_lexical(params, error)
                                   : VB_BAD_USAGE(error, "--%s MODEL is needed", flag);
    if (!*name || !g_utf8_validate(name, -1, NULL))
        return VB_BAD_USAGE(error, "--%s: the name is empty, or is not UTF-8", flag);
    return url || VB_BAD_USAGE(error, "--%s needs --endpoint URL", flag);
}

bool vb_models_check_endpoints(const struct vb_model_params *params, struct vb_error *error)
{
    for (size_t role = 0; role < VB_MODEL_ROLES; role++) {
        const char *own = params->roles[role].endpoint, *url = own ? own : params->endpoint;
        if (url && !vb_http_check_url(url, error)) {
            vb_error_prefix(error, "the %s's endpoint", roles[role].flag);
            return false;
        }
    }
    return true;
}

struct vb_model *vb_model_open(const struct vb_model_params *params, enum vb_model_role role,
                               const char *cache, struct vb_error *error)
{
    const struct vb_model_choice *choice = &params->roles[role];
    const char *url = choice->endpoint ? choice->endpoint : params->endpoint;
    if (!check_choice(params, role, url, error) || !vb_models_check_endpoints(params, error))
        return NULL;
    struct vb_model *model = g_new(struct vb_model, 1);
    *model = (struct vb_model){.choice = choice, .flag = roles[role].flag, .pool.params = params};
    if (!choice->name) {
        model->dim = params->lexical_dim;
        return model;
    }
    model->pool.url = url;
    model->pool.key = g_getenv(choice->endpoint ? roles[role].own_key : VB_EMBEDDING_KEY);
    if (cache)
        model->cache =
            vb_model_cache_open(cache, role == VB_EMBEDDER ? "embeddings" : "chat", choice->name);
    return model;
}

void vb_model_close(struct vb_model *model)
{
    if (!model)
        return;
    vb_pool_close(&model->pool);
    vb_model_cache_close(model->cache);
    g_free(model);
}

double vb_model_cost(const struct vb_model *model, int64_t input_tokens, int64_t output_tokens)
{
    const struct vb_model_choice *choice = model->choice;
    if (!choice->name)
        return 0;
    if (input_tokens < 0 || output_tokens < 0 || !choice->input_price ||
        (output_tokens && !choice->output_price))
        return NAN;
    return (input_tokens * choice->input_price + output_tokens * choice->output_price) / 1e6;
}

void vb_models_describe_reasoning(const struct vb_model_params *params, json_t *setup)
{
    for (size_t role = VB_READER; role < VB_MODEL_ROLES; role++) {
        const struct vb_model_choice *choice = &params->roles[role];
        g_autofree char *key = g_strconcat(roles[role].flag, "_reasoning_tokens", NULL);
        if (choice->name && choice->reasoning_tokens)
            json_object_set_new(setup, key, json_integer((json_int_t)choice->reasoning_tokens));
    }
}

json_t *vb_model_describe(const struct vb_model *model)
{
    const char *name = model->choice->name;
    return json_pack("{ss ss? sb so? sI sI sI so? so? so?}", "model", name ? name : "lexical",
                     "endpoint", model->pool.url, "lexical", !name, "dim",
                     model->dim ? json_integer((json_int_t)model->dim) : NULL, "requests",
                     (json_int_t)model->pool.requests, "retries", (json_int_t)model->pool.retries,
                     "cache_hits", (json_int_t)model->cache_hits, "input_tokens",
                     vb_json_tokens(model->input_tokens), "output_tokens",
                     vb_json_tokens(model->output_tokens), "cost",
                     json_real(vb_model_cost(model, model->input_tokens, model->output_tokens)));
}
