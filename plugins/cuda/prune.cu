/* From nearest neighbours to a graph's edges, by CAGRA's rule, which needs ranks and no distances:
 * a node's edge to B has a detour through each nearer neighbour whose own list holds B. */
#include "cuda/block.cuh"
#include "cuda/kernels.h"

namespace gpu
{
namespace
{

constexpr uint32_t THREADS = 128;

/* A warp to a row. Codes may put a row's twins before it, or even leave it out. */
__global__ void drop_selves(Lists lists, uint32_t first, uint32_t *neighbors)
{
    for (uint64_t query = grid_thread() / WARP; query < lists.count;
         query += grid_threads() / WARP) {
        const Scored *nearest = lists.nearest + query * lists.k;
        uint32_t self = 0; /* its place plus one, if it is there */
        for (uint32_t i = lane(); i < lists.k; i += WARP)
            self = nearest[i].row == first + query ? i + 1 : self;
        self = warp_max(self);
        for (uint32_t i = lane(); i < lists.k - 1; i += WARP)
            neighbors[(first + query) * (lists.k - 1) + i] =
                nearest[i + (self && i + 1 >= self)].row;
    }
}

/* A block to a node. */
__global__ void prune_by_detours(const uint32_t *__restrict__ neighbors, uint32_t width,
                                 uint32_t degree, uint32_t set_bits, uint32_t *edges)
{
    const RowSet set = {static_cast<uint32_t *>(dynamic_shared()), set_bits};
    uint32_t *rank_at = set.slots + set.size(), *detours = rank_at + set.size();
    const uint32_t *own = neighbors + uint64_t{blockIdx.x} * width;
    set.clear();
    for (uint32_t i = threadIdx.x; i < width; i += THREADS) {
        detours[i] = own[i] == NO_ROW ? UINT32_MAX : 0;
        if (own[i] != NO_ROW)
            set.add(own[i]);
    }
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < width; i += THREADS)
        if (own[i] != NO_ROW)
            rank_at[set.find(own[i])] = i;
    __syncthreads();

    for (uint32_t via = threadIdx.x / WARP; via < width && own[via] != NO_ROW;
         via += THREADS / WARP)
        for (uint32_t i = lane(); i < width; i += WARP) {
            const uint32_t slot = set.find(neighbors[uint64_t{own[via]} * width + i]);
            if (set.slots[slot] != RowSet::EMPTY && rank_at[slot] > via)
                atomicAdd(&detours[rank_at[slot]], 1U);
        }
    __syncthreads();

    for (uint32_t i = threadIdx.x; i < width; i += THREADS) {
        uint32_t place = 0;
        for (uint32_t other = 0; other < width; other++)
            place += detours[other] < detours[i] || (detours[other] == detours[i] && other < i);
        if (place < degree)
            edges[uint64_t{blockIdx.x} * degree + place] = own[i];
    }
}

} // namespace

void keep_neighbors(const Lists &lists, uint32_t first, uint32_t *neighbors, const Stream &stream)
{
    launch(drop_selves, {blocks_for(lists.count, THREADS / WARP), THREADS}, stream, lists, first,
           neighbors);
}

void prune(const uint32_t *neighbors, uint32_t rows, uint32_t width, uint32_t degree,
           uint32_t *edges, const Stream &stream)
{
    const uint32_t set_bits = RowSet::bits_for(2 * width);
    launch(prune_by_detours, {rows, THREADS, ((2U << set_bits) + width) * sizeof(uint32_t)}, stream,
           neighbors, width, degree, set_bits, edges);
}

} // namespace gpu
