/* A best-first walk down the graph's layers. As in CAGRA, a block takes one query, expands several
 * nodes at a time, measures each row by a team of lanes, and forgets what it has seen when its
 * hash set fills: a node that left the beam is too far to return, so that costs only time. */
#include "cuda/block.cuh"
#include "cuda/keys.cuh"

namespace gpu
{
namespace
{

constexpr uint32_t TEAM = CODE_STEP / sizeof(int4);
constexpr uint32_t BEAM_PER_UPPER_NODE = 24, LEAST_REMEMBERED = 2048;

/* A key's ordinal, then the row, then whether it has been expanded. */
using Entry = uint64_t;
constexpr Entry EXPANDED = 1;

__device__ uint32_t row_of(Entry entry)
{
    return static_cast<uint32_t>(entry) >> 1;
}

struct Walker {
    const Codes &rows;
    const Graph &graph;
    Terms query;
    int4 *query_codes;
    Least<Entry> beam;
    RowSet seen;
    uint32_t *parents, *unseen;
    uint32_t remembered = 0;

    /* Offers the beam the first `count` of `unseen`. A team's lanes take turns to keep a row. */
    __device__ void measure(uint32_t count)
    {
        const uint32_t teams = blockDim.x / TEAM, team = threadIdx.x / TEAM;
        uint32_t first = 0;
        do {
            const uint32_t end = lesser(first + blockDim.x, count);
            const uint32_t mine = first + team + threadIdx.x % TEAM * teams;
            const uint32_t row = mine < end ? unseen[mine] : 0;
            const Terms terms = mine < end ? rows.terms[row] : Terms{};
            int product = 0;
            for (uint32_t i = first + team; i - team % (WARP / TEAM) < end; i += teams) {
                int sum = code_product<TEAM>(codes_of(rows, i < end ? unseen[i] : 0), query_codes,
                                             i < end ? rows.stride : 0);
                product = i == mine ? sum : product;
            }
            beam.offer(Entry{ordinal(estimate(terms, query, product))} << 32 | row << 1,
                       mine < end);
            first = end;
        } while (first < count);
        remembered += count;
    }

    /* By the first warp: marks the nearest nodes not yet expanded, and returns how many. */
    __device__ uint32_t choose_parents(uint32_t depth, uint32_t most) const
    {
        uint32_t chosen = 0;
        for (uint32_t first = 0; first < depth && chosen < most; first += WARP) {
            const uint32_t i = first + lane();
            const bool open = i < depth && !(beam.entries[i] & EXPANDED);
            const uint32_t openings = __ballot_sync(ALL_LANES, open);
            const uint32_t place = chosen + __popc(openings & ((1U << lane()) - 1));
            if (open && place < most) {
                beam.entries[i] |= EXPANDED;
                parents[place] = row_of(beam.entries[i]);
            }
            chosen += __popc(openings);
        }
        return lesser(chosen, most);
    }

    __device__ void forget_all_but_beam()
    {
        seen.clear();
        for (uint32_t i = threadIdx.x; i < beam.count; i += blockDim.x)
            seen.add(row_of(beam.entries[i]));
        remembered = beam.count;
        __syncthreads();
    }

    /* Expands nodes until the first `depth` of the beam all have been. */
    __device__ void walk_layer(const uint32_t *edges, bool by_slot, uint32_t depth, uint32_t most)
    {
        __shared__ uint32_t parent_count, unseen_count;
        for (uint32_t i = threadIdx.x; i < beam.count; i += blockDim.x)
            beam.entries[i] &= ~EXPANDED;
        __syncthreads();
        for (;;) {
            if (threadIdx.x < WARP) {
                uint32_t chosen = choose_parents(lesser(depth, beam.count), most);
                if (threadIdx.x == 0) {
                    parent_count = chosen;
                    unseen_count = 0;
                }
            }
            __syncthreads();
            const uint32_t followed = parent_count * graph.degree;
            if (!followed)
                return;
            if (remembered + followed > seen.size() / 4 * 3)
                forget_all_but_beam();
            for (uint32_t i = threadIdx.x; i < followed; i += blockDim.x) {
                const uint32_t parent = parents[i / graph.degree];
                const uint64_t slot = by_slot ? graph.slot_of[parent] : parent;
                const uint32_t node = edges[slot * graph.degree + i % graph.degree];
                if (seen.add(node))
                    unseen[atomicAdd(&unseen_count, 1U)] = node;
            }
            __syncthreads();
            measure(unseen_count);
        }
    }

    /* Lists the nodes of the beam that pass, with lower bounds, so that `settle` scores only those
     * that may be among the nearest. */
    __device__ void list_passing(const Walk &plan, const Lists &lists) const
    {
        __shared__ uint32_t listed;
        Candidate *candidates = lists.candidates + uint64_t{blockIdx.x} * lists.capacity;
        if (threadIdx.x == 0) {
            candidates[0] = {-INFINITY, plan.zero_row};
            listed = plan.zero_row != NO_ROW;
        }
        __syncthreads();
        uint32_t early = 0;
        for (uint32_t first = 0; first < beam.count; first += blockDim.x) {
            const uint32_t i = first + threadIdx.x;
            const Entry entry = i < beam.count ? beam.entries[i] : 0;
            const uint32_t row = row_of(entry);
            bool passes =
                i < beam.count && (!plan.passing || plan.passing[row / 32] >> row % 32 & 1);
            if (passes)
                candidates[atomicAdd(&listed, 1U)] = {
                    lower_bound(rows.terms[row], query,
                                from_ordinal(static_cast<uint32_t>(entry >> 32))),
                    row};
            early += __syncthreads_count(passes && i < plan.depth);
        }
        if (threadIdx.x == 0)
            lists.queries[blockIdx.x].candidates = early >= lists.k ? listed : 0;
    }
};

/* Where each array starts in shared memory, in bytes. The query's codes come first. */
struct Layout {
    uint32_t beam, fresh, seen, parents, unseen, end, seen_bits;
};

__global__ void __launch_bounds__(MAX_THREADS, 1)
    walk_graph(Scorer scorer, const __grid_constant__ Graph graph, Walk plan, Layout layout,
               Lists lists)
{
    char *memory = static_cast<char *>(dynamic_shared());
    Walker walker = {scorer.row_codes,
                     graph,
                     scorer.query_codes.terms[blockIdx.x],
                     reinterpret_cast<int4 *>(memory),
                     {reinterpret_cast<Entry *>(memory + layout.beam), 0, plan.width,
                      reinterpret_cast<Entry *>(memory + layout.fresh)},
                     {reinterpret_cast<uint32_t *>(memory + layout.seen), layout.seen_bits},
                     reinterpret_cast<uint32_t *>(memory + layout.parents),
                     reinterpret_cast<uint32_t *>(memory + layout.unseen)};
    for (uint32_t i = threadIdx.x; i < scorer.query_codes.stride / sizeof(int4); i += blockDim.x)
        walker.query_codes[i] = codes_of(scorer.query_codes, blockIdx.x)[i];
    walker.seen.clear();
    for (uint32_t i = threadIdx.x; i < graph.top_count; i += blockDim.x)
        walker.seen.add(walker.unseen[i] = graph.top[i]);
    __syncthreads();
    walker.measure(graph.top_count);
    for (uint32_t layer = graph.layers - 1; layer--;)
        walker.walk_layer(graph.edges[layer], layer > 0,
                          layer ? 1 + plan.width / BEAM_PER_UPPER_NODE : plan.width, plan.parents);
    walker.list_passing(plan, lists);
}

} // namespace

void walk(const Scorer &scorer, const Graph &graph, const Walk &plan, const Lists &lists,
          const Stream &stream)
{
    const uint32_t threads = threads_for(lists.count);
    const uint32_t unseen = std::max(plan.parents * graph.degree, graph.top_count);
    Layout layout = {};
    layout.seen_bits = RowSet::bits_for(std::max(plan.width + unseen, LEAST_REMEMBERED));
    layout.beam = scorer.query_codes.stride;
    layout.fresh = layout.beam + plan.width * sizeof(Entry);
    layout.seen = layout.fresh + threads * sizeof(Entry);
    layout.parents = layout.seen + (sizeof(uint32_t) << layout.seen_bits);
    layout.unseen = layout.parents + plan.parents * sizeof(uint32_t);
    layout.end = layout.unseen + unseen * sizeof(uint32_t);
    launch(walk_graph, {lists.count, threads, layout.end}, stream, scorer, graph, plan, layout,
           lists);
}

} // namespace gpu
