#include "engines/index.h"

#include "base/error.h"
#include "kernels/kernels.h"

bool vb_engine_failed(const struct vb_engine *engine, const char *callback, struct vb_error *error)
{
    if (error->kind == VB_ERROR_NONE)
        (void)VB_FAIL(error, "%s failed and gave no reason", callback);
    if (!g_str_has_prefix(error->message, engine->name))
        vb_error_prefix(error, "%s", engine->name);
    return false;
}

bool vb_engine_check_metric(const struct vb_engine *engine, enum vb_metric metric,
                            struct vb_error *error)
{
    return (engine->metrics & (1U << metric)) ||
           VB_UNSUPPORTED(error, "%s does not serve the metric %s", engine->name,
                          vb_metric_name(metric));
}

enum vb_dtype vb_engine_dtype(const struct vb_engine *engine, enum vb_dtype stored)
{
    return engine->dtypes & (1U << stored) ? stored : VB_FLOAT32;
}

bool vb_index_create(struct vb_index *index, const struct vb_settings *settings,
                     const struct vb_engine_setup *setup, struct vb_error *error)
{
    const struct vb_engine *engine = settings->engine;
    if (!vb_engine_check_metric(engine, setup->metric, error) ||
        !vb_settings_check(settings, error))
        return false;
    if (!engine->create)
        return VB_UNSUPPORTED(error, "%s runs only in a process of its own", engine->name);

    struct vb_engine_params params = vb_settings_params(settings);
    g_autofree struct vb_setting *shaping = g_new(struct vb_setting, params.extra_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < params.extra_count; i++)
        if (!params.extra[i].search_time)
            shaping[count++] = params.extra[i];
    params.extra = shaping;
    params.extra_count = count;

    struct vb_engine_setup complete = *setup;
    complete.isa = vb_isa_name(vb_isa());
    error->kind = VB_ERROR_NONE;
    *index = (struct vb_index){engine, engine->create(&complete, &params, error)};
    return index->state || vb_engine_failed(engine, "create", error);
}

bool vb_index_build(const struct vb_index *index, const struct vb_matrix *base,
                    struct vb_error *error)
{
    return index->engine->build(index->state, base, error) ||
           vb_engine_failed(index->engine, "build", error);
}

bool vb_index_tune(const struct vb_index *index, const struct vb_settings *settings,
                   struct vb_error *error)
{
    const struct vb_engine *engine = index->engine;
    struct vb_engine_params params = vb_settings_params(settings);
    error->kind = VB_ERROR_NONE;
    if (engine->tune)
        return engine->tune(index->state, &params, error) ||
               vb_engine_failed(engine, "tune", error);
    return !json_object_size(settings->search) ||
           VB_FAIL(error, "%s has search parameters but no 'tune' callback to apply them",
                   engine->name);
}

struct vb_index_facts vb_index_describe(const struct vb_index *index)
{
    struct vb_index_facts facts = {0};
    if (index->engine->describe)
        index->engine->describe(index->state, &facts);
    return facts;
}

void vb_index_destroy(struct vb_index *index)
{
    if (index->state)
        index->engine->destroy(index->state);
    *index = (struct vb_index){0};
}

void *vb_index_open_client(const struct vb_index *index, struct vb_error *error)
{
    const struct vb_engine *engine = index->engine;
    void *client = engine->open_client ? engine->open_client(index->state, error) : index->state;
    if (!client)
        vb_engine_failed(engine, "open_client", error);
    return client;
}

void vb_index_close_client(const struct vb_index *index, void *client)
{
    if (client && index->engine->open_client)
        index->engine->close_client(client);
}
