/* The `cuvs-cagra` engine. */
#include <cuvs/neighbors/cagra.h>

#include "cuvs/library.h"

namespace gpu
{
namespace
{

constexpr uint64_t MAX_ITOPK = 2048;

/* In the order of cuvsCagraGraphBuildAlgo. */
const char *const build_algorithms[] = {"auto", "ivf_pq", "nn_descent", nullptr};
static_assert(AUTO_SELECT == 0 && IVF_PQ == 1 && NN_DESCENT == 2);

struct Parameters {
    Sharing sharing;
    Precision scan;
    int build_algo;
    uint64_t graph_degree, intermediate_graph_degree, itopk_size, search_width;
};

class Cagra : public CuvsIndex
{
  public:
    Cagra(const vb_engine_setup &given, const Parameters &chosen)
        : CuvsIndex(given, chosen.sharing, chosen.scan), parameters(chosen)
    {
        /* The C API starts with one block to a query, which is slow for few queries and refuses an
         * itopk_size over 512. */
        searching.handle->algo = AUTO;
        searching.handle->hashmap_mode = AUTO_HASH;
    }

  private:
    Parameters parameters;
    Owned<cuvsCagraSearchParams_t, cuvsCagraSearchParamsDestroy> searching{
        cuvsCagraSearchParamsCreate};
    Owned<cuvsDataset_t, cuvsDatasetDestroy> dataset; /* before the index, so that it outlives it */
    Owned<cuvsCagraIndex_t, cuvsCagraIndexDestroy> index{cuvsCagraIndexCreate};
    int64_t degree = 0; /* which cuVS lowers for a small base */

    void make_dataset()
    {
        check(cuvsDatasetMakePaddedView(resources.on(stream), upload_rows(), &dataset.handle),
              "taking the rows");
    }
    void read_degree()
    {
        check(cuvsCagraIndexGetGraphDegree(index.handle, &degree), "describing the index");
    }

    void build() override
    {
        Owned<cuvsCagraIndexParams_t, cuvsCagraIndexParamsDestroy> building(
            cuvsCagraIndexParamsCreate);
        building.handle->metric = distance();
        building.handle->graph_degree = parameters.graph_degree;
        building.handle->intermediate_graph_degree = parameters.intermediate_graph_degree;
        building.handle->build_algo = static_cast<cuvsCagraGraphBuildAlgo>(parameters.build_algo);
        make_dataset();
        check(cuvsCagraBuild(resources.on(stream), building.handle, dataset.handle, index.handle),
              "building");
        read_degree();
    }

    /* The file holds the graph alone, as the base is at hand when it is loaded. */
    void save(const char *path) override
    {
        check(cuvsCagraSerializeGraph(resources.on(stream), path, index.handle), "saving");
    }
    void load(const char *path) override
    {
        int64_t size = 0;
        check(cuvsCagraDeserializeGraph(resources.on(stream), path, index.handle), "loading");
        check(cuvsCagraIndexGetSize(index.handle, &size), "describing the index");
        shim::require_equal(size, base.rows, "rows");
        make_dataset();
        check(cuvsCagraUpdateDataset(resources.on(stream), dataset.handle, index.handle),
              "attaching the rows");
        read_degree();
    }

    void tune(const void *values) override
    {
        parameters = *static_cast<const Parameters *>(values);
    }

    void search(cuvsResources_t own, DLManagedTensor *queries, DLManagedTensor *ids,
                DLManagedTensor *distances, cuvsFilter filter) const override
    {
        cuvsCagraSearchParams settings = *searching.handle;
        settings.itopk_size = std::max<uint64_t>(parameters.itopk_size, ids->dl_tensor.shape[1]);
        settings.search_width = parameters.search_width;
        check(cuvsCagraSearch(own, &settings, index.handle, queries, ids, distances, filter),
              "searching");
    }

    void describe(vb_index_facts &facts) const override
    {
        CuvsIndex::describe(facts);
        facts.bytes += base.rows * degree * sizeof(uint32_t);
        facts.effort = "itopk_size";
        facts.effort_max = MAX_ITOPK;
    }
};

Index *make_index(const vb_engine_setup &setup, const Parameters &parameters)
{
    require_degrees(parameters.graph_degree, parameters.intermediate_graph_degree);
    return new Cagra(setup, parameters);
}

} // namespace

vb_engine cagra_engine()
{
    static const vb_option options[] = {
        {.name = "scan",
         .type = VB_OPTION_CHOICE,
         .offset = offsetof(Parameters, scan),
         .choices = precision_names,
         .fallback = "float32",
         .help = "the type that rows and queries are converted to"},
        count_option("graph_degree", offsetof(Parameters, graph_degree), 2, 224, "64",
                     "edges from each node"),
        count_option("intermediate_graph_degree", offsetof(Parameters, intermediate_graph_degree),
                     2, 1024, "128", "near nodes among which those edges are chosen"),
        {.name = "build_algo",
         .type = VB_OPTION_CHOICE,
         .offset = offsetof(Parameters, build_algo),
         .choices = build_algorithms,
         .fallback = "auto",
         .help = "how those near nodes are found"},
        itopk_option(offsetof(Parameters, itopk_size), MAX_ITOPK),
        search_width_option(offsetof(Parameters, search_width), 64, "1"),
        buffers_option,
        streams_option,
        {},
    };
    return complete_engine({.name = GPU_NAME("cuvs-cagra"),
                            .summary = "cuVS's CAGRA graph on a GPU",
                            .options = options,
                            .params_size = sizeof(Parameters),
                            .create = create<Parameters, make_index>},
                           true);
}

} // namespace gpu
