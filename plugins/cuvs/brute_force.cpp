/* The `cuvs-flat` engine. */
#include <chrono>
#include <cuvs/neighbors/brute_force.h>

#include "cuvs/library.h"

namespace gpu
{
namespace
{

struct Parameters {
    Sharing sharing;
    Precision scan;
};

class BruteForce : public CuvsIndex
{
    using CuvsIndex::CuvsIndex;
    Owned<cuvsBruteForceIndex_t, cuvsBruteForceIndexDestroy> index{cuvsBruteForceIndexCreate};

    void build() override
    {
        check(cuvsBruteForceBuild(resources.on(stream), upload_rows(), distance(), 0, index.handle),
              "building");
    }
    void save(const char *path) override
    {
        check(cuvsBruteForceSerialize(resources.on(stream), path, index.handle), "saving");
    }

    /* The file holds the rows, so loading it is all transfer. */
    void load(const char *path) override
    {
        const auto start = std::chrono::steady_clock::now();
        check(cuvsBruteForceDeserialize(resources.on(stream), path, index.handle), "loading");
        stream.wait();
        transfer_seconds =
            std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        /* cuVS would not notice queries of the other type. */
        shim::require_equal(index.handle->dtype.bits, uint64_t{8} * rows.conversion.element_bytes(),
                            "bits in a value");
    }
    void search(cuvsResources_t own, DLManagedTensor *queries, DLManagedTensor *ids,
                DLManagedTensor *distances, cuvsFilter filter) const override
    {
        check(cuvsBruteForceSearch(own, index.handle, queries, ids, distances, filter),
              "searching");
    }
    void describe(vb_index_facts &facts) const override
    {
        CuvsIndex::describe(facts);
        facts.exact = rows.conversion.precision == Precision::FLOAT32;
    }
};

Index *make_index(const vb_engine_setup &setup, const Parameters &parameters)
{
    return new BruteForce(setup, parameters.sharing, parameters.scan);
}

} // namespace

vb_engine brute_force_engine()
{
    static const char *const floats[] = {precision_names[0], precision_names[1], nullptr};
    static const vb_option options[] = {
        {.name = "scan",
         .type = VB_OPTION_CHOICE,
         .offset = offsetof(Parameters, scan),
         .choices = floats,
         .fallback = "float32",
         .help = "the type that rows and queries are converted to"},
        buffers_option,
        streams_option,
        {},
    };
    return complete_engine({.name = GPU_NAME("cuvs-flat"),
                            .summary = "cuVS's brute-force search on a GPU",
                            .options = options,
                            .params_size = sizeof(Parameters),
                            .create = create<Parameters, make_index>},
                           true);
}

} // namespace gpu
