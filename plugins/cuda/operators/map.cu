/* The elementwise operators and cross-entropy, for any strides. */
#include <vector>

#include "cuda/operators/elements.cuh"

namespace gpu
{
namespace
{

constexpr uint32_t THREADS = 256, MAX_PARTIAL_SUMS = 2048;
constexpr int OPERANDS = 5, TILE = 64;

struct Axis {
    int64_t size, strides[OPERANDS];
};

/* The fewest axes that describe all operands, the output's densest first. */
struct Space {
    Axis axes[VB_MAX_RANK];
    int rank;
    void *data[OPERANDS]; /* NULL for one that is not read or written */

    /* Of a position among the axes from `first` on. */
    template <int COUNT>
    __device__ void add_offsets(int first, int64_t position, int64_t (&offsets)[COUNT]) const
    {
        for (int axis = first; axis < rank; axis++) {
            const int64_t rest = axis + 1 < rank ? position / axes[axis].size : 0;
            UNROLL
            for (int i = 0; i < COUNT; i++)
                offsets[i] += (position - rest * axes[axis].size) * axes[axis].strides[i];
            position = rest;
        }
    }
    __host__ __device__ int64_t positions(int first) const
    {
        int64_t count = 1;
        for (int axis = first; axis < rank; axis++)
            count *= axes[axis].size;
        return count;
    }
};

/* The shape is that of the first input. An operand of lower rank repeats, as pos_weight does. */
Space make_space(const vb_tensor *tensors, const bool (&used)[OPERANDS])
{
    Space space = {};
    std::vector<Axis> axes;
    for (int from_end = 1; from_end <= tensors[1].rank; from_end++) {
        Axis axis = {size_from_end(tensors[1], from_end)};
        for (int i = 0; i < OPERANDS; i++)
            axis.strides[i] = used[i] ? stride_from_end(tensors[i], from_end) : 0;
        if (axis.size != 1)
            axes.push_back(axis);
    }
    std::stable_sort(axes.begin(), axes.end(), [](const Axis &a, const Axis &b) {
        return std::abs(a.strides[0]) < std::abs(b.strides[0]);
    });
    for (const Axis &axis : axes) {
        Axis &last = space.axes[std::max(space.rank - 1, 0)];
        bool continues = space.rank > 0;
        for (int i = 0; i < OPERANDS; i++)
            continues = continues && axis.strides[i] == last.size * last.strides[i];
        if (continues)
            last.size *= axis.size;
        else
            space.axes[space.rank++] = axis;
    }
    if (!space.rank)
        space.axes[space.rank++].size = 1;
    for (int i = 0; i < OPERANDS; i++)
        space.data[i] = used[i] ? tensors[i].data : nullptr;
    return space;
}

template <typename Real> __device__ Real sigmoid(Real x)
{
    return 1 / (1 + std::exp(-x));
}

/* Sets every element of a pack. The choice of formula stays outside the loop over them. */
template <typename T, typename Each> __device__ Pack<T> make_pack(const Each &each)
{
    Pack<T> pack;
    UNROLL
    for (int i = 0; i < PACK<T>; i++)
        pack.set(i, each(i));
    return pack;
}

template <typename T>
__device__ __forceinline__ Pack<T> apply(Formula formula, const Pack<T> &a, const Pack<T> &b,
                                         const Pack<T> &c, Wide<T> value)
{
    if (formula == Formula::ADD)
        return make_pack<T>([&](int i) { return a[i] + b[i]; });
    if (formula == Formula::ONES || formula == Formula::ZEROS)
        return make_pack<T>([&](int) { return formula == Formula::ONES; });
    if constexpr (!std::is_integral_v<T>)
        switch (formula) {
        case Formula::SUB:
            return make_pack<T>([&](int i) { return a[i] - b[i]; });
        case Formula::MUL:
            return make_pack<T>([&](int i) { return a[i] * b[i]; });
        case Formula::SWIGLU:
            return make_pack<T>([&](int i) { return a[i] * (b[i] * sigmoid(b[i])); });
        case Formula::SIGMOID:
            return make_pack<T>([&](int i) { return sigmoid(a[i]); });
        case Formula::SILU:
            return make_pack<T>([&](int i) { return a[i] * sigmoid(a[i]); });
        case Formula::ATANH:
            return make_pack<T>([&](int i) { return std::atanh(a[i]); });
        case Formula::RECIPROCAL:
            return make_pack<T>([&](int i) { return 1 / a[i]; });
        case Formula::ADDCMUL:
            return make_pack<T>([&](int i) { return a[i] + value * b[i] * c[i]; });
        default:
            return make_pack<T>([&](int i) {
                Wide<T> capped = a[i] < c[i] ? a[i] : c[i];
                return capped > b[i] ? capped : b[i];
            });
        }
    return a;
}

/* One pack's place in each of the first COUNT operands. */
template <typename T, int COUNT> struct Spot {
    const Space &space;
    int64_t offsets[COUNT] = {}, at;

    __device__ Spot(const Space &within, int64_t pack) : space(within)
    {
        const int64_t packs = divide_up(space.axes[0].size, PACK<T>);
        const int64_t line = space.rank > 1 ? pack / packs : 0;
        at = (pack - line * packs) * PACK<T>;
        space.add_offsets(1, line, offsets);
    }
    __device__ Line<T> line(int i) const
    {
        return {static_cast<T *>(space.data[i]) + offsets[i], space.axes[0].strides[i],
                space.axes[0].size};
    }
    __device__ Pack<T> read(int i) const
    {
        return space.data[i] ? line(i).read(at) : Pack<T>();
    }
};

template <typename T> int64_t count_packs(const Space &space)
{
    return divide_up(space.axes[0].size, PACK<T>) * space.positions(1);
}

/* Registers are capped so that enough threads, and so enough reads, are in flight. */
template <typename T>
__global__ void __launch_bounds__(THREADS, 6)
    map_packs(Formula formula, const __grid_constant__ Space space, int64_t packs, float value)
{
    for (int64_t pack = grid_thread(); pack < packs; pack += grid_threads()) {
        const Spot<T, 4> spot(space, pack);
        const Pack<T> a = spot.read(1), b = spot.read(2), c = spot.read(3);
        spot.line(0).write(spot.at, apply(formula, a, b, c,
                                          static_cast<Wide<T>>(std::is_integral_v<T> ? 0 : value)));
    }
}

/* A copy whose source is dense along axis 1 and whose target along axis 0. Tiles pass through
 * shared memory, so that both sides are walked in order. */
template <typename T>
__global__ void transpose_tiles(const __grid_constant__ Space space, int64_t tiles)
{
    constexpr int WIDTH = sizeof(T) < 4 ? TILE : TILE / 2;
    __shared__ T tile[WIDTH][WIDTH + 1];
    const Axis &x = space.axes[0], &y = space.axes[1];
    const int64_t across = divide_up(x.size, WIDTH), down = divide_up(y.size, WIDTH);
    for (int64_t number = blockIdx.x; number < tiles; number += gridDim.x) {
        const int64_t left = number % across * WIDTH, top = number / across % down * WIDTH;
        int64_t offsets[2] = {left * x.strides[0] + top * y.strides[0],
                              left * x.strides[1] + top * y.strides[1]};
        space.add_offsets(2, number / across / down, offsets);
        T *to = static_cast<T *>(space.data[0]) + offsets[0];
        const T *from = static_cast<const T *>(space.data[1]) + offsets[1];
        const int inner = threadIdx.x % WIDTH;
        UNROLL
        for (int step = 0; step < WIDTH; step += THREADS / WIDTH) {
            const int outer = step + threadIdx.x / WIDTH;
            if (left + outer < x.size && top + inner < y.size)
                tile[outer][inner] = from[outer * x.strides[1] + inner * y.strides[1]];
        }
        __syncthreads();
        UNROLL
        for (int step = 0; step < WIDTH; step += THREADS / WIDTH) {
            const int outer = step + threadIdx.x / WIDTH;
            if (left + inner < x.size && top + outer < y.size)
                to[inner * x.strides[0] + outer * y.strides[0]] = tile[inner][outer];
        }
        __syncthreads();
    }
}

template <typename T> void launch_map(Formula formula, Space space, const Job &job)
{
    if constexpr (std::is_integral_v<T>) {
        constexpr int width = sizeof(T) < 4 ? TILE : TILE / 2;
        Axis *axes = space.axes,
             *dense = std::find_if(axes, axes + space.rank,
                                   [](const Axis &axis) { return axis.strides[1] == 1; });
        if (formula == Formula::COPY && dense != axes && dense != axes + space.rank &&
            std::min(axes->size, dense->size) >= width / 4) {
            std::swap(axes[1], *dense);
            int64_t tiles = divide_up(axes[0].size, width) * divide_up(axes[1].size, width) *
                            space.positions(2);
            return launch(transpose_tiles<T>, {blocks_for(tiles, 1), THREADS}, job.stream, space,
                          tiles);
        }
    }
    const int64_t packs = count_packs<T>(space);
    launch(map_packs<T>, {blocks_for(packs, THREADS), THREADS}, job.stream, formula, space, packs,
           static_cast<float>(job.attributes[0].value));
}

/* -ln s(x) is softplus(-x), and -ln(1 - s(x)) is softplus(x). */
template <typename T>
__global__ void cross_entropy_packs(const __grid_constant__ Space space, int64_t packs,
                                    double *partial_sums)
{
    double sum = 0;
    for (int64_t pack = grid_thread(); pack < packs; pack += grid_threads()) {
        const Spot<T, OPERANDS> spot(space, pack);
        const Pack<T> x = spot.read(1), target = spot.read(2), weight = spot.read(3),
                      positive = spot.read(4);
        Pack<T> losses;
        float own = 0;
        UNROLL
        for (int i = 0; i < PACK<T>; i++) {
            const float rest = log1pf(expf(-fabsf(x[i])));
            const float loss =
                (space.data[3] ? weight[i] : 1) *
                ((space.data[4] ? positive[i] : 1) * target[i] * (greater(-x[i], 0.0F) + rest) +
                 (1 - target[i]) * (greater(x[i], 0.0F) + rest));
            losses.set(i, loss);
            own += spot.at + i < space.axes[0].size ? loss : 0;
        }
        sum += own;
        if (space.data[0])
            spot.line(0).write(spot.at, losses);
    }
    if (!partial_sums)
        return;
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        partial_sums[blockIdx.x] = sum;
}

__global__ void finish_sum(const double *partial_sums, uint32_t count, double divisor,
                           AnyFloats out)
{
    double sum = 0;
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x)
        sum += partial_sums[i];
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        out.set(0, static_cast<float>(sum / divisor));
}

void cross_entropy(const Job &job)
{
    const vb_tensor *t = job.tensors;
    const bool is_mean = job.attributes[0].value == 1, is_reduced = job.attributes[0].value != 0;
    const Space space = make_space(t, {!is_reduced, true, true, !!t[3].name, !!t[4].name});
    double *partial_sums = is_reduced ? job.workspace<double>(MAX_PARTIAL_SUMS) : nullptr;
    uint32_t blocks = 0;
    with_float_type(t[1].type, [&]<typename T>(T) {
        if constexpr (!std::is_same_v<T, double>) {
            const int64_t packs = count_packs<T>(space);
            blocks =
                std::min(blocks_for(packs, THREADS), is_reduced ? MAX_PARTIAL_SUMS : UINT32_MAX);
            launch(cross_entropy_packs<T>, {blocks, THREADS}, job.stream, space, packs,
                   partial_sums);
        }
    });
    if (is_reduced)
        launch(finish_sum, {1, THREADS}, job.stream, partial_sums, blocks,
               is_mean ? static_cast<double>(element_count(t[1])) : 1, {t[0].data, t[0].type});
}

} // namespace

/* A copy moves bits, so it takes every type as the whole numbers of its size. */
void map(Formula formula, const Job &job)
{
    if (formula == Formula::CROSS_ENTROPY)
        return cross_entropy(job);
    const vb_tensor *t = job.tensors;
    const vb_element type = t[0].type;
    const bool reads = formula != Formula::ONES && formula != Formula::ZEROS;
    const Space space = make_space(t, {true, reads, !!t[2].name, !!t[3].name, false});
    if (type <= VB_ELEMENT_F64 && formula != Formula::COPY)
        with_float_type(type, [&]<typename T>(T) { launch_map<T>(formula, space, job); });
    else if (type == VB_ELEMENT_I8 || type == VB_ELEMENT_BOOL)
        launch_map<uint8_t>(formula, space, job);
    else if (type == VB_ELEMENT_F32 || type == VB_ELEMENT_I32)
        launch_map<uint32_t>(formula, space, job);
    else if (type == VB_ELEMENT_F64 || type == VB_ELEMENT_I64)
        launch_map<uint64_t>(formula, space, job);
    else
        launch_map<uint16_t>(formula, space, job);
}

} // namespace gpu
