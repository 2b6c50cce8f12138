/* The build renames the namespace `hnswlib` and `make_graph` for each instruction set. */
#include "hnswlib/graph.h"

#include <hnswlib/hnswlib.h>

#include <filesystem>

#include "shim.h"

namespace
{

struct BitsetFilter final : hnswlib::BaseFilterFunctor {
    const uint8_t *bits = nullptr;

    bool operator()(hnswlib::labeltype id) override
    {
        return vb_filter_passes(bits, id);
    }
};

class Hnsw final : public Graph
{
    using Index = hnswlib::HierarchicalNSW<float>;

    GraphShape shape;
    std::unique_ptr<hnswlib::SpaceInterface<float>> space;
    std::unique_ptr<Index> index;

  public:
    explicit Hnsw(const GraphShape &wanted) : shape(wanted)
    {
        if (shape.inner_product)
            space = std::make_unique<hnswlib::InnerProductSpace>(shape.dim);
        else
            space = std::make_unique<hnswlib::L2Space>(shape.dim);
    }

    void reserve(uint64_t count) override
    {
        index =
            std::make_unique<Index>(space.get(), count, shape.M, shape.ef_construction, shape.seed);
    }

    void load(const char *path) override
    {
        index = std::make_unique<Index>(space.get(), path);
        shim::require_equal((index->label_offset_ - index->offsetData_) / sizeof(float), shape.dim,
                            "dimensions");
    }

    void add(const float *row, uint64_t id) override
    {
        index->addPoint(row, id);
    }

    void search(const float *query, size_t k, const uint8_t *filter, int64_t *ids) const override
    {
        BitsetFilter passes;
        passes.bits = filter;
        auto farthest_first = index->searchKnn(query, k, filter ? &passes : nullptr);
        std::fill(ids + farthest_first.size(), ids + k, -1);
        for (; !farthest_first.empty(); farthest_first.pop())
            ids[farthest_first.size() - 1] = static_cast<int64_t>(farthest_first.top().second);
    }

    void set_ef(uint64_t ef) override
    {
        index->setEf(ef);
    }

    /* hnswlib does not check its writes. */
    void save(const char *path) override
    {
        index->saveIndex(path);
        if (std::filesystem::file_size(path) != saved_size())
            throw std::runtime_error("cannot write the whole index; is the disk full?");
    }

    uint64_t rows() const override
    {
        return index ? index->cur_element_count.load() : 0;
    }

    uint64_t saved_size() const override
    {
        return index ? index->indexFileSize() : 0;
    }
};

} // namespace

std::unique_ptr<Graph> make_graph(const GraphShape &shape)
{
    return std::make_unique<Hnsw>(shape);
}
