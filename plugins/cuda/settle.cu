/* Scores one stage's candidates into each query's k nearest. A block to a query. */
#include "cuda/block.cuh"
#include "cuda/keys.cuh"

namespace gpu
{
namespace
{

constexpr int CUT_BITS = 24;

/* By a whole warp. */
__device__ double score(const Scorer &scorer, uint32_t query, double length, uint64_t row)
{
    if (scorer.ranking == Ranking::PRODUCTS)
        return product_key(scorer, query, static_cast<uint32_t>(row));
    if (scorer.ranking == Ranking::ESTIMATE)
        return estimate(scorer.row_codes.terms[row], scorer.query_codes.terms[query],
                        code_product<WARP>(codes_of(scorer.row_codes, row),
                                           codes_of(scorer.query_codes, query),
                                           scorer.row_codes.stride));
    const uint64_t dim = scorer.rows.dim;
    return exact_distance(scorer.metric, scorer.queries.values + query * dim, length,
                          scorer.rows.values + row * dim, scorer.rows.dim);
}

/* An ordinal that a few more than k of the keys are up to, judged by each thread's least. Scoring
 * those first gives a limit that spares most of the others. It affects only the speed. */
__device__ uint32_t likely_cut(const Candidate *candidates, uint32_t count, uint32_t k)
{
    uint32_t least = UINT32_MAX, cut = 0;
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x)
        least = lesser(least, ordinal(candidates[i].key));
    const float threads = static_cast<float>(blockDim.x);
    const int wanted = static_cast<int>(threads * (1 - expf(-1.25F * k / threads))) + 1;
    for (int bit = 31; bit >= 32 - CUT_BITS; bit--)
        if (__syncthreads_count(least < (cut | 1U << bit)) < wanted)
            cut |= 1U << bit;
    return cut | ((1U << (32 - CUT_BITS)) - 1);
}

struct Settler {
    const Scorer &scorer;
    const Query &query;
    bool keys_are_scores;
    float limit;
    Least<Scored> nearest;
    Candidate *ring; /* those that wait to be scored: room for two from each thread */
    uint32_t queued = 0, scored = 0;

    __device__ Candidate &slot(uint32_t number) const
    {
        return ring[number & (2 * blockDim.x - 1)];
    }

    /* At most one from each thread. A warp scores a row, and its lanes take turns to keep it. */
    __device__ void score_waiting()
    {
        const uint32_t count = lesser(queued - scored, blockDim.x), warps = blockDim.x / WARP;
        const uint32_t warp = threadIdx.x / WARP, mine = warp + lane() * warps;
        Scored entry = {};
        if (mine < count)
            entry = {slot(scored + mine).key, slot(scored + mine).row};
        for (uint32_t i = warp; !keys_are_scores && i < count; i += warps) {
            double distance = score(scorer, blockIdx.x, query.length, slot(scored + i).row);
            entry.distance = i == mine ? distance : entry.distance;
        }
        nearest.offer(entry, mine < count);
        scored += count;
        if (nearest.count < nearest.capacity)
            return;
        double last = nearest.entries[nearest.count - 1].distance;
        limit = __double2float_ru(
            scorer.ranking == Ranking::EXACT ? last * query.gain + query.offset : last);
    }
};

/* If the candidates overflowed, the codes cannot tell the rows apart, and all are scored. */
__global__ void __launch_bounds__(MAX_THREADS) settle_lists(Scorer scorer, Stage stage, Lists lists)
{
    __shared__ uint32_t ring_end;
    Query &query = lists.queries[blockIdx.x];
    const Candidate *candidates = lists.candidates + uint64_t{blockIdx.x} * lists.capacity;
    const bool overflowed = query.candidates > lists.capacity;
    const uint32_t count = overflowed ? stage.end - stage.first : query.candidates;
    auto *fresh = static_cast<Scored *>(dynamic_shared());
    Settler settler = {scorer,
                       query,
                       !overflowed && scorer.ranking != Ranking::EXACT,
                       stage.first ? query.limit : INFINITY,
                       {lists.nearest + uint64_t{blockIdx.x} * lists.k,
                        stage.first ? query.found : 0, lists.k, fresh},
                       reinterpret_cast<Candidate *>(fresh + blockDim.x)};
    if (threadIdx.x == 0)
        ring_end = 0;
    const uint32_t cut = likely_cut(candidates, overflowed ? 0 : count, lists.k);

    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t first = 0; first < count; first += blockDim.x) {
            const uint32_t i = first + threadIdx.x;
            Candidate candidate = {NAN, NO_ROW};
            if (i < count)
                candidate = overflowed ? Candidate{-INFINITY, stage.row_at(stage.first + i)}
                                       : candidates[i];
            bool wanted = candidate.key <= settler.limit && (ordinal(candidate.key) > cut) == pass;
            if (wanted)
                settler.slot(atomicAdd(&ring_end, 1U)) = candidate;
            settler.queued += __syncthreads_count(wanted);
            if (settler.queued - settler.scored >= blockDim.x)
                settler.score_waiting();
        }
        if (settler.queued > settler.scored)
            settler.score_waiting();
    }

    for (uint32_t i = settler.nearest.count + threadIdx.x; i < lists.k; i += blockDim.x)
        settler.nearest.entries[i] = {INFINITY, NO_ROW};
    if (threadIdx.x == 0) {
        query.limit = settler.limit;
        query.found = settler.nearest.count;
        query.candidates = 0;
    }
}

} // namespace

void settle(const Scorer &scorer, const Stage &stage, const Lists &lists, const Stream &stream)
{
    const uint32_t threads = threads_for(lists.count);
    launch(settle_lists, {lists.count, threads, threads * (sizeof(Scored) + 2 * sizeof(Candidate))},
           stream, scorer, stage, lists);
}

} // namespace gpu
