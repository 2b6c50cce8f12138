/* What the engines on a GPU have in common: clients with their streams and buffers, and facts. */
#ifndef VB_PLUGINS_GPU_ENGINE_H
#define VB_PLUGINS_GPU_ENGINE_H

#include <memory>
#include <mutex>

#include "gpu/rows.h"

/* What the tests' emulator computes must never pass for a GPU's work. */
#ifdef VB_GPU_EMULATED
#define GPU_NAME(name) "emulated-" name
#else
#define GPU_NAME(name) name
#endif

namespace gpu
{

/* Every engine's parameters start with these. */
struct Sharing {
    int per_call_buffers, shared_stream;
};

extern const vb_option buffers_option, streams_option;

constexpr vb_option count_option(const char *name, size_t offset, double least, double most,
                                 const char *fallback, const char *help, unsigned flags = 0)
{
    return {name, VB_OPTION_COUNT, flags, offset, least, most, nullptr, fallback, help};
}

constexpr vb_option itopk_option(size_t offset, double most)
{
    return count_option("itopk_size", offset, 1, most, "64",
                        "candidates kept while searching; raised to k if below it",
                        VB_OPTION_SEARCH_TIME);
}

constexpr vb_option search_width_option(size_t offset, double most, const char *fallback)
{
    return count_option("search_width", offset, 1, most, fallback, "nodes expanded at a time",
                        VB_OPTION_SEARCH_TIME);
}

/* The filter that a client last sent to the GPU. */
class SentFilter
{
  public:
    /* Whether `filter` differs from the last, which it then replaces. */
    bool changes_to(const uint8_t *filter, uint64_t rows);

    /* Whole words, with no bit set past the last row. */
    const std::vector<uint32_t> &words() const
    {
        return bits;
    }
    uint32_t count() const
    {
        return passing;
    }

  private:
    std::vector<uint8_t> given;
    std::vector<uint32_t> bits;
    uint32_t passing = 0;
};

class Index;

class Client
{
  public:
    virtual ~Client() = default;

    /* Returns only when the GPU has finished and the ids are on the host. */
    virtual void search(const vb_search &call, const Stream &stream) = 0;

    /* Gives back its GPU memory, and forgets what that held. */
    virtual void release_buffers() = 0;

    Index *owner = nullptr;
    Stream own_stream;
};

class Index
{
  public:
    Index(const vb_engine_setup &given, const Sharing &chosen) : setup(given), sharing(chosen)
    {
    }
    virtual ~Index() = default;

    /* Each finds the rows in `base`. Only an engine that saves needs the last two. */
    virtual void build() = 0;
    virtual void load(const char * /*path*/)
    {
    }
    virtual void save(const char * /*path*/)
    {
    }

    virtual void tune(const void * /*parameters*/)
    {
    }
    virtual std::unique_ptr<Client> make_client() = 0;
    virtual void describe(vb_index_facts &facts) const = 0;

    vb_engine_setup setup;
    Sharing sharing;
    vb_matrix base = {};
    Stream stream; /* for the build, and for clients that share one */
    double transfer_seconds = 0;
    uint64_t peak_of_build = 0;
    std::string libraries = device().runtime;

    /* Closed clients keep their buffers, so that a round does not start by allocating. */
    std::mutex idle_lock;
    std::vector<std::unique_ptr<Client>> idle;
};

/* Fills in the rest of an engine that has its name, summary, options and `create`. */
vb_engine complete_engine(vb_engine engine, bool saves);

template <typename Parameters, Index *(*MAKE)(const vb_engine_setup &, const Parameters &)>
void *create(const vb_engine_setup *setup, const vb_engine_params *params, vb_error *error)
{
    Index *index = nullptr;
    shim::guarded(error,
                  [&] { index = MAKE(*setup, *static_cast<const Parameters *>(params->values)); });
    return index;
}

void require_at_most(uint64_t value, uint64_t most, const char *what);
void require_degrees(uint64_t graph_degree, uint64_t intermediate_graph_degree);

} // namespace gpu

#endif
