#include "gpu/engine.h"

#include <bit>
#include <cstring>

#include "engines/readiness.h"

namespace gpu
{
namespace
{

const char *const buffer_choices[] = {"persistent", "per-call", nullptr};
const char *const stream_choices[] = {"per-thread", "shared", nullptr};

Index &index_of(void *handle)
{
    return *static_cast<Index *>(handle);
}

/* Loads from `path`, or else builds. */
bool make(Index &index, const char *path, const vb_matrix *base, vb_error *error)
{
    if (!base->rows)
        return VB_FAIL(error, "the base has no rows");
    return shim::guarded(error, [&] {
        require_at_most(base->rows, MAX_ROWS, "rows");
        index.base = *base;
        if (path)
            index.load(path);
        else
            index.build();
        index.stream.wait();
        index.peak_of_build = peak_bytes();
    });
}

bool build(void *handle, const vb_matrix *base, vb_error *error)
{
    return make(index_of(handle), nullptr, base, error);
}

bool load(void *handle, const char *path, const vb_matrix *base, vb_error *error)
{
    if (!base)
        return VB_FAIL(error, "%s: an index on a GPU opens only with its base vectors", path);
    return make(index_of(handle), path, base, error);
}

bool save(void *handle, const char *path, vb_error *error)
{
    return shim::guarded(error, [&] { index_of(handle).save(path); });
}

/* Every case starts with this, and its peak must not take in the buffers of the one before. */
bool tune(void *handle, const vb_engine_params *params, vb_error *error)
{
    Index &index = index_of(handle);
    index.sharing = *static_cast<const Sharing *>(params->values);
    return shim::guarded(error, [&] {
        std::lock_guard hold(index.idle_lock);
        for (const std::unique_ptr<Client> &client : index.idle)
            client->release_buffers();
        restart_peak();
        index.tune(params->values);
    });
}

void *open_client(void *handle, vb_error *error)
{
    Index &index = index_of(handle);
    Client *client = nullptr;
    shim::guarded(error, [&] {
        std::lock_guard hold(index.idle_lock);
        if (index.idle.empty())
            index.idle.push_back(index.make_client());
        client = index.idle.back().release();
        client->owner = &index;
        index.idle.pop_back();
    });
    return client;
}

void close_client(void *handle)
{
    auto *client = static_cast<Client *>(handle);
    std::lock_guard hold(client->owner->idle_lock);
    client->owner->idle.emplace_back(client);
}

bool search(void *handle, const vb_search *call, vb_error *error)
{
    auto *client = static_cast<Client *>(handle);
    const Index &index = *client->owner;
    bool ok = shim::guarded(error, [&] {
        shim::require_equal(index.base.dim, call->queries->dim, "dimensions");
        std::fill_n(call->ids, call->queries->rows * call->k, -1);
        client->search(*call, index.sharing.shared_stream ? index.stream : client->own_stream);
    });
    if (!ok || index.sharing.per_call_buffers)
        client->release_buffers();
    return ok;
}

void describe(void *handle, vb_index_facts *facts)
{
    const Index &index = index_of(handle);
    facts->device = GPU_NAME("cuda");
    facts->gpu = {.name = device().name.c_str(),
                  .driver = device().driver.c_str(),
                  .libraries = index.libraries.c_str(),
                  .transfer_seconds = index.transfer_seconds,
                  .peak_bytes = std::max(index.peak_of_build, peak_bytes()),
                  .host_bytes = index.base.rows * index.base.stride};
    index.describe(*facts);
}

void destroy(void *handle)
{
    index_of(handle).idle.clear(); /* while the index that they use is whole */
    delete &index_of(handle);
}

} // namespace

constexpr vb_option buffers_option = {
    .name = "buffers",
    .type = VB_OPTION_CHOICE,
    .flags = VB_OPTION_SEARCH_TIME,
    .offset = offsetof(Sharing, per_call_buffers),
    .choices = buffer_choices,
    .fallback = "persistent",
    .help = "whether a client keeps its GPU memory, and its last filter, between calls"};

constexpr vb_option streams_option = {.name = "streams",
                                      .type = VB_OPTION_CHOICE,
                                      .flags = VB_OPTION_SEARCH_TIME,
                                      .offset = offsetof(Sharing, shared_stream),
                                      .choices = stream_choices,
                                      .fallback = "per-thread",
                                      .help = "a stream for each client, or one for them all"};

bool SentFilter::changes_to(const uint8_t *filter, uint64_t rows)
{
    size_t bytes = divide_up(rows, 8);
    if (given.size() == bytes && memcmp(given.data(), filter, bytes) == 0)
        return false;
    given.assign(filter, filter + bytes);
    bits.assign(divide_up(rows, 32), 0);
    memcpy(bits.data(), filter, bytes);
    if (rows % 32)
        bits.back() &= (1U << rows % 32) - 1;
    passing = 0;
    for (uint32_t word : bits)
        passing += std::popcount(word);
    return true;
}

vb_engine complete_engine(vb_engine engine, bool saves)
{
    engine.abi = VB_ENGINE_ABI;
    engine.flags = VB_ENGINE_FILTERS;
    engine.metrics = 1 << VB_L2 | 1 << VB_IP | 1 << VB_COSINE;
    engine.dtypes = 1 << VB_FLOAT32;
    engine.build = build;
    engine.tune = tune;
    engine.open_client = open_client;
    engine.close_client = close_client;
    engine.search = search;
    engine.save = saves ? save : nullptr;
    engine.load = saves ? load : nullptr;
    engine.describe = describe;
    engine.destroy = destroy;
    return engine;
}

void require_at_most(uint64_t value, uint64_t most, const char *what)
{
    if (value > most)
        throw shim::Refusal(VB_ERROR_UNSUPPORTED, "on a GPU the limit is " + std::to_string(most) +
                                                      " " + what + ", and this has " +
                                                      std::to_string(value));
}

void require_degrees(uint64_t graph_degree, uint64_t intermediate_graph_degree)
{
    if (intermediate_graph_degree < graph_degree)
        throw shim::Refusal(VB_ERROR_USAGE, "intermediate_graph_degree (" +
                                                std::to_string(intermediate_graph_degree) +
                                                ") is below graph_degree (" +
                                                std::to_string(graph_degree) + ")");
}

} // namespace gpu

bool vb_plugin_check(vb_error *error)
{
    return shim::guarded(error, [] { gpu::device(); });
}
