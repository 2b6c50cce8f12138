/* A chat is cached under its request's body: the seconds that it took, as a double, and then the
 * endpoint's reply as it came, but for any key. */
#include <string.h>

#include "base/error.h"
#include "service/model_state.h"
#include "service/openai.h"

struct job {
    struct vb_model *model;
    GPtrArray *missing; /* each chat once */
};

static GString *request(void *context, size_t number)
{
    const struct job *job = context;
    return vb_chat_request(job->model->choice, job->missing->pdata[number]);
}

static bool take(void *context, size_t number, const GString *reply, double seconds,
                 struct vb_error *error)
{
    const struct job *job = context;
    struct vb_chat *chat = job->missing->pdata[number];
    if (!reply && !job->model->choice->reasoning_tokens &&
        vb_chat_refuses_settings(error->message)) {
        vb_error_prefix(error, "a reasoning model needs --%s-reasoning TOKENS, such as 4000",
                        job->model->flag);
        return false;
    }
    g_autofree char *masked = reply ? vb_http_mask_keys(reply->str) : NULL;
    reply = masked ? &(GString){.str = masked, .len = strlen(masked)} : NULL;
    chat->seconds = seconds;
    chat->input_tokens = chat->output_tokens = 0; /* a refusal is not billed */
    if (!reply || !vb_chat_read(reply, chat, error)) {
        chat->input_tokens = MAX(chat->input_tokens, 0);
        chat->output_tokens = MAX(chat->output_tokens, 0);
        chat->outcome = VB_CHAT_FAILED;
        chat->reply = g_utf8_make_valid(error->message, -1);
        return true;
    }
    g_autoptr(GString) body = request(context, number);
    g_autoptr(GString) value = g_string_new_len((const char *)&seconds, sizeof seconds);
    g_string_append_len(value, reply->str, (gssize)reply->len);
    return vb_model_cache_store(job->model->cache, (const char *[]){body->str}, 1, value->str,
                                value->len, error);
}

static bool recall(struct vb_model *model, const GString *body, struct vb_chat *chat)
{
    size_t size = 0;
    const char *value = vb_model_cache_find(model->cache, body->str, &size);
    if (!value || size <= sizeof chat->seconds)
        return false;
    memcpy(&chat->seconds, value, sizeof chat->seconds);
    g_autoptr(GString) reply =
        g_string_new_len(value + sizeof chat->seconds, (gssize)(size - sizeof chat->seconds));
    struct vb_error unused;
    return vb_chat_read(reply, chat, &unused);
}

static guint hash_chat(const void *chat)
{
    return g_str_hash(((const struct vb_chat *)chat)->user);
}

static gboolean same_question(const void *first, const void *second)
{
    const struct vb_chat *a = first, *b = second;
    return a->max_tokens == b->max_tokens && g_strcmp0(a->system, b->system) == 0 &&
           g_str_equal(a->user, b->user);
}

bool vb_model_chat(struct vb_model *model, struct vb_chat *chats, size_t count,
                   const struct vb_progress *progress, struct vb_error *error)
{
    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    g_autoptr(GHashTable) asked = g_hash_table_new(hash_chat, same_question);
    for (struct vb_chat *chat = chats; chat < chats + count; chat++) {
        g_autoptr(GString) body = vb_chat_request(model->choice, chat);
        chat->reply = NULL;
        chat->cached = recall(model, body, chat);
        if (!chat->cached && !g_hash_table_contains(asked, chat)) {
            g_hash_table_add(asked, chat);
            g_ptr_array_add(missing, chat);
        }
    }
    struct job job = {model, missing};
    struct vb_pool_work work = {VB_CHAT_PATH, "asking", missing->len, &job,
                                progress,     request,  take};
    if (!vb_pool_run(&model->pool, &work, error)) {
        for (size_t i = 0; i < count; i++)
            g_clear_pointer(&chats[i].reply, g_free);
        vb_error_prefix(error, "%s", model->choice->name);
        return false;
    }
    for (struct vb_chat *chat = chats; chat < chats + count; chat++) {
        if (!chat->reply) {
            struct vb_chat own = *chat;
            *chat = *(const struct vb_chat *)g_hash_table_lookup(asked, &own);
            chat->system = own.system;
            chat->user = own.user;
            chat->reply = g_strdup(chat->reply);
        }
        model->cache_hits += chat->cached;
        model->input_tokens = vb_add_tokens(model->input_tokens, chat->input_tokens);
        model->output_tokens = vb_add_tokens(model->output_tokens, chat->output_tokens);
    }
    return true;
}
