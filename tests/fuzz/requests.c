/* Lines of "PATH BODY", handed to the server's routes with no socket. Each body is also read as a
 * client reads a reply. */
#include <math.h>

#include "engines/registry.h"
#include "fuzz.h"
#include "service/hits.h"
#include "service/openai.h"
#include "service/routes.h"
#include "service/stack.h"
#include "service/wire.h"

static void check_parser_against_jansson(const GString *body)
{
    struct vb_error error;
    g_autoptr(GArray) floats = g_array_new(FALSE, FALSE, sizeof(float));
    json_auto_t *theirs = json_loadb(body->str, body->len, JSON_REJECT_DUPLICATES, NULL);
    json_auto_t *ours = vb_wire_parse(body->str, body->len, 2, floats, &error);
    REQUIRE(ours || !theirs || strstr(error.message, "limit"));
}

static void read_as_reply(const GString *body)
{
    struct vb_error error;
    int64_t ids[3];
    vb_hits_read(body, G_N_ELEMENTS(ids), ids, &(struct vb_time_parts){0});
    VB_AUTO_EMBEDDINGS embeddings = {0};
    if (vb_embeddings_read(body, 2, &embeddings, &error))
        for (size_t i = 0; i < 2 * embeddings.dim; i++)
            REQUIRE(isfinite(embeddings.rows[i % 2][i / 2]));
    struct vb_chat chat = {0};
    vb_chat_read(body, &chat, &error);
    g_free(chat.reply);
}

static void answer(struct vb_catalog *catalog, struct vb_seats *seats, const char *line)
{
    const char *space = strchr(line, ' ');
    g_autofree char *path = g_strndup(line, strcspn(line, " "));
    g_autoptr(GString) body = g_string_new(space ? space + 1 : ""), reply = g_string_new(NULL);
    atomic_size_t total = 0;
    struct vb_allowance allowance = {.total = &total};
    vb_route(catalog,
             &(struct vb_request){space ? "POST" : "GET", path, "c", body, &allowance, seats, 0},
             reply);
    json_auto_t *parsed = json_loadb(reply->str, reply->len, 0, NULL);
    REQUIRE(json_is_integer(json_object_get(parsed, "code")));
    check_parser_against_jansson(body);
    read_as_reply(body);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct vb_error error;
    const struct vb_engine *index = size % 2 ? &vb_engine_graph : &vb_engine_flat;
    VB_AUTO_SETTINGS settings = {0};
    REQUIRE(vb_settings_init(&settings, vb_engine_at_layer(index, VB_LAYER_COLLECTION, &error),
                             &error));
    g_autofree char *folder = scratch_path("served");
    struct vb_catalog catalog = {.folder = folder,
                                 .settings = &settings,
                                 .setup = {.build_threads = 1, .engine_threads = 1}};
    REQUIRE(vb_catalog_open(&catalog, &error));
    struct vb_seats *seats = vb_seats_new();
    while (size) {
        g_autofree char *line = take_line(&bytes, &size);
        answer(&catalog, seats, line);
    }
    vb_seats_free(seats);
    vb_catalog_close(&catalog);
    /* Nothing that the server accepts may keep it from starting again. */
    REQUIRE(vb_catalog_open(&catalog, &error));
    vb_catalog_close(&catalog);
    remove_tree(folder);
    return 0;
}
