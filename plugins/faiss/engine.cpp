/* The `faiss` engine: any index that Faiss's factory can make. */
#include <omp.h>

#include <cstring>
#include <map>
#include <memory>
#include <typeinfo>
#include <vector>

#include "faiss/build.h"
#include "faiss/key.h"
#include "shim.h"

namespace
{

struct Params {
    const char *key, *metric_type;
    double train_ratio;
    uint64_t add_batch;
    uint64_t nprobe, efSearch, max_codes, quantizer_efSearch; /* 0: not set */
    double k_factor, k_factor_rf;
};

#define ROW(field, kind, text, ...)                                           \
    {                                                                         \
        .name = #field, .type = VB_OPTION_##kind, __VA_ARGS__, .help = (text) \
    }
#define BUILD_ROW(field, kind, text, ...) \
    ROW(field, kind, text, .offset = offsetof(Params, field) __VA_OPT__(, ) __VA_ARGS__)
#define SEARCH_ROW(field, kind, least, text)                                                  \
    ROW(field, kind, text, .flags = VB_OPTION_SEARCH_TIME, .offset = offsetof(Params, field), \
        .min = (least), .max = INT32_MAX)

const vb_option options[] = {
    BUILD_ROW(key, TEXT, "Faiss's factory string, such as IVF1024,Flat", .fallback = "Flat"),
    BUILD_ROW(train_ratio, REAL, "share of the base to train on", .max = 1, .fallback = "1"),
    BUILD_ROW(add_batch, COUNT, "rows in each call that adds them", .min = 1),
    BUILD_ROW(metric_type, TEXT, "Faiss's number for a metric, in place of the case's"),
    SEARCH_ROW(nprobe, COUNT, 1, "IVF: lists to scan"),
    SEARCH_ROW(efSearch, COUNT, 1, "HNSW: candidates kept while searching"),
    SEARCH_ROW(max_codes, COUNT, 0, "IVF: most rows to scan; 0 for no limit"),
    SEARCH_ROW(quantizer_efSearch, COUNT, 1, "IVF with an HNSW quantizer: its efSearch"),
    SEARCH_ROW(k_factor, REAL, 1, "IVFPQR: candidates to re-rank, as a multiple of k"),
    SEARCH_ROW(k_factor_rf, REAL, 1, "RFlat and Refine: the same"),
    {},
};

using Settings = std::map<std::string, double>;

/* What a setting returns to when a later case leaves it out. */
const Settings &faiss_defaults()
{
    static const Settings defaults = {{"nprobe", 1},    {"efSearch", 16},   {"max_codes", 0},
                                      {"k_factor", 4},  {"k_factor_rf", 1}, {"verbose", 0},
                                      {"ht", INT32_MAX}};
    return defaults;
}

struct Engine {
    vb_engine_setup setup;
    BuildPlan plan;
    std::string key;
    std::unique_ptr<faiss::Index> index;
    Parts parts;
    Settings tuned;
    bool own_metric;
    const char *version, *instructions;

    void adopt(faiss::Index *made)
    {
        index.reset(made);
        parts = find_parts(made);
    }
};

struct Client {
    const Engine *engine;
    std::vector<float> distances, units;
};

/* Faiss's exceptions name its source; the user needs only the cause. */
template <typename Work> bool guarded(vb_error *error, vb_error_kind kind, const Work &work)
{
    return shim::guarded(error, [&] {
        try {
            work();
        } catch (const std::exception &exception) {
            std::string message = plain_message(exception);
            if (message == exception.what())
                throw;
            throw shim::Refusal(kind, message);
        }
    });
}

/* The count applies to the calling thread alone. 0 leaves OpenMP to the environment. */
void use_threads(unsigned threads)
{
    if (threads)
        omp_set_num_threads(static_cast<int>(threads));
}

double to_number(const std::string &name, const char *text)
{
    char *end = nullptr;
    double value = std::strtod(text, &end);
    if (end == text || *end || !(value >= 0 && value <= INT32_MAX))
        throw shim::Refusal(VB_ERROR_USAGE,
                            name + ": '" + text + "' is not a number from 0 to 2147483647");
    return value;
}

faiss::MetricType choose_metric(vb_metric metric, const char *metric_type)
{
    if (!metric_type)
        return metric == VB_L2   ? faiss::METRIC_L2
               : metric == VB_L1 ? faiss::METRIC_L1
                                 : faiss::METRIC_INNER_PRODUCT;
    for (int known : {0, 1, 2, 3, 4, 20, 21, 22, 23, 24, 25})
        if (std::to_string(known) == metric_type)
            return static_cast<faiss::MetricType>(known);
    throw shim::Refusal(VB_ERROR_USAGE, std::string("Faiss has no metric '") + metric_type +
                                            "' (one of: 0 to 4, 20 to 25)");
}

Settings collect(const vb_engine_params &params, bool search_time)
{
    Settings settings;
    for (const vb_option *row = options; search_time && row->name; row++) {
        if (!(row->flags & VB_OPTION_SEARCH_TIME))
            continue;
        const void *field = static_cast<const char *>(params.values) + row->offset;
        double value = row->type == VB_OPTION_REAL ? *static_cast<const double *>(field)
                                                   : *static_cast<const uint64_t *>(field);
        if (value > 0)
            settings[row->name] = value;
    }
    for (size_t i = 0; i < params.extra_count; i++) {
        const vb_setting &setting = params.extra[i];
        if (setting.search_time == search_time)
            settings[setting.name] = to_number(setting.name, setting.value);
    }
    return settings;
}

void set_all(faiss::Index *index, const Settings &settings)
{
    for (const auto &[name, value] : settings) {
        try {
            faiss::ParameterSpace().set_index_parameter(index, name, value);
        } catch (const std::exception &) {
            throw shim::Refusal(VB_ERROR_USAGE, "this index has no parameter '" + name + "'");
        }
    }
}

void *create(const vb_engine_setup *setup, const vb_engine_params *params, vb_error *error)
{
    const auto *values = static_cast<const Params *>(params->values);
    auto engine = std::make_unique<Engine>();
    bool ok = guarded(error, VB_ERROR_USAGE, [&] {
        engine->version = library_version();
        engine->instructions = choose_instructions(setup->isa);
        engine->setup = *setup;
        engine->key = values->key;
        engine->own_metric = values->metric_type;
        engine->plan = {values->train_ratio, values->add_batch, setup->seed,
                        setup->metric == VB_COSINE};
        faiss::MetricType metric = choose_metric(setup->metric, values->metric_type);
        auto make = [&] {
            return faiss::index_factory(static_cast<int>(setup->dim), values->key, metric);
        };
        /* Search settings are tried on a spare index: they must not shape the one that is built. */
        set_all(std::unique_ptr<faiss::Index>(make()).get(), collect(*params, true));
        engine->adopt(make());
        if (engine->index->metric_type != metric)
            throw shim::Refusal(VB_ERROR_UNSUPPORTED, engine->key + " does not serve this metric");
        set_all(engine->index.get(), collect(*params, false));
    });
    return ok ? engine.release() : nullptr;
}

bool build(void *state, const vb_matrix *base, vb_error *error)
{
    auto *engine = static_cast<Engine *>(state);
    use_threads(engine->setup.build_threads);
    return guarded(error, VB_ERROR_FAILED,
                   [&] { build_index(engine->parts, *base, engine->plan); });
}

bool tune(void *state, const vb_engine_params *params, vb_error *error)
{
    auto *engine = static_cast<Engine *>(state);
    return guarded(error, VB_ERROR_USAGE, [&] {
        Settings wanted = collect(*params, true), dropped;
        for (const auto &[name, value] : engine->tuned) {
            if (wanted.contains(name))
                continue;
            static const std::string prefix = "quantizer_";
            auto found =
                faiss_defaults().find(name.starts_with(prefix) ? name.substr(prefix.size()) : name);
            if (found == faiss_defaults().end())
                throw shim::Refusal(VB_ERROR_USAGE, "give '" + name + "' in every case or in none");
            dropped[name] = found->second;
        }
        set_all(engine->index.get(), dropped);
        set_all(engine->index.get(), wanted);
        engine->tuned = wanted;
    });
}

void *open_client(void *state, vb_error * /*error*/)
{
    const auto *engine = static_cast<const Engine *>(state);
    use_threads(engine->setup.engine_threads);
    return new Client{.engine = engine};
}

bool search(void *state, const vb_search *call, vb_error *error)
{
    auto *client = static_cast<Client *>(state);
    const Engine &engine = *client->engine;
    return guarded(error, VB_ERROR_FAILED, [&] {
        const size_t count = call->queries->rows, dim = call->queries->dim;
        const auto *queries = static_cast<const float *>(call->queries->data);
        if (engine.plan.normalize) {
            client->units.resize(count * dim);
            for (size_t i = 0; i < count; i++)
                shim::normalize(queries + i * dim, dim, &client->units[i * dim]);
            queries = client->units.data();
        }
        client->distances.resize(count * call->k);
        if (call->filter)
            return search_filtered(engine.parts, *call, queries, client->distances.data());
        engine.index->search(static_cast<int64_t>(count), queries, static_cast<int64_t>(call->k),
                             client->distances.data(), call->ids, nullptr);
    });
}

/* Closes `file`. Faiss's own opener would print a failure to close, and carry on. */
bool write_to(FILE *file, const Engine &engine, vb_error *error)
{
    bool ok = file && guarded(error, VB_ERROR_FAILED,
                              [&] { faiss::write_index(engine.index.get(), file); });
    int cause = !file || std::ferror(file) ? errno : 0;
    if (file && std::fclose(file) != 0 && !cause)
        cause = errno;
    return cause ? VB_FAIL(error, "cannot write the index: %s", std::strerror(cause)) : ok;
}

bool save(void *state, const char *path, vb_error *error)
{
    return write_to(std::fopen(path, "wb"), *static_cast<Engine *>(state), error);
}

/* Without a base, a setup of no dimension takes the file's. */
bool load(void *state, const char *path, const vb_matrix *base, vb_error *error)
{
    auto *engine = static_cast<Engine *>(state);
    use_threads(engine->setup.build_threads);
    return guarded(error, VB_ERROR_FAILED, [&] {
        engine->adopt(faiss::read_index(path));
        if (engine->setup.dim)
            shim::require_equal(engine->index->d, engine->setup.dim, "dimensions");
        if (base)
            shim::require_equal(engine->index->ntotal, base->rows, "rows");
    });
}

uint64_t saved_size(const Engine &engine)
{
    uint64_t bytes = 0;
    cookie_io_functions_t counter = {.write = [](void *total, const char *, size_t size) {
        *static_cast<uint64_t *>(total) += size;
        return static_cast<ssize_t>(size);
    }};
    vb_error ignored;
    return write_to(fopencookie(&bytes, "w", counter), engine, &ignored) ? bytes : 0;
}

const char *scanned_type(const Engine &engine)
{
    const faiss::Index &core = *engine.parts.core;
    return std::strstr(typeid(core).name(), "Flat") ? "float32" : code_type(engine.key);
}

void describe(void *state, vb_index_facts *facts)
{
    const Engine &engine = *static_cast<Engine *>(state);
    const Parts &parts = engine.parts;
    facts->exact = !engine.own_metric && dynamic_cast<faiss::IndexFlat *>(
                                             parts.id_map ? parts.id_map->index : parts.whole);
    facts->bytes = saved_size(engine);
    facts->rows = engine.index->ntotal;
    facts->scanned = scanned_type(engine);
    facts->version = engine.version;
    facts->instructions = engine.instructions;
    facts->effort = parts.ivf      ? "nprobe"
                    : parts.hnsw   ? "efSearch"
                    : parts.refine ? "k_factor_rf"
                                   : "";
    facts->effort_max = parts.ivf ? parts.ivf->nlist : 0;
}

uint64_t estimate(const vb_engine_setup *setup, const vb_engine_params *params, uint64_t rows)
{
    const auto *values = static_cast<const Params *>(params->values);
    return static_cast<uint64_t>(bytes_per_row(values->key, setup->dim) * rows);
}

const vb_engine faiss_engine = {
    .abi = VB_ENGINE_ABI,
    .flags = VB_ENGINE_FILTERS | VB_ENGINE_ANY_SETTING,
    .name = "faiss",
    .summary = "Faiss: any index that its factory can make",
    .metrics = 1 << VB_L2 | 1 << VB_IP | 1 << VB_COSINE | 1 << VB_L1,
    .dtypes = 1 << VB_FLOAT32,
    .options = options,
    .params_size = sizeof(Params),
    .create = create,
    .build = build,
    .tune = tune,
    .open_client = open_client,
    .close_client = [](void *client) { delete static_cast<Client *>(client); },
    .search = search,
    .save = save,
    .load = load,
    .describe = describe,
    .destroy = [](void *state) { delete static_cast<Engine *>(state); },
    .estimate = estimate,
};

} // namespace

const vb_engine *const *vb_plugin_engines(void)
{
    static const vb_engine *const engines[] = {&faiss_engine, nullptr};
    return engines;
}
