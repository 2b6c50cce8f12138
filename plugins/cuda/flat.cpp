/* The `cuda-flat` engine: exact search by int8 codes, or plain products from cuBLAS. */
#include <bit>

#include "cuda/blas.h"
#include "cuda/plugin.h"
#include "cuda/searcher.h"

namespace gpu
{
namespace
{

constexpr uint64_t PRODUCT_BYTES = uint64_t{2} << 30;
constexpr uint64_t ROWS_PER_PRODUCT = 1 << 18; /* keeps a matrix's elements within an int */

struct Parameters {
    Sharing sharing;
    Precision scan;
};

struct CodedIndex : Index {
    using Index::Index;
    CodedRows rows;

    void build() override
    {
        require_at_most(base.dim, MAX_DIM, "dimensions");
        transfer_seconds = rows.upload({base}, setup.metric, stream);
        rows.encode(setup.metric, stream);
    }
    void describe(vb_index_facts &facts) const override
    {
        facts.exact = true;
        facts.bytes = rows.bytes();
        facts.scanned = "int8";
        facts.version = VB_VERSION;
    }
    std::unique_ptr<Client> make_client() override;
};

struct CodedClient : Client {
    Searcher searcher;

    void search(const vb_search &call, const Stream &stream) override
    {
        searcher.passing().set(call.filter, owner->base.rows);
        searcher.search_exactly(static_cast<CodedIndex *>(owner)->rows, {*call.queries}, call.k,
                                stream, ids_into(call));
    }
    void release_buffers() override
    {
        searcher.release_buffers();
    }
};

std::unique_ptr<Client> CodedIndex::make_client()
{
    return std::make_unique<CodedClient>();
}

struct PlainIndex : Index {
    ConvertedRows rows;

    PlainIndex(const vb_engine_setup &given, const Parameters &parameters)
        : Index(given, parameters.sharing)
    {
        rows.conversion = {parameters.scan, setup.metric, static_cast<uint32_t>(setup.dim)};
        libraries += ", " + Blas::version();
    }
    void build() override
    {
        require_at_most(base.dim, MAX_DIM, "dimensions");
        transfer_seconds = rows.upload(base, setup.metric == VB_L2, stream);
    }
    void describe(vb_index_facts &facts) const override
    {
        facts.exact = rows.conversion.precision == Precision::FLOAT32;
        facts.bytes = rows.values.bytes() + rows.half_squares.bytes();
        facts.scanned = rows.conversion.name();
        facts.version = VB_VERSION;
    }
    std::unique_ptr<Client> make_client() override;
};

struct PlainClient : Client {
    Searcher searcher;
    Blas blas;
    Array<char> converted;
    Array<float> products;

    /* Of every query with every row, whether or not it passes. */
    Scorer multiply(Floats queries, uint64_t pitch, const Stream &stream)
    {
        const ConvertedRows &rows = static_cast<PlainIndex *>(owner)->rows;
        const Conversion &conversion = rows.conversion;
        const cudaDataType type =
            conversion.precision == Precision::FLOAT16 ? CUDA_R_16F : CUDA_R_32F;
        convert(conversion, queries.values, queries.count,
                converted.reserve(queries.count * conversion.row_bytes()), nullptr, stream);
        products.reserve(queries.count * pitch);
        for (uint64_t first = 0; first < owner->base.rows; first += ROWS_PER_PRODUCT)
            blas.multiply(
                {static_cast<int64_t>(std::min(ROWS_PER_PRODUCT, owner->base.rows - first)),
                 queries.count,
                 conversion.pitch(),
                 {rows.values.data() + first * conversion.row_bytes(), type, true,
                  conversion.pitch()},
                 {converted.data(), type, false, conversion.pitch()},
                 {products.data() + first, CUDA_R_32F, false, static_cast<int64_t>(pitch)}},
                stream);
        return {.ranking = Ranking::PRODUCTS,
                .products = products.data(),
                .half_squares = rows.half_squares.data(),
                .product_pitch = pitch};
    }

    void search(const vb_search &call, const Stream &stream) override
    {
        searcher.passing().set(call.filter, owner->base.rows);
        const ListSizes sizes = ListSizes::for_scan(call.k, searcher.passing().count());
        const uint64_t pitch = round_up(owner->base.rows, 4);
        const auto slice = static_cast<uint32_t>(std::clamp<uint64_t>(
            std::bit_floor(PRODUCT_BYTES / sizeof(float) / pitch), 1, sizes.slice()));
        auto rank = [&](Floats queries, const Lists &lists) {
            searcher.scan_in_stages(multiply(queries, pitch, stream), lists, stream);
        };
        searcher.search(
            {*call.queries, static_cast<PlainIndex *>(owner)->rows.conversion.largest()}, sizes,
            slice, stream, rank, ids_into(call));
    }
    void release_buffers() override
    {
        searcher.release_buffers();
        converted = {};
        products = {};
    }
};

std::unique_ptr<Client> PlainIndex::make_client()
{
    return std::make_unique<PlainClient>();
}

Index *make_index(const vb_engine_setup &setup, const Parameters &parameters)
{
    if (parameters.scan == Precision::INT8)
        return new CodedIndex(setup, parameters.sharing);
    return new PlainIndex(setup, parameters);
}

} // namespace

vb_engine flat_engine()
{
    static const vb_option options[] = {
        {.name = "scan",
         .type = VB_OPTION_CHOICE,
         .offset = offsetof(Parameters, scan),
         .choices = precision_names,
         .fallback = "int8",
         .help = "int8 screens rows and scores the rest exactly; the others rank by cuBLAS alone"},
        buffers_option,
        streams_option,
        {},
    };
    return complete_engine({.name = GPU_NAME("cuda-flat"),
                            .summary = "exact search on a GPU",
                            .options = options,
                            .params_size = sizeof(Parameters),
                            .create = create<Parameters, make_index>},
                           false);
}

} // namespace gpu
