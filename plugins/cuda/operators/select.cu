/* The operators that choose indices: largest first, and ties to the lowest. A block to a line. */
#include "cuda/block.cuh"
#include "cuda/kernels.h"
#include "cuda/operators/elements.cuh"

namespace gpu
{
namespace
{

constexpr uint32_t GROUPS = 8, KEPT_GROUPS = 4, EXPERTS = GROUPS * WARP;

struct Values {
    AnyFloats all;
    int64_t first, stride;
    uint32_t count;

    __device__ Values(const Lines &lines, vb_element type, int64_t line)
        : all{lines.data, type}, first(lines.offset(line)), stride(lines.strides[0]),
          count(static_cast<uint32_t>(lines.sizes[0]))
    {
    }
    __device__ double operator[](uint32_t i) const
    {
        return all[first + i * stride];
    }
};

/* Their values are negated. NaN ranks last, since a list needs an order. */
__device__ void find_largest(const Values &x, uint32_t wanted, Scored *largest)
{
    Least<Scored> list = {largest, 0, wanted, static_cast<Scored *>(dynamic_shared())};
    for (uint32_t first = 0; first < x.count; first += blockDim.x) {
        const uint32_t i = first + threadIdx.x;
        const double value = i < x.count ? x[i] : 0;
        list.offer({value == value ? -value : INFINITY, i}, i < x.count);
    }
}

__device__ double weight(double value, double top, double temperature)
{
    return expf(static_cast<float>((value - top) / temperature));
}

__device__ double total_weight(const Values &x, double top, double temperature)
{
    double sum = 0;
    for (uint32_t i = threadIdx.x; i < x.count; i += blockDim.x)
        sum += weight(x[i], top, temperature);
    return block_sum(sum);
}

__device__ double total_weight(const Scored *largest, uint32_t count, double temperature)
{
    double sum = 0;
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x)
        sum += weight(-largest[i].distance, -largest[0].distance, temperature);
    return block_sum(sum);
}

struct Sampling {
    double random, top_p, temperature;
    uint32_t top_k;

    explicit Sampling(const vb_tensor &data, const vb_attribute *attributes)
        : random(attributes[0].value), top_p(attributes[1].value), temperature(attributes[3].value)
    {
        const bool is_greedy = random == 0 || top_p == 0 || temperature == 0;
        top_k = is_greedy ? 1
                          : static_cast<uint32_t>(std::min<double>(
                                attributes[2].value, static_cast<double>(data.shape[0])));
    }
};

__global__ void __launch_bounds__(MAX_THREADS)
    sample(void *result, vb_element result_type, Lines data, vb_element type, Sampling rule,
           Scored *largest)
{
    const Values x(data, type, 0);
    find_largest(x, rule.top_k, largest);
    const double top = -largest[0].distance;
    double limit = 0, through = 1;
    if (rule.top_k > 1) {
        const double head = total_weight(largest, rule.top_k, rule.temperature);
        limit = rule.random * fmin(head, rule.top_p * total_weight(x, top, rule.temperature));
    }
    if (threadIdx.x)
        return;
    uint32_t chosen = 0;
    while (through < limit && chosen + 1 < rule.top_k)
        through += weight(-largest[++chosen].distance, top, rule.temperature);
    const uint32_t index = largest[chosen].row;
    if (result_type == VB_ELEMENT_I64)
        *static_cast<int64_t *>(result) = index;
    else if (result_type == VB_ELEMENT_I32)
        *static_cast<uint32_t *>(result) = index;
    else if (result_type == VB_ELEMENT_I16)
        *static_cast<uint16_t *>(result) = static_cast<uint16_t>(index);
    else
        *static_cast<uint8_t *>(result) = static_cast<uint8_t>(index);
}

struct TopK {
    Lines values, indices, x;
    vb_element type;

    explicit TopK(const vb_tensor *t) : values(t[0]), indices(t[1]), x(t[2]), type(t[2].type)
    {
    }
    __host__ __device__ uint32_t wanted() const
    {
        return static_cast<uint32_t>(values.sizes[0]);
    }
    __device__ void put(int64_t line, uint32_t place, double value, uint32_t index) const
    {
        values.at<float>(line).first[place * values.strides[0]] = static_cast<float>(value);
        indices.at<uint32_t>(line).first[place * indices.strides[0]] = index;
    }
};

__global__ void __launch_bounds__(MAX_THREADS) top_softmax(TopK job, bool normalize, Scored *lists)
{
    for (int64_t line = blockIdx.x; line < job.x.count(); line += gridDim.x) {
        const Values x(job.x, job.type, line);
        Scored *largest = lists + line * job.wanted();
        find_largest(x, job.wanted(), largest);
        const double top = -largest[0].distance;
        const double total =
            normalize ? total_weight(largest, job.wanted(), 1) : total_weight(x, top, 1);
        for (uint32_t i = threadIdx.x; i < job.wanted(); i += blockDim.x)
            job.put(line, i, weight(-largest[i].distance, top, 1) / total, largest[i].row);
    }
}

__device__ uint32_t rank_among(const float *scores, uint32_t count, uint32_t own)
{
    uint32_t rank = 0;
    for (uint32_t i = 0; i < count; i++)
        rank += scores[i] > scores[own] || (scores[i] == scores[own] && i < own);
    return rank;
}

/* A thread to an expert, and so a warp to a group. */
__global__ void route(TopK job, Lines bias, float factor)
{
    __shared__ float scores[EXPERTS], group_scores[GROUPS];
    const uint32_t expert = threadIdx.x, group = expert / WARP;
    for (int64_t line = blockIdx.x; line < job.x.count(); line += gridDim.x) {
        const float gate =
            1 / (1 + expf(-static_cast<float>(Values(job.x, job.type, line)[expert])));
        const float score = gate + static_cast<const float *>(bias.data)[expert * bias.strides[0]];
        const float best = warp_max(score);
        const int best_lane = __ffs(static_cast<int>(__ballot_sync(ALL_LANES, score == best))) - 1;
        const float second = warp_max(static_cast<int>(lane()) == best_lane ? -INFINITY : score);
        if (lane() == 0)
            group_scores[group] = best + second;
        __syncthreads();
        scores[expert] = rank_among(group_scores, GROUPS, group) < KEPT_GROUPS ? score : 0;
        __syncthreads();
        const uint32_t rank = rank_among(scores, EXPERTS, expert);
        const float total = block_sum(rank < job.wanted() ? gate : 0) + 1e-9F;
        if (rank < job.wanted())
            job.put(line, rank, gate / total * factor, expert);
    }
}

Shape shape_for_lists(const Lines &lines)
{
    const uint32_t threads = threads_for_line(lines.sizes[0]);
    return {blocks_for(lines.count(), 1), threads, threads * sizeof(Scored)};
}

} // namespace

void random_sample(const Job &job)
{
    const vb_tensor *t = job.tensors;
    const Sampling rule(t[1], job.attributes);
    launch(sample, shape_for_lists(Lines(t[1])), job.stream, t[0].data, t[0].type, Lines(t[1]),
           t[1].type, rule, job.workspace<Scored>(rule.top_k));
}

void topksoftmax(const Job &job)
{
    const TopK top(job.tensors);
    launch(top_softmax, shape_for_lists(top.x), job.stream, top, job.attributes[1].value != 0,
           job.workspace<Scored>(element_count(job.tensors[0])));
}

void topkrouter(const Job &job)
{
    const TopK top(job.tensors);
    launch(route, {blocks_for(top.x.count(), 1), EXPERTS}, job.stream, top, Lines(job.tensors[3]),
           static_cast<float>(job.attributes[1].value));
}

} // namespace gpu
