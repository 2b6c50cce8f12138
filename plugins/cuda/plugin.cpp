/* What the cuda plug-in exports: two engines, and the calls behind truth. */
#include "cuda/plugin.h"

#include "cuda/searcher.h"
#include "device/library.h"

namespace gpu
{
namespace
{

/* Half of the free memory goes to the rows, which leaves room for the lists. */
bool count_fitting_rows(size_t dim, uint64_t *rows, vb_error *error)
{
    return shim::guarded(error, [&] {
        device();
        require_at_most(dim, MAX_DIM, "dimensions");
        uint64_t row_bytes = dim * sizeof(float) + round_up(dim, CODE_STEP) + sizeof(Terms);
        *rows = std::min(free_bytes() / 2 / row_bytes, MAX_ROWS);
    });
}

bool find_nearest(const vb_device_search *request, vb_error *error)
{
    return shim::guarded(error, [&] {
        Stream stream;
        CodedRows rows;
        Searcher searcher;
        rows.upload({.matrix = *request->rows, .first_id = request->first_id}, request->metric,
                    stream);
        rows.encode(request->metric, stream);
        searcher.passing().set(request->filter, request->rows->rows);
        std::vector<vb_device_hit> hits;
        auto deliver = [&](uint64_t query, const Scored *nearest, uint32_t k) {
            hits.clear();
            for (uint32_t i = 0; i < k; i++)
                hits.push_back({nearest[i].distance, request->first_id + nearest[i].row});
            request->deliver(request->context, query, hits.data(), k);
        };
        searcher.search_exactly(rows, {*request->queries}, request->k, stream, deliver);
        stream.wait();
    });
}

} // namespace
} // namespace gpu

const vb_engine *const *vb_plugin_engines(void)
{
    static const vb_engine flat = gpu::flat_engine(), graph = gpu::graph_engine();
    static const vb_engine *const engines[] = {&flat, &graph, nullptr};
    return engines;
}

VB_API void vb_plugin_use_graphs(const vb_graph_services *services)
{
    gpu::graph_services = services;
}

const vb_device_library *vb_device_library_v1(void)
{
    static const vb_device_library library = {gpu::count_fitting_rows, gpu::find_nearest};
    return &library;
}
