#include "service/openai.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "formats/json_put.h"
#include "service/http.h"
#include "service/wire.h"

#define BLANKS " \t\r\n"

enum {
    EMBEDDING_DEPTH = 4 /* {"data": [{"embedding": [ */
};

static int64_t tokens_of(const json_t *reply, const char *kind)
{
    const json_t *count = json_object_get(json_object_get(reply, "usage"), kind);
    json_int_t value = json_is_integer(count) ? json_integer_value(count) : -1;
    return value >= 0 && value <= INT32_MAX ? value : -1;
}

GString *vb_embeddings_request(const char *model, const char *const *texts, size_t count)
{
    GString *body = g_string_new("{\"encoding_format\":\"float\",\"model\":");
    vb_json_put_text(body, model);
    g_string_append(body, ",\"input\":[");
    for (size_t i = 0; i < count; i++) /* OpenAI refuses an empty text */
        vb_json_put_text(g_string_append(body, i ? "," : ""), *texts[i] ? texts[i] : " ");
    return g_string_append(body, "]}");
}

static bool place_row(const json_t *item, size_t position, size_t count,
                      struct vb_embeddings *embeddings, struct vb_error *error)
{
    const json_t *index = json_object_get(item, "index");
    const json_t *vector = json_object_get(item, "embedding");
    size_t row = json_is_integer(index) ? (size_t)json_integer_value(index) : position;
    if (row >= count || embeddings->rows[row])
        return VB_FAIL(error, "index %zd is repeated or out of range", (ssize_t)row);
    if (!embeddings->dim && !(embeddings->dim = vb_wire_vector_dim(vector)))
        return VB_FAIL(error, "the embedding is missing, or is not a list of numbers");
    const float *values = vb_wire_vector(vector, embeddings->floats, embeddings->dim, error);
    for (size_t i = 0; values && i < embeddings->dim; i++)
        if (!isfinite(values[i]))
            return VB_FAIL(error, "an embedding holds a number beyond float32");
    embeddings->rows[row] = values;
    return values != NULL;
}

bool vb_embeddings_read(const GString *reply, size_t count, struct vb_embeddings *embeddings,
                        struct vb_error *error)
{
    embeddings->floats = g_array_new(FALSE, FALSE, sizeof(float));
    embeddings->rows = g_new0(const float *, count);
    json_auto_t *parsed =
        vb_wire_parse(reply->str, reply->len, EMBEDDING_DEPTH, embeddings->floats, error);
    const json_t *data = json_object_get(parsed, "data");
    bool ok = parsed && (json_array_size(data) == count ||
                         VB_FAIL(error, "the reply has %zu embeddings for %zu texts",
                                 json_array_size(data), count));
    for (size_t i = 0; ok && i < count; i++)
        ok = place_row(json_array_get(data, i), i, count, embeddings, error);
    embeddings->tokens = tokens_of(parsed, "prompt_tokens");
    if (!ok) {
        error->kind = VB_ERROR_REJECTED;
        vb_error_prefix(error, VB_EMBEDDINGS_PATH);
    }
    return ok;
}

void vb_embeddings_free(struct vb_embeddings *embeddings)
{
    g_clear_pointer(&embeddings->floats, g_array_unref);
    g_clear_pointer(&embeddings->rows, g_free);
}

/* A reasoning model takes no temperature, and its thinking counts towards the limit. Other servers
 * may not know max_completion_tokens. */
GString *vb_chat_request(const struct vb_model_choice *model, const struct vb_chat *chat)
{
    GString *body = g_string_new("{\"model\":");
    vb_json_put_coded_text(body, model->name);
    g_string_append_printf(body, ",%s:%" PRIu64 ",\"messages\":[",
                           model->reasoning_tokens ? "\"max_completion_tokens\""
                                                   : "\"temperature\":0,\"max_tokens\"",
                           chat->max_tokens + model->reasoning_tokens);
    if (chat->system) {
        vb_json_put_coded_text(g_string_append(body, "{\"role\":\"system\",\"content\":"),
                               chat->system);
        g_string_append(body, "},");
    }
    vb_json_put_coded_text(g_string_append(body, "{\"role\":\"user\",\"content\":"), chat->user);
    return g_string_append(body, "}]}");
}

bool vb_chat_refuses_settings(const char *message)
{
    return (strstr(message, "max_tokens") || strstr(message, "temperature")) &&
           (strcasestr(message, "unsupported") || strcasestr(message, "not support") ||
            strcasestr(message, "deprecated"));
}

/* Some servers leave a model's thinking in front of its answer, where a score would read it. */
static const char *answer_in(const json_t *content)
{
    const char *text = json_is_string(content) ? json_string_value(content) : "";
    const char *end = strstr(text, "</think>");
    if (!end)
        return g_str_has_prefix(text + strspn(text, BLANKS), "<think>") ? "" : text;
    end += strlen("</think>");
    return end + strspn(end, BLANKS);
}

bool vb_chat_read(const GString *reply, struct vb_chat *chat, struct vb_error *error)
{
    json_auto_t *parsed = vb_http_parse(VB_CHAT_PATH, reply, error);
    chat->input_tokens = tokens_of(parsed, "prompt_tokens");
    chat->output_tokens = tokens_of(parsed, "completion_tokens");
    if (!parsed)
        return false;
    const json_t *choice = json_array_get(json_object_get(parsed, "choices"), 0);
    const char *answer = answer_in(json_object_get(json_object_get(choice, "message"), "content"));
    const char *ending = json_string_value(json_object_get(choice, "finish_reason"));
    bool cut_off = g_strcmp0(ending, "length") == 0 || g_strcmp0(ending, "content_filter") == 0;
    if (!cut_off && (!answer[strspn(answer, BLANKS)] || g_strcmp0(ending, "error") == 0)) {
        g_autofree char *words = vb_http_quote(reply->str);
        vb_error_set(error, VB_ERROR_REJECTED, VB_CHAT_PATH ": the reply holds no answer: %.300s",
                     words);
        return false;
    }
    chat->outcome = cut_off ? VB_CHAT_CUT_OFF : VB_CHAT_ANSWERED;
    chat->reply = g_strdup(answer);
    return true;
}
