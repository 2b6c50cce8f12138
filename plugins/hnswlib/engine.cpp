/* The `hnswlib` engine. It builds and searches as hnswlib's own Python binding does. */
#include <atomic>
#include <cstring>
#include <vector>

#include "hnswlib/graph.h"
#include "shim.h"

namespace
{

struct Params {
    uint64_t M, ef_construction, ef;
};

const vb_option options[] = {
    {.name = "M",
     .type = VB_OPTION_COUNT,
     .offset = offsetof(Params, M),
     .min = 2,
     .max = 10000,
     .fallback = "16",
     .help = "links from each row; twice as many in the bottom layer"},
    {.name = "ef_construction",
     .type = VB_OPTION_COUNT,
     .offset = offsetof(Params, ef_construction),
     .min = 1,
     .fallback = "200",
     .help = "candidates kept while building"},
    {.name = "ef",
     .type = VB_OPTION_COUNT,
     .flags = VB_OPTION_SEARCH_TIME,
     .offset = offsetof(Params, ef),
     .min = 1,
     .fallback = "64",
     .help = "candidates kept while searching; never fewer than k"},
    {},
};

struct Variant {
    const char *isa;
    std::unique_ptr<Graph> (*make)(const GraphShape &shape);
};

const Variant variants[] = {
    {"scalar", make_graph_scalar},
#ifdef __x86_64__
    {"avx2", make_graph_avx2},
    {"avx512", make_graph_avx512},
#endif
};

struct Engine {
    vb_engine_setup setup;
    const Variant *variant;
    std::unique_ptr<Graph> graph;
};

/* Calls work(row number, floats) for rows `first` and up, normalised if the metric is cosine. */
template <typename Work>
bool for_rows(const Engine &engine, const vb_matrix &rows, uint64_t first, unsigned threads,
              vb_error *error, const Work &work)
{
    std::atomic<bool> failed = false;
    auto visit = [&](uint64_t row) {
        vb_error cause;
        bool ok = failed || shim::guarded(&cause, [&] {
                      const auto *values = static_cast<const float *>(vb_matrix_row(&rows, row));
                      if (engine.setup.metric != VB_COSINE)
                          return work(row, values);
                      thread_local std::vector<float> unit;
                      unit.resize(rows.dim);
                      shim::normalize(values, rows.dim, unit.data());
                      work(row, unit.data());
                  });
        if (!ok && !failed.exchange(true))
            *error = cause;
    };
    if (threads <= 1 || rows.rows == 1) { /* even a team of one costs an allocation */
        for (uint64_t row = first; row < rows.rows; row++)
            visit(row);
        return !failed;
    }
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (uint64_t row = first; row < rows.rows; row++)
        visit(row);
    return !failed;
}

void *create(const vb_engine_setup *setup, const vb_engine_params *params, vb_error *error)
{
    const auto *values = static_cast<const Params *>(params->values);
    auto engine = std::make_unique<Engine>(Engine{.setup = *setup, .variant = variants});
    for (const Variant &variant : variants)
        if (std::strcmp(variant.isa, setup->isa) == 0)
            engine->variant = &variant;
    bool ok = shim::guarded(error, [&] {
        engine->graph = engine->variant->make(
            {setup->dim, setup->metric != VB_L2, values->M, values->ef_construction, setup->seed});
    });
    return ok ? engine.release() : nullptr;
}

bool build(void *state, const vb_matrix *base, vb_error *error)
{
    const Engine &engine = *static_cast<Engine *>(state);
    if (base->rows > UINT32_MAX)
        return VB_UNSUPPORTED(error, "hnswlib holds fewer than 2^32 rows");
    auto add = [&](uint64_t row, const float *values) { engine.graph->add(values, row); };
    /* The first row goes in alone, as the entry point for the rest. */
    vb_matrix head = vb_matrix_slice(base, 0, std::min<uint64_t>(base->rows, 1));
    return shim::guarded(error, [&] { engine.graph->reserve(base->rows); }) &&
           for_rows(engine, head, 0, 1, error, add) &&
           for_rows(engine, *base, 1, engine.setup.build_threads, error, add);
}

bool tune(void *state, const vb_engine_params *params, vb_error * /*error*/)
{
    static_cast<Engine *>(state)->graph->set_ef(static_cast<const Params *>(params->values)->ef);
    return true;
}

bool search(void *state, const vb_search *call, vb_error *error)
{
    const Engine &engine = *static_cast<Engine *>(state);
    return for_rows(engine, *call->queries, 0, engine.setup.engine_threads, error,
                    [&](uint64_t row, const float *query) {
                        engine.graph->search(query, call->k, call->filter,
                                             call->ids + row * call->k);
                    });
}

bool save(void *state, const char *path, vb_error *error)
{
    return shim::guarded(error, [&] { static_cast<Engine *>(state)->graph->save(path); });
}

bool load(void *state, const char *path, const vb_matrix *base, vb_error *error)
{
    Graph &graph = *static_cast<Engine *>(state)->graph;
    return shim::guarded(error, [&] {
        graph.load(path);
        if (base)
            shim::require_equal(graph.rows(), base->rows, "rows");
    });
}

void describe(void *state, vb_index_facts *facts)
{
    const Engine &engine = *static_cast<Engine *>(state);
    facts->bytes = engine.graph->saved_size();
    facts->scanned = "float32";
    facts->version = VB_HNSWLIB_VERSION;
    facts->instructions = engine.variant->isa;
    facts->effort = "ef";
}

/* A row has its vector, its bottom links, and about 140 bytes of label, lock and upper links. */
uint64_t estimate(const vb_engine_setup *setup, const vb_engine_params *params, uint64_t rows)
{
    return rows * (4 * setup->dim + 8 * static_cast<const Params *>(params->values)->M + 140);
}

const vb_engine hnswlib_engine = {
    .abi = VB_ENGINE_ABI,
    .flags = VB_ENGINE_FILTERS,
    .name = "hnswlib",
    .summary = "hnswlib's graph, compiled for this CPU's vector instructions",
    .metrics = 1 << VB_L2 | 1 << VB_IP | 1 << VB_COSINE,
    .dtypes = 1 << VB_FLOAT32,
    .options = options,
    .params_size = sizeof(Params),
    .create = create,
    .build = build,
    .tune = tune,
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
    static const vb_engine *const engines[] = {&hnswlib_engine, nullptr};
    return engines;
}
