/* The `openviking` engine, which is one engine for each layer. The index and the collection are
 * classes in python/vecbench/adapters/openviking.py; the service is the HTTP engine. */
#include "service/openviking.h"

#include <stdlib.h>
#include <string.h>

#include "engines/python.h"
#include "engines/registry.h"
#include "kernels/kernels.h"

enum {
    DIM_STEP = 4,
    MAX_DIM = 4096
};

static const char *const quants[] = {"float", "int8", NULL};
static const char *const backends[] = {"native", "cuvs", "auto", NULL};
static const char *const algorithms[] = {"brute_force", "cagra", NULL};
static const char *const gpu_dtypes[] = {"float32", "float16", NULL};

/* clang-format off */
#define ROW(field, kind) \
    .name = #field, .type = VB_OPTION_##kind, .offset = offsetof(struct vb_openviking_params, field)

#define OPTIONS(usual_quant) \
    {ROW(quant, CHOICE), .choices = quants, .fallback = (usual_quant), \
     .help = "what the native index stores"}, \
    {ROW(backend, CHOICE), .choices = backends, .fallback = "native", \
     .help = "what searches; with auto, OpenViking chooses"}, \
    {ROW(algorithm, CHOICE), .choices = algorithms, .help = "cuvs: the index"}, \
    {ROW(gpu_dtype, CHOICE), .choices = gpu_dtypes, .help = "cuvs: what the GPU stores"}, \
    {ROW(micro_batching, SWITCH), .help = "brute_force: search concurrent queries together"}, \
    {ROW(graph_degree, COUNT), .min = 1, .max = 1e6, .help = "cagra: links for each row"}, \
    {ROW(intermediate_graph_degree, COUNT), .min = 1, .max = 1e6, \
     .help = "cagra: links before pruning"}, \
    {ROW(itopk_size, COUNT), .min = 1, .max = 1e6, .help = "cagra: candidates kept in a search"}, \
    {ROW(interpreter, TEXT), .help = "the Python that has openviking"}

static const struct vb_option index_options[] = {OPTIONS("float"), {0}};
static const struct vb_option collection_options[] = {OPTIONS("int8"), {0}};
static const struct vb_option service_options[] = {
    OPTIONS("int8"),
    VB_REMOTE_OPTIONS(offsetof(struct vb_openviking_params, remote)),
    {0},
};
const struct vb_option vb_openviking_retrieval_options[] = {
    OPTIONS("int8"),
    VB_REMOTE_TIMEOUT_OPTION(offsetof(struct vb_openviking_params, remote)),
    VB_EMBEDDING_OPTIONS(offsetof(struct vb_openviking_params, embedding)),
    {0},
};
/* clang-format on */

static bool check(const struct vb_engine_setup *setup, const struct vb_openviking_params *params,
                  struct vb_error *error)
{
    bool shapes_graph =
        params->graph_degree || params->intermediate_graph_degree || params->itopk_size;
    if (shapes_graph && !params->algorithm)
        return VB_BAD_USAGE(error, "the graph's degrees and itopk_size need algorithm=cagra");
    if (params->micro_batching && params->algorithm)
        return VB_BAD_USAGE(error, "micro_batching needs algorithm=brute_force");
    if ((params->algorithm || params->gpu_dtype || params->micro_batching) &&
        params->backend == VB_OPENVIKING_NATIVE)
        return VB_BAD_USAGE(error, "algorithm, gpu_dtype and micro_batching need backend=cuvs");
    return (setup->dim % DIM_STEP == 0 && setup->dim <= MAX_DIM) ||
           VB_UNSUPPORTED(error, "the dimension must be a multiple of %d, up to %d, not %zu",
                          DIM_STEP, MAX_DIM, setup->dim);
}

static json_t *count_if_given(uint64_t count)
{
    return count ? json_integer((json_int_t)count) : NULL;
}

static json_t *cuvs_config(const struct vb_openviking_params *params)
{
    bool is_auto = params->backend == VB_OPENVIKING_AUTO;
    if (params->backend == VB_OPENVIKING_NATIVE)
        return json_null();
    return json_pack("{ss sb sb ss ss sb s{so* so*} s{so*}}", "backend",
                     is_auto ? "auto_cuvs" : "cuvs", "auto_enable", is_auto, "fallback_to_native",
                     is_auto, "algorithm", algorithms[params->algorithm], "dtype",
                     gpu_dtypes[params->gpu_dtype], "micro_batching_enabled",
                     params->micro_batching, "build_params", "graph_degree",
                     count_if_given(params->graph_degree), "intermediate_graph_degree",
                     count_if_given(params->intermediate_graph_degree), "search_params",
                     "itopk_size", count_if_given(params->itopk_size));
}

json_t *vb_openviking_spec(const struct vb_engine_setup *setup,
                           const struct vb_openviking_params *params, struct vb_error *error)
{
    if (!check(setup, params, error))
        return NULL;
    return json_pack("{sI sI ss ss ss? sI so}", "rows", (json_int_t)setup->rows, "dim",
                     (json_int_t)setup->dim, "metric", vb_metric_name(setup->metric), "quant",
                     quants[params->quant], "folder", setup->folder, "filter_address",
                     (json_int_t)setup->filter, "cuvs", cuvs_config(params));
}

static void set_environment(void)
{
    /* The user's own configuration could send logs into a real workspace. */
    g_setenv("OPENVIKING_CONFIG_FILE", "/dev/null/none", TRUE);
    /* Or else one of its libraries downloads a price list as it loads. */
    g_setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True", TRUE);
#ifdef __x86_64__
    if (g_getenv("VECBENCH_ISA") && vb_isa() != VB_ISA_AVX512)
        g_setenv("OV_ENGINE_VARIANT", vb_isa() == VB_ISA_AVX2 ? "avx2" : "sse3", TRUE);
#endif
}

const char *vb_openviking_python(const struct vb_openviking_params *params, struct vb_error *error)
{
    g_autofree char *plugins = vb_plugin_folder();
    g_autofree char *ours = vb_system_path(plugins, "openviking/bin/python");
    const char *name = params->interpreter ? params->interpreter : ours;
    g_autofree char *path = g_find_program_in_path(name);
    if (!path) {
        (void)VB_UNSUPPORTED(error,
                             "openviking: '%s' is not a program here: run scripts/systems in the "
                             "source tree, or set interpreter to a Python that has openviking",
                             name);
        return NULL;
    }
    set_environment();
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    return g_intern_string(absolute);
}

/* Asked only when needed, so that a restart does not wait for it. */
static char *const *ask_build(const char *python)
{
    static const char question[] =
        "import openviking; from openviking.storage.vectordb.engine import ENGINE_VARIANT as v; "
        "print('openviking', openviking.__version__, end='\\n' + (v[4:] if 'avx' in v else "
        "'scalar'))";
    static char **lines;
    g_autofree char *said = NULL;
    if (!lines && python &&
        g_spawn_sync("/", (char *[]){(char *)python, "-c", (char *)question, NULL}, NULL,
                     G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &said, NULL, NULL, NULL))
        lines = g_strsplit(said, "\n", 2);
    return lines && g_strv_length(lines) == 2 ? lines : NULL;
}

void vb_openviking_describe_native(const char *python, const char *quant,
                                   struct vb_index_facts *facts)
{
    char *const *build = ask_build(python);
    facts->version = build ? build[0] : NULL;
    facts->instructions = build ? build[1] : NULL;
    facts->exact = strcmp(quant, "float") == 0;
    facts->scanned = facts->exact ? "float32" : "int8";
    facts->backend = "native";
    facts->device = "cpu";
}

static bool host(const struct vb_engine_params *params, const char **words, struct vb_error *error)
{
    const char *python = vb_openviking_python(params->values, error);
    if (python)
        vb_python_host(python, words);
    return python != NULL;
}

static void *create_embedded(const struct vb_engine_setup *setup,
                             const struct vb_engine_params *params, struct vb_error *error)
{
    json_auto_t *spec = vb_openviking_spec(setup, params->values, error);
    if (!spec)
        return NULL;
    g_autofree char *text = json_dumps(spec, 0);
    struct vb_setting keyword = {.name = "spec", .value = text};
    return vb_python_create(
        setup->layer == VB_LAYER_INDEX ? "vecbench.adapters.openviking:Index"
                                       : "vecbench.adapters.openviking:Collection",
        setup, &(struct vb_engine_params){.extra = &keyword, .extra_count = 1}, error);
}

/* It has the same routes, so its figures would be recorded as OpenViking's. */
static bool is_reference_server(const struct vb_remote *remote)
{
    struct vb_error unused;
    json_auto_t *reply = vb_remote_call(remote, "/vecbench/engine", NULL, &unused);
    return reply != NULL;
}

static void *create_service(const struct vb_engine_setup *setup,
                            const struct vb_engine_params *params, struct vb_error *error)
{
    const struct vb_openviking_params *values = params->values;
    if (!check(setup, values, error))
        return NULL;
    if (values->backend == VB_OPENVIKING_CUVS) {
        (void)VB_UNSUPPORTED(error, "its vector service has only the native back end; the engine "
                                    "openviking-retrieval serves cuvs");
        return NULL;
    }
    const char *python = NULL;
    if (!values->remote.url && !(python = vb_openviking_python(values, error)))
        return NULL;
    /* Run as a script, it would listen on every address. */
    const char *command[] = {python,
                             "-m",
                             "uvicorn",
                             "openviking.storage.vectordb.service.server_fastapi:app",
                             "--host=127.0.0.1",
                             "--port={port}",
                             "--workers=1",
                             "--log-level=error",
                             "--timeout-keep-alive=86400",
                             NULL};
    const char *environment[] = {"VIKINGDB_PERSIST_PATH=data", NULL};
    struct vb_remote_spec spec = {
        .params = values->remote,
        .server = {.command = command, .environment = environment, .folder = setup->folder},
        .quant = quants[values->quant]};
    struct vb_remote *remote = vb_remote_create(setup, &spec, error);
    if (remote && !python && is_reference_server(remote)) {
        (void)VB_BAD_USAGE(error, "%s is vecbench's own server: name the engine that it runs",
                           remote->url);
        g_clear_pointer(&remote, vb_remote_destroy);
    }
    if (remote)
        remote->extension = (void *)python;
    return remote;
}

static void describe_service(void *index, struct vb_index_facts *facts)
{
    const struct vb_remote *remote = index;
    vb_remote_describe(index, facts);
    vb_openviking_describe_native(remote->extension, remote->quant, facts);
}

static const struct vb_engine collection_engine, service_engine;

#define EVERY_LAYER                                                                      \
    .name = "openviking", .summary = "OpenViking's index, collection or vector service", \
    .params_size = sizeof(struct vb_openviking_params),                                  \
    .layers = {&vb_engine_openviking, &collection_engine, &service_engine}

#define EMBEDDED                                                                                  \
    VB_PYTHON_ENGINE, .flags = VB_ENGINE_FILTERS, .metrics = VB_OPENVIKING_METRICS, .host = host, \
                      .create = create_embedded, .insert = vb_python_insert,                      \
                      .remove = vb_python_remove

const struct vb_engine vb_engine_openviking = {EVERY_LAYER, EMBEDDED, .options = index_options};

static const struct vb_engine collection_engine = {
    EVERY_LAYER,
    EMBEDDED,
    .options = collection_options,
    .reopen = vb_python_reopen,
};

static const struct vb_engine service_engine = {
    EVERY_LAYER,
    VB_REMOTE_ENGINE,
    .options = service_options,
    .create = create_service,
    .describe = describe_service,
    .destroy = vb_remote_destroy,
};
