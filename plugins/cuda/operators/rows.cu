/* The operators that work along the last axis. A second pass over a line finds it in a cache. */
#include <cfloat>

#include "cuda/operators/elements.cuh"

namespace gpu
{
namespace
{

constexpr uint32_t ROPE_THREADS = 256;

/* A block to a line. The weights may be of another type. */
template <typename T>
__global__ void __launch_bounds__(MAX_THREADS)
    rms_norm_lines(Lines y, Lines x, Lines w, vb_element w_type, bool is_same_type, float epsilon)
{
    const int64_t width = x.sizes[0], step = int64_t{blockDim.x} * PACK<T>;
    for (int64_t line = blockIdx.x; line < x.count(); line += gridDim.x) {
        const Line<T> from = x.at<T>(line), to = y.at<T>(line);
        Wide<T> squares = 0;
        for (int64_t at = threadIdx.x * PACK<T>; at < width; at += 2 * step) {
            const Pack<T> near = from.read(at),
                          far = at + step < width ? from.read(at + step) : Pack<T>();
            UNROLL
            for (int i = 0; i < PACK<T>; i++)
                squares += near[i] * near[i] + far[i] * far[i];
        }
        const Wide<T> gain =
            1 / std::sqrt(block_sum(squares) / static_cast<Wide<T>>(width) + epsilon);
        for (int64_t at = threadIdx.x * PACK<T>; at < width; at += step) {
            Pack<T> pack = from.read(at);
            if (is_same_type) {
                const Pack<T> weights =
                    Line<T>{static_cast<T *>(w.data), w.strides[0], width}.read(at);
                UNROLL
                for (int i = 0; i < PACK<T>; i++)
                    pack.set(i, pack[i] * gain * weights[i]);
            } else {
                const AnyFloats weights = {w.data, w_type};
                UNROLL
                for (int i = 0; i < PACK<T>; i++)
                    if (at + i < width)
                        pack.set(i, pack[i] * gain *
                                        static_cast<Wide<T>>(weights[(at + i) * w.strides[0]]));
            }
            to.write(at, pack);
        }
    }
}

/* A block to a line. Each thread keeps a running maximum, and its sum on that scale. */
template <typename T>
__global__ void __launch_bounds__(MAX_THREADS) causal_softmax_lines(Lines y, Lines x)
{
    const int64_t width = x.sizes[0], step = int64_t{blockDim.x} * PACK<T>;
    for (int64_t line = blockIdx.x; line < x.count(); line += gridDim.x) {
        const int64_t visible = line % x.sizes[1] + 1 + width - x.sizes[1];
        const Line<T> from = x.at<T>(line), to = y.at<T>(line);
        float top = -FLT_MAX, sum = 0;
        for (int64_t at = threadIdx.x * PACK<T>; at < visible; at += step) {
            const Pack<T> pack = from.read(at);
            const float before = top;
            float values[PACK<T>];
            UNROLL
            for (int i = 0; i < PACK<T>; i++)
                top = greater(top, values[i] = at + i < visible ? pack[i] : -INFINITY);
            sum *= expf(before - top);
            UNROLL
            for (int i = 0; i < PACK<T>; i++)
                sum += expf(values[i] - top);
        }
        const float highest = block_max(top), gain = 1 / block_sum(sum * expf(top - highest));
        for (int64_t at = threadIdx.x * PACK<T>; at < width; at += step) {
            Pack<T> pack;
            if (at < visible) {
                pack = from.read(at);
                UNROLL
                for (int i = 0; i < PACK<T>; i++)
                    pack.set(i, at + i < visible ? expf(pack[i] - highest) * gain : 0);
            }
            to.write(at, pack);
        }
    }
}

struct Rope {
    Lines y, x, positions, sines, cosines;
    vb_element position_type;
    bool halves; /* pairs are half a line apart, rather than adjacent */

    __device__ int64_t position(int64_t line) const
    {
        const int64_t token = line / x.sizes[1], row = token / positions.sizes[0];
        const int64_t at =
            (token - row * positions.sizes[0]) * positions.strides[0] + row * positions.strides[1];
        return position_type == VB_ELEMENT_I64   ? static_cast<int64_t *>(positions.data)[at]
               : position_type == VB_ELEMENT_I32 ? static_cast<int32_t *>(positions.data)[at]
               : position_type == VB_ELEMENT_I16 ? static_cast<int16_t *>(positions.data)[at]
                                                 : static_cast<int8_t *>(positions.data)[at];
    }
};

/* A thread to a pack of pairs, which is two packs of values. */
template <typename T, bool HALVES>
__device__ void rotate(const Rope &rope, int64_t line, int64_t at)
{
    constexpr int N = PACK<T>;
    const int64_t pairs = rope.x.sizes[0] / 2, position = rope.position(line);
    auto table = [&](const Lines &lines) {
        return Line<T>{static_cast<T *>(lines.data) + position * lines.strides[1], lines.strides[0],
                       pairs}
            .read(at);
    };
    Line<T> from = rope.x.at<T>(line), to = rope.y.at<T>(line), first_from = from, first_to = to;
    first_from.count = first_to.count = HALVES ? pairs : from.count;
    const int64_t first = HALVES ? at : 2 * at, second = HALVES ? at + pairs : 2 * at + N;
    Pack<T> packs[2] = {first_from.read(first),
                        second < from.count ? from.read(second) : Pack<T>()};
    const Pack<T> sines = table(rope.sines), cosines = table(rope.cosines);
    UNROLL
    for (int i = 0; i < N; i++) {
        const int u = HALVES ? i : 2 * i, v = HALVES ? i + N : 2 * i + 1;
        const Wide<T> a = packs[u / N][u % N], b = packs[v / N][v % N];
        packs[u / N].set(u % N, a * cosines[i] - b * sines[i]);
        packs[v / N].set(v % N, a * sines[i] + b * cosines[i]);
    }
    first_to.write(first, packs[0]);
    to.write(second, packs[1]);
}

template <typename T> __global__ void rope_packs(Rope rope, int64_t packs_in_line)
{
    for (int64_t pack = grid_thread(); pack < packs_in_line * rope.x.count();
         pack += grid_threads()) {
        const int64_t line = pack / packs_in_line, at = (pack - line * packs_in_line) * PACK<T>;
        if (rope.halves)
            rotate<T, true>(rope, line, at);
        else
            rotate<T, false>(rope, line, at);
    }
}

template <typename T> Shape block_to_a_line(const Lines &lines)
{
    return {blocks_for(lines.count(), 1), threads_for_line(divide_up(lines.sizes[0], PACK<T>))};
}

} // namespace

void rms_norm(const Job &job)
{
    const vb_tensor *t = job.tensors;
    const Lines y(t[0]), x(t[1]), w(t[2]);
    with_float_type(t[1].type, [&]<typename T>(T) {
        launch(rms_norm_lines<T>, block_to_a_line<T>(x), job.stream, y, x, w, t[2].type,
               t[2].type == t[1].type, static_cast<float>(job.attributes[0].value));
    });
}

void causal_softmax(const Job &job)
{
    const Lines y(job.tensors[0]), x(job.tensors[1]);
    with_float_type(job.tensors[1].type, [&]<typename T>(T) {
        if constexpr (!std::is_same_v<T, double>)
            launch(causal_softmax_lines<T>, block_to_a_line<T>(x), job.stream, y, x);
    });
}

void rope(const Job &job)
{
    const vb_tensor *t = job.tensors;
    const Rope rope = {Lines(t[0]),
                       Lines(t[1]),
                       Lines(t[2]),
                       Lines(t[3]),
                       Lines(t[4]),
                       t[2].type,
                       job.attributes[0].value == 1};
    with_float_type(t[1].type, [&]<typename T>(T) {
        const int64_t packs_in_line = divide_up(rope.x.sizes[0] / 2, PACK<T>);
        launch(rope_packs<T>,
               {blocks_for(packs_in_line * rope.x.count(), ROPE_THREADS), ROPE_THREADS}, job.stream,
               rope, packs_in_line);
    });
}

} // namespace gpu
