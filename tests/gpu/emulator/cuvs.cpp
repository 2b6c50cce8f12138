/* The part of cuVS that the plug-in calls. Both indexes scan every row. It keeps the real
 * library's defaults and refusals, and aborts on the mistakes that the real one lets pass.
 * EMULATED_CUVS_MINOR changes the version that it reports. */
#include <algorithm>
#include <atomic>
#include <cfloat>
#include <cuda_fp16.h>
#include <cuvs/neighbors/brute_force.h>
#include <cuvs/neighbors/cagra.h>
#include <cuvs/version_config.h>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <vector>

#include "emulator.h"

using emulator::require;

namespace
{

thread_local std::string last_error;
std::atomic<bool> has_pool;

struct Resources {
    cudaStream_t stream = nullptr;
    std::atomic<bool> is_busy = false;
    bool was_used = false;
};

struct Rows {
    void *data;
    DLDataType type;
    int64_t count, dim;

    size_t bytes() const
    {
        return count * dim * type.bits / 8;
    }
    float at(int64_t row, int64_t i) const
    {
        return type.bits == 32   ? static_cast<float *>(data)[row * dim + i]
               : type.bits == 16 ? __half2float(static_cast<__half *>(data)[row * dim + i])
                                 : static_cast<int8_t *>(data)[row * dim + i];
    }
};

struct Dataset {
    Rows rows;
    int users = 0;
};

/* Also its file, which a brute-force index follows with the rows. */
struct Index {
    Rows rows; /* borrowed, unless it was loaded with them */
    cuvsDistanceType metric;
    int64_t degree;
    bool owns_rows;
    Dataset *dataset;
};

void expect(bool holds, const char *complaint)
{
    if (!holds)
        throw std::runtime_error(complaint);
}

template <typename Work> cuvsError_t attempt(const Work &work)
{
    try {
        work();
        last_error.clear();
        return CUVS_SUCCESS;
    } catch (const std::exception &failure) {
        last_error = std::string(failure.what()) + "\nObtained 2 stack frames\n#1 ...\n#2 ...";
        return CUVS_ERROR;
    }
}

template <typename Work> cuvsError_t attempt_on(cuvsResources_t handle, const Work &work)
{
    auto *resources = reinterpret_cast<Resources *>(handle);
    require(!resources->is_busy.exchange(true), "threads must not share cuVS's resources");
    cuvsError_t status = attempt([&] { work(resources->stream); });
    resources->was_used = true;
    resources->is_busy = false;
    return status;
}

bool is(DLDataType type, int code, int bits)
{
    return type.code == code && type.bits == bits && type.lanes == 1;
}

Rows rows_of(const DLManagedTensor *managed, int axes = 2)
{
    const DLTensor &tensor = managed->dl_tensor;
    expect(tensor.ndim == axes && !tensor.strides, "a tensor must be dense, and of the right rank");
    const Rows rows = {tensor.data, tensor.dtype, tensor.shape[0], axes == 2 ? tensor.shape[1] : 1};
    require(!tensor.byte_offset, "cuVS ignores byte_offset");
    require(tensor.device.device_type == kDLCUDA &&
                emulator::is_device_memory(rows.data, rows.bytes()),
            "a tensor must be on the device");
    return rows;
}

template <typename Handle> Index &index_of(Handle handle)
{
    expect(handle->addr, "the index is not built");
    return *reinterpret_cast<Index *>(handle->addr);
}

template <typename Handle> void set_index(Handle handle, const Index &index)
{
    *handle = {reinterpret_cast<uintptr_t>(new Index(index)), index.rows.type};
}

template <typename Handle> cuvsError_t destroy_index(Handle handle)
{
    const std::unique_ptr<Index> index(reinterpret_cast<Index *>(handle->addr));
    if (index && index->owns_rows)
        cudaFree(index->rows.data);
    if (index && index->dataset)
        index->dataset->users--;
    delete handle;
    return CUVS_SUCCESS;
}

/* A short list ends with ids past the base or, from brute force, with a real one at FLT_MAX. */
void answer(const Index &index, const Rows &queries, int64_t query, const uint32_t *bits,
            const Rows &ids, const Rows &distances)
{
    std::vector<std::pair<float, int64_t>> ranked;
    for (int64_t row = 0; row < index.rows.count; row++) {
        if (bits && !(bits[row / 32] >> row % 32 & 1))
            continue;
        float key = 0;
        for (int64_t i = 0; i < queries.dim; i++) {
            const float a = queries.at(query, i), b = index.rows.at(row, i);
            key += index.metric == L2Expanded ? (a - b) * (a - b) : -a * b;
        }
        ranked.emplace_back(key, row);
    }
    require(!ranked.empty(), "cuVS leaves its outputs as they were if no row passes");
    std::sort(ranked.begin(), ranked.end());
    ranked.resize(ids.dim, index.degree ? std::pair{1.0F, int64_t{UINT32_MAX}}
                                        : std::pair{FLT_MAX, int64_t{0}});
    for (int64_t i = 0; i < ids.dim; i++) {
        static_cast<int64_t *>(ids.data)[query * ids.dim + i] = ranked[i].second;
        static_cast<float *>(distances.data)[query * ids.dim + i] =
            index.metric == L2Expanded ? ranked[i].first : -ranked[i].first;
    }
}

void search(cudaStream_t stream, const Index &index, DLManagedTensor *asked,
            DLManagedTensor *neighbors, DLManagedTensor *scores, cuvsFilter filter)
{
    const Rows queries = rows_of(asked), ids = rows_of(neighbors), distances = rows_of(scores);
    require(has_pool, "searches allocate, so they need a memory pool");
    require(is(queries.type, index.rows.type.code, index.rows.type.bits),
            "cuVS does not notice queries of another type");
    expect(index.rows.data, "the index has no dataset");
    expect(queries.dim == index.rows.dim, "the queries' dimension differs");
    expect(is(ids.type, kDLInt, 64) && is(distances.type, kDLFloat, 32), "wrong type of output");
    expect(ids.count == queries.count && distances.bytes() * 2 == ids.bytes(),
           "wrong shape of output");
    expect(ids.dim <= index.rows.count, "k is more than the rows");
    expect(filter.type != BITMAP, "only bitsets are emulated");
    Rows bits = {};
    if (filter.type == BITSET) {
        bits = rows_of(reinterpret_cast<DLManagedTensor *>(filter.addr), 1);
        expect(is(bits.type, kDLUInt, 32) && bits.count == (index.rows.count + 31) / 32,
               "a bitset is one uint32 for 32 rows");
    }
    emulator::queue(stream, [=] {
        require(emulator::is_device_memory(index.rows.data, index.rows.bytes()),
                "the rows must outlive the index");
        for (int64_t query = 0; query < queries.count; query++)
            answer(index, queries, query, static_cast<uint32_t *>(bits.data), ids, distances);
    });
}

void save(cudaStream_t stream, const char *path, const Index &index, bool with_rows)
{
    std::vector<char> rows(with_rows ? index.rows.bytes() : 0);
    if (with_rows)
        cudaMemcpyAsync(rows.data(), index.rows.data, rows.size(), cudaMemcpyDeviceToHost, stream);
    cudaStreamSynchronize(stream);
    std::ofstream file(path, std::ios::binary);
    file.write(reinterpret_cast<const char *>(&index), sizeof index)
        .write(rows.data(), std::ssize(rows));
    expect(file.flush().good(), "cannot write the file");
}

Index load(cudaStream_t stream, const char *path, bool with_rows)
{
    Index index = {};
    std::ifstream file(path, std::ios::binary);
    expect(file.read(reinterpret_cast<char *>(&index), sizeof index).good(),
           "cannot read the file");
    index.rows.data = nullptr;
    index.dataset = nullptr;
    index.owns_rows = with_rows;
    if (with_rows) {
        std::vector<char> rows(index.rows.bytes());
        expect(file.read(rows.data(), std::ssize(rows)).good(), "the file is cut short");
        expect(cudaMalloc(&index.rows.data, rows.size()) == cudaSuccess,
               "std::bad_alloc: out_of_memory");
        cudaMemcpyAsync(index.rows.data, rows.data(), rows.size(), cudaMemcpyHostToDevice, stream);
    }
    return index;
}

void attach(Index &index, cuvsDataset_t handle)
{
    index.dataset = reinterpret_cast<Dataset *>(handle->addr);
    index.dataset->users++;
    index.rows = index.dataset->rows;
}

} // namespace

const char *cuvsGetLastErrorText()
{
    return last_error.empty() ? nullptr : last_error.c_str();
}

cuvsError_t cuvsVersionGet(uint16_t *major, uint16_t *minor, uint16_t *patch)
{
    const char *other = getenv("EMULATED_CUVS_MINOR");
    *major = CUVS_VERSION_MAJOR;
    *minor = other ? std::stoi(other) : CUVS_VERSION_MINOR;
    *patch = 0;
    return CUVS_SUCCESS;
}

cuvsError_t cuvsRMMAsyncMemoryResourceEnable()
{
    require(!has_pool.exchange(true), "a second pool would replace one that is in use");
    return CUVS_SUCCESS;
}

cuvsError_t cuvsResourcesCreate(cuvsResources_t *res)
{
    return attempt([&] { *res = reinterpret_cast<cuvsResources_t>(new Resources); });
}

cuvsError_t cuvsResourcesDestroy(cuvsResources_t res)
{
    return attempt([&] { delete reinterpret_cast<Resources *>(res); });
}

cuvsError_t cuvsStreamSet(cuvsResources_t res, cudaStream_t stream)
{
    auto *resources = reinterpret_cast<Resources *>(res);
    require(!resources->was_used, "cuVS's Thrust calls stay on a handle's first stream");
    return attempt([&] { resources->stream = stream; });
}

cuvsError_t cuvsBruteForceIndexCreate(cuvsBruteForceIndex_t *index)
{
    return attempt([&] { *index = new cuvsBruteForceIndex{}; });
}

cuvsError_t cuvsBruteForceIndexDestroy(cuvsBruteForceIndex_t index)
{
    return destroy_index(index);
}

cuvsError_t cuvsBruteForceBuild(cuvsResources_t res, DLManagedTensor *dataset,
                                cuvsDistanceType metric, float /*metric_arg*/,
                                cuvsBruteForceIndex_t index)
{
    return attempt_on(res, [&](cudaStream_t) {
        expect(dataset->dl_tensor.dtype.code == kDLFloat, "brute force takes float32 or float16");
        set_index(index, {rows_of(dataset), metric});
    });
}

cuvsError_t cuvsBruteForceSearch(cuvsResources_t res, cuvsBruteForceIndex_t index,
                                 DLManagedTensor *queries, DLManagedTensor *neighbors,
                                 DLManagedTensor *distances, cuvsFilter prefilter)
{
    return attempt_on(res, [&](cudaStream_t stream) {
        search(stream, index_of(index), queries, neighbors, distances, prefilter);
    });
}

cuvsError_t cuvsBruteForceSerialize(cuvsResources_t res, const char *filename,
                                    cuvsBruteForceIndex_t index)
{
    return attempt_on(res,
                      [&](cudaStream_t stream) { save(stream, filename, index_of(index), true); });
}

cuvsError_t cuvsBruteForceDeserialize(cuvsResources_t res, const char *filename,
                                      cuvsBruteForceIndex_t index)
{
    return attempt_on(res,
                      [&](cudaStream_t stream) { set_index(index, load(stream, filename, true)); });
}

cuvsError_t cuvsDatasetMakePaddedView(cuvsResources_t res, DLManagedTensor *dataset,
                                      cuvsDataset_t *padded_dataset)
{
    return attempt_on(res, [&](cudaStream_t) {
        const Rows rows = rows_of(dataset);
        expect(rows.dim * rows.type.bits % 128 == 0, "rows must be padded to 16 bytes");
        *padded_dataset = new cuvsDataset{reinterpret_cast<uintptr_t>(new Dataset{rows})};
    });
}

cuvsError_t cuvsDatasetDestroy(cuvsDataset_t dataset)
{
    const std::unique_ptr<Dataset> own(reinterpret_cast<Dataset *>(dataset->addr));
    require(!own->users, "a dataset must outlive its index");
    return attempt([&] { delete dataset; });
}

cuvsError_t cuvsCagraIndexParamsCreate(cuvsCagraIndexParams_t *params)
{
    return attempt([&] { *params = new cuvsCagraIndexParams{L2Expanded, 128, 64, IVF_PQ, 20}; });
}

cuvsError_t cuvsCagraIndexParamsDestroy(cuvsCagraIndexParams_t params)
{
    return attempt([&] { delete params; });
}

cuvsError_t cuvsCagraSearchParamsCreate(cuvsCagraSearchParams_t *params)
{
    return attempt(
        [&] { *params = new cuvsCagraSearchParams{.itopk_size = 64, .search_width = 1}; });
}

cuvsError_t cuvsCagraSearchParamsDestroy(cuvsCagraSearchParams_t params)
{
    return attempt([&] { delete params; });
}

cuvsError_t cuvsCagraIndexCreate(cuvsCagraIndex_t *index)
{
    return attempt([&] { *index = new cuvsCagraIndex{}; });
}

cuvsError_t cuvsCagraIndexDestroy(cuvsCagraIndex_t index)
{
    return destroy_index(index);
}

cuvsError_t cuvsCagraIndexGetSize(cuvsCagraIndex_t index, int64_t *size)
{
    return attempt([&] { *size = index_of(index).rows.count; });
}

cuvsError_t cuvsCagraIndexGetGraphDegree(cuvsCagraIndex_t index, int64_t *graph_degree)
{
    return attempt([&] { *graph_degree = index_of(index).degree; });
}

cuvsError_t cuvsCagraBuild(cuvsResources_t res, cuvsCagraIndexParams_t params,
                           cuvsDataset_t dataset, cuvsCagraIndex_t index)
{
    return attempt_on(res, [&](cudaStream_t) {
        const Rows &rows = reinterpret_cast<Dataset *>(dataset->addr)->rows;
        expect(rows.count > 1, "a graph needs two rows");
        const auto degree =
            static_cast<int64_t>(std::min(params->graph_degree, params->intermediate_graph_degree));
        set_index(index, {rows, params->metric, std::min(degree, rows.count - 1)});
        attach(index_of(index), dataset);
    });
}

cuvsError_t cuvsCagraUpdateDataset(cuvsResources_t res, cuvsDataset_t dataset,
                                   cuvsCagraIndex_t index)
{
    return attempt_on(res, [&](cudaStream_t) { attach(index_of(index), dataset); });
}

cuvsError_t cuvsCagraSearch(cuvsResources_t res, cuvsCagraSearchParams_t params,
                            cuvsCagraIndex_t index, DLManagedTensor *queries,
                            DLManagedTensor *neighbors, DLManagedTensor *distances,
                            cuvsFilter filter)
{
    return attempt_on(res, [&](cudaStream_t stream) {
        require(params->algo == AUTO && params->hashmap_mode == AUTO_HASH,
                "the C API's defaults are not CAGRA's best");
        expect(static_cast<size_t>(rows_of(neighbors).dim) <= (params->itopk_size + 31) / 32 * 32,
               "topk must not exceed itopk_size");
        search(stream, index_of(index), queries, neighbors, distances, filter);
    });
}

cuvsError_t cuvsCagraSerializeGraph(cuvsResources_t res, const char *filename,
                                    cuvsCagraIndex_t index)
{
    return attempt_on(res,
                      [&](cudaStream_t stream) { save(stream, filename, index_of(index), false); });
}

cuvsError_t cuvsCagraDeserializeGraph(cuvsResources_t res, const char *filename,
                                      cuvsCagraIndex_t index)
{
    return attempt_on(
        res, [&](cudaStream_t stream) { set_index(index, load(stream, filename, false)); });
}
