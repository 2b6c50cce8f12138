#include "faiss/build.h"

#include <numeric>
#include <random>
#include <vector>

#include "shim.h"

namespace
{

constexpr uint64_t block_floats = 16 << 20;

template <typename Value> void widen(const void *row, size_t dim, float *floats)
{
    std::copy_n(static_cast<const Value *>(row), dim, floats);
}

void read_row(const vb_matrix &base, uint64_t row, bool normalize, float *floats)
{
    const void *values = vb_matrix_row(&base, row);
    switch (base.dtype) {
    case VB_FLOAT32:
        widen<float>(values, base.dim, floats);
        break;
    case VB_UINT8:
        widen<uint8_t>(values, base.dim, floats);
        break;
    case VB_INT8:
        widen<int8_t>(values, base.dim, floats);
        break;
    case VB_INT32:
        widen<int32_t>(values, base.dim, floats);
        break;
    default:
        throw shim::Refusal(VB_ERROR_UNSUPPORTED, "rows must be float32, uint8, int8 or int32");
    }
    if (normalize)
        shim::normalize(floats, base.dim, floats);
}

bool can_borrow(const vb_matrix &base, const BuildPlan &plan)
{
    return !plan.normalize && base.dtype == VB_FLOAT32 && base.stride == base.dim * sizeof(float);
}

/* Takes one row from each of `count` equal stretches of the base. */
void train(faiss::Index &index, const vb_matrix &base, const BuildPlan &plan)
{
    /* The nudge makes 0.29 of 100 rows 29, although the double is just below 0.29. */
    auto count = static_cast<uint64_t>(base.rows * plan.train_ratio * (1 + 0x1p-50));
    count = std::clamp<uint64_t>(count, 1, base.rows);
    if (count == base.rows && can_borrow(base, plan))
        return index.train(static_cast<int64_t>(count), static_cast<const float *>(base.data));
    auto start_of = [&](uint64_t stretch) {
        return static_cast<uint64_t>(static_cast<__uint128_t>(base.rows) * stretch / count);
    };
    std::mt19937_64 random(plan.seed);
    std::vector<float> sample(count * base.dim);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t row = start_of(i) + random() % (start_of(i + 1) - start_of(i));
        read_row(base, row, plan.normalize, &sample[i * base.dim]);
    }
    index.train(static_cast<int64_t>(count), sample.data());
}

void add(const Parts &parts, uint64_t first, uint64_t count, const float *rows)
{
    if (!parts.id_map)
        return parts.whole->add(static_cast<int64_t>(count), rows);
    std::vector<int64_t> ids(count);
    std::iota(ids.begin(), ids.end(), first);
    parts.whole->add_with_ids(static_cast<int64_t>(count), rows, ids.data());
}

} // namespace

void build_index(const Parts &parts, const vb_matrix &base, const BuildPlan &plan)
{
    if (base.rows == 0)
        throw shim::Refusal(VB_ERROR_FAILED, "the base has no rows");
    if (!parts.whole->is_trained)
        train(*parts.whole, base, plan);

    /* Some indexes, such as NSG, take all their rows in one call. */
    bool in_blocks = parts.ivf || parts.hnsw || dynamic_cast<faiss::IndexFlat *>(parts.core);
    bool borrow = can_borrow(base, plan);
    uint64_t batch = borrow || !in_blocks ? base.rows : block_floats / base.dim + 1;
    batch = std::min(plan.add_batch ? plan.add_batch : batch, base.rows);
    std::vector<float> block(borrow ? 0 : batch * base.dim);
    for (uint64_t first = 0; first < base.rows; first += batch) {
        uint64_t count = std::min(batch, base.rows - first);
        for (uint64_t i = 0; !borrow && i < count; i++)
            read_row(base, first + i, plan.normalize, &block[i * base.dim]);
        add(parts, first, count,
            borrow ? static_cast<const float *>(vb_matrix_row(&base, first)) : block.data());
    }
}
