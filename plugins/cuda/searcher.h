/* The host's side of a search: buffers, the filter, and the order of the kernels. */
#ifndef VB_PLUGINS_CUDA_SEARCHER_H
#define VB_PLUGINS_CUDA_SEARCHER_H

#include "cuda/kernels.h"
#include "gpu/engine.h"

namespace gpu
{

constexpr uint32_t MAX_K = 16384, MAX_SLICE = 1024;

struct CodeArrays {
    Array<int8_t> values;
    Array<Terms> terms;

    Codes reserve(uint64_t count, uint32_t dim);
};

/* A base as float32, for exact distances, and as codes. */
class CodedRows
{
  public:
    /* Returns the seconds that it took. `encode` must follow. */
    double upload(const HostRows &base, vb_metric metric, const Stream &stream);

    /* Again for another metric, but not into or out of cosine, which has another centre. */
    void encode(vb_metric metric, const Stream &stream);

    uint64_t bytes() const;

    Scorer scorer = {}; /* all but the queries */
    Array<float> centre;

  private:
    Array<float> values;
    CodeArrays codes;
};

/* The rows that a client's filter passes. */
class Passing
{
  public:
    /* `filter` may be NULL. Returns whether it is a new one. */
    bool set(const uint8_t *filter, uint64_t rows);

    uint32_t count() const
    {
        return is_filtered ? sent.count() : all;
    }
    const std::vector<uint32_t> &words() const
    {
        return sent.words();
    }

    /* On the GPU, or NULL if all pass. */
    const uint32_t *list(const Stream &stream);

  private:
    SentFilter sent;
    Array<uint32_t> listed;
    uint32_t all = 0;
    bool is_filtered = false, is_listed = false;
};

/* Of one search's lists. */
struct ListSizes {
    uint32_t k, capacity;

    /* For a scan of the rows that pass. Refuses too large a k. */
    static ListSizes for_scan(uint64_t k, uint32_t passing);

    /* How many queries to take at a time. */
    uint32_t slice() const;
};

/* Gets a query's k nearest, which are padded with NO_ROW. */
using Deliver = std::function<void(uint64_t query, const Scored *nearest, uint32_t k)>;

Deliver ids_into(const vb_search &call);

class Searcher
{
  public:
    /* The same answers as truth gives, among the rows of `passing()`. */
    void search_exactly(const CodedRows &rows, const HostRows &queries, uint64_t k,
                        const Stream &stream, const Deliver &deliver);

    /* Sends the queries a slice at a time, has `rank` fill their lists, and waits for those. */
    void search(const HostRows &queries, ListSizes sizes, uint32_t slice, const Stream &stream,
                const std::function<void(Floats, const Lists &)> &rank, const Deliver &deliver);

    Lists reserve_lists(uint32_t queries, ListSizes sizes);
    Scorer encode_queries(const CodedRows &rows, Floats queries, const Lists &lists,
                          const Stream &stream);
    void scan_in_stages(const Scorer &scorer, const Lists &lists, const Stream &stream);

    Passing &passing()
    {
        return buffers.passing;
    }
    void release_buffers()
    {
        buffers = {};
    }

  private:
    struct Buffers {
        Passing passing;
        Array<float> queries;
        CodeArrays codes;
        Array<Query> states;
        Array<Candidate> candidates;
        Array<Scored> nearest;
    } buffers;
    Pinned<float> staged_queries;
    Pinned<Scored> staged_nearest;
};

} // namespace gpu

#endif
