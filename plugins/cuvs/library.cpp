#include "cuvs/library.h"

#include <cuvs/version_config.h>

namespace gpu
{
namespace
{

constexpr DLDataType FLOAT32 = {kDLFloat, 32, 1}, INT64 = {kDLInt, 64, 1},
                     UINT32 = {kDLUInt, 32, 1};

DLDataType type_of(const Conversion &conversion)
{
    return {static_cast<uint8_t>(conversion.precision == Precision::INT8 ? kDLInt : kDLFloat),
            static_cast<uint8_t>(8 * conversion.element_bytes()), 1};
}

/* Releases change the API under one library name, so only the headers' own will do. */
std::string start_library()
{
    uint16_t major = 0, minor = 0, patch = 0;
    check(cuvsVersionGet(&major, &minor, &patch), "reading the version");
    char version[32];
    snprintf(version, sizeof version, "%d.%02d.%d", major, minor, patch);
    if (major != CUVS_VERSION_MAJOR || minor != CUVS_VERSION_MINOR)
        throw shim::Refusal(VB_ERROR_UNSUPPORTED,
                            std::string("the library is cuVS ") + version +
                                ", but the plug-in was built for " CUVS_VERSION);
    /* Searches allocate, so they need a pool. This one takes only what is asked of it, and keeps
     * that, so the device's use of memory shows the peak. */
    check(cuvsRMMAsyncMemoryResourceEnable(), "making a memory pool");
    return version;
}

const std::string &library_version()
{
    static const std::string version = start_library();
    return version;
}

class CuvsClient : public Client
{
    struct Buffers {
        Array<float> queries, distances;
        Array<char> converted;
        Array<int64_t> ids;
        SentFilter sent;
        Array<uint32_t> bits;
    } buffers;
    Pinned<float> staged_queries, staged_distances;
    Pinned<int64_t> staged_ids;
    Resources resources;

    char *send_queries(const vb_matrix &queries, const Conversion &conversion, const Stream &stream)
    {
        const size_t values = queries.rows * queries.dim;
        HostRows{queries, conversion.largest()}.stage(0, queries.rows,
                                                      staged_queries.reserve(values));
        convert(conversion, stream.upload(buffers.queries, staged_queries.data(), values),
                queries.rows, buffers.converted.reserve(queries.rows * conversion.row_bytes()),
                nullptr, stream);
        return buffers.converted.data();
    }

    /* A short list is padded with ids past the base, or with any id at an extreme distance. */
    void keep_real_answers(const vb_search &call, size_t k) const
    {
        for (uint64_t query = 0; query < call.queries->rows; query++) {
            int64_t *to = call.ids + query * call.k;
            for (size_t i = query * k; i < (query + 1) * k; i++)
                if (static_cast<uint64_t>(staged_ids.data()[i]) < owner->base.rows &&
                    std::abs(staged_distances.data()[i]) < FLT_MAX)
                    *to++ = staged_ids.data()[i];
        }
    }

    void search(const vb_search &call, const Stream &stream) override
    {
        const auto &index = *static_cast<const CuvsIndex *>(owner);
        const Conversion conversion = index.rows.for_queries();
        const uint64_t count = call.queries->rows, k = std::min<uint64_t>(call.k, index.base.rows);
        const bool is_new = call.filter && buffers.sent.changes_to(call.filter, index.base.rows);
        /* Brute force would write no answers, and the last call's would pass for them. */
        if (call.filter && !buffers.sent.count())
            return;
        if (is_new)
            stream.upload(buffers.bits, buffers.sent.words().data(), buffers.sent.words().size());
        Tensor queries(send_queries(*call.queries, conversion, stream), type_of(conversion), count,
                       conversion.pitch());
        Tensor ids(buffers.ids.reserve(count * k), INT64, count, k);
        Tensor distances(buffers.distances.reserve(count * k), FLOAT32, count, k);
        Tensor bits(buffers.bits.data(), UINT32, buffers.sent.words().size());
        index.search(resources.on(stream), &queries.managed, &ids.managed, &distances.managed,
                     call.filter ? cuvsFilter{reinterpret_cast<uintptr_t>(&bits.managed), BITSET}
                                 : cuvsFilter{0, NO_FILTER});
        stream.download(staged_ids.reserve(count * k), buffers.ids.data(), count * k);
        stream.download(staged_distances.reserve(count * k), buffers.distances.data(), count * k);
        stream.wait();
        keep_real_answers(call, k);
    }

    void release_buffers() override
    {
        buffers = {};
    }
};

} // namespace

void check(cuvsError_t status, const char *doing)
{
    if (status == CUVS_SUCCESS)
        return;
    const char *text = cuvsGetLastErrorText();
    const std::string reason = text ? text : "no reason given";
    throw shim::Refusal(VB_ERROR_FAILED, std::string("cuVS: ") + doing + ": " +
                                             reason.substr(0, reason.find("\nObtained ")));
}

/* A handle's Thrust calls stay on the stream that they first met, where they would race with the
 * rest of a search. So another stream takes another handle. */
cuvsResources_t Resources::on(const Stream &stream)
{
    if (!owned || last != stream.handle()) {
        owned.emplace(cuvsResourcesCreate);
        check(cuvsStreamSet(owned->handle, stream.handle()), "choosing a stream");
        last = stream.handle();
    }
    return owned->handle;
}

Tensor::Tensor(void *data, DLDataType type, uint64_t rows, uint64_t columns)
    : shape{static_cast<int64_t>(rows), static_cast<int64_t>(columns)}
{
    managed.dl_tensor = {data, {kDLCUDA, 0}, columns ? 2 : 1, type, shape, nullptr, 0};
}

CuvsIndex::CuvsIndex(const vb_engine_setup &given, const Sharing &chosen, Precision precision)
    : Index(given, chosen), version(library_version())
{
    rows.conversion = {precision, setup.metric, static_cast<uint32_t>(setup.dim)};
    libraries += ", cuVS " + version;
}

std::unique_ptr<Client> CuvsIndex::make_client()
{
    return std::make_unique<CuvsClient>();
}

void CuvsIndex::describe(vb_index_facts &facts) const
{
    facts.bytes = base.rows * rows.conversion.row_bytes();
    facts.scanned = rows.conversion.name();
    facts.version = version.c_str();
}

DLManagedTensor *CuvsIndex::upload_rows()
{
    transfer_seconds = rows.upload(base, false, stream);
    view = std::make_unique<Tensor>(rows.values.data(), type_of(rows.conversion), base.rows,
                                    rows.conversion.pitch());
    return &view->managed;
}

} // namespace gpu

const vb_engine *const *vb_plugin_engines(void)
{
    static const vb_engine flat = gpu::brute_force_engine(), cagra = gpu::cagra_engine();
    static const vb_engine *const engines[] = {&flat, &cagra, nullptr};
    return engines;
}
