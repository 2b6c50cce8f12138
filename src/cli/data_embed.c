#include "base/matrix.h"
#include "base/output.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "formats/rows.h"
#include "formats/text_lines.h"
#include "measure/cache.h"
#include "quality/corpus_text.h"
#include "service/model.h"

enum {
    BLOCK_TEXTS = 16384
};

struct values {
    struct vb_model_params model;
    const char *cache;
    bool json;
};

static const struct vb_option options[] = {
    {VB_FLAG("cache", TEXT, cache), .placeholder = "DIR",
     .help = "for the model's replies (default: $VECBENCH_CACHE, or ~/.cache/vecbench)"},
    {VB_FLAG("json", SWITCH, json), .help = "print the requests, tokens and cost"},
    {0},
};

struct block_progress {
    size_t first, count, total;
};

static void update(void *context, const char *label, double done)
{
    const struct block_progress *block = context;
    vb_progress_update(vb_terminal_progress(), label,
                       (block->first + done * block->count) / block->total);
}

static bool embed_all(struct vb_model *model, const GPtrArray *texts, const char *output,
                      struct vb_error *error)
{
    VB_AUTO_WRITER writer = {0};
    for (size_t first = 0; first < texts->len; first += BLOCK_TEXTS) {
        struct block_progress block = {first, MIN(BLOCK_TEXTS, texts->len - first), texts->len};
        VB_AUTO_MATRIX vectors = {0};
        if (!vb_model_embed(model, (const char *const *)texts->pdata + first, block.count, &vectors,
                            &(struct vb_progress){update, &block}, error))
            return false;
        struct vb_matrix shape = {.rows = texts->len, .dim = vectors.dim, .dtype = vectors.dtype};
        if ((!first && !vb_writer_open(&writer, output, VB_CONTENT_BASE, &shape, error)) ||
            !vb_writer_put(&writer, &vectors, first, error))
            return false;
    }
    return vb_writer_commit(&writer, error);
}

static enum vb_visit keep_text(void *texts, const char *text)
{
    g_ptr_array_add(texts, g_strdup(text));
    return VB_VISIT_ON;
}

/* JSON is read as `memory` reads its filler, so that the rows and the passages pair up. */
static GPtrArray *read_texts(const char *path, struct vb_error *error)
{
    if (!vb_is_json_name(path))
        return vb_text_lines(path, error);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    bool ok = vb_visit_passages(&(struct vb_text_list){1, {path}}, keep_text, texts, error) ==
              VB_VISIT_ON;
    return ok ? g_steal_pointer(&texts) : NULL;
}

static bool run(char **arguments, void *parsed, struct vb_error *error)
{
    const struct values *values = parsed;
    g_autofree char *cache = vb_cache_folder(values->cache);
    g_autoptr(vb_model) model = vb_model_open(&values->model, VB_EMBEDDER, cache, error);
    g_autoptr(GPtrArray) texts = model ? read_texts(arguments[0], error) : NULL;
    if (!texts || !vb_output_check_distinct(arguments[1], arguments[0], error))
        return false;
    if (!texts->len)
        return VB_BAD_USAGE(error, "%s: has no text", arguments[0]);
    bool ok = embed_all(model, texts, arguments[1], error);
    vb_progress_clear();
    if (ok && values->json)
        vb_print_json(vb_model_describe(model));
    return ok;
}

const struct vb_command vb_command_data_embed = {
    .name = "data embed",
    .arguments = "TEXTS DST",
    .summary = "Write a vector for each line, or each passage in JSON, by a model or by its words.",
    .min_arguments = 2,
    .max_arguments = 2,
    .groups = {{vb_embedder_options, offsetof(struct values, model)}, {options, 0}},
    .values_size = sizeof(struct values),
    .run = run,
};
