/* Sorted lists and sets that a whole block keeps. */
#ifndef VB_PLUGINS_CUDA_BLOCK_CUH
#define VB_PLUGINS_CUDA_BLOCK_CUH

#include "gpu/kernel.cuh"

namespace gpu
{

template <typename Entry>
__device__ uint32_t count_below(const Entry *sorted, uint32_t count, const Entry &entry)
{
    uint32_t low = 0;
    while (low < count) {
        uint32_t middle = (low + count) / 2;
        if (sorted[middle] < entry)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* The least `capacity` of the entries offered, in order. No two may be equal. Each thread has its
 * own copy of this, and every thread makes every call. */
template <typename Entry> struct Least {
    Entry *entries;
    uint32_t count, capacity;
    Entry *fresh; /* shared memory, with room for an entry from each thread */

    __device__ void offer(Entry entry, bool offered)
    {
        __shared__ uint32_t filled;
        const uint32_t thread = threadIdx.x;
        offered = offered && (count < capacity || entry < entries[capacity - 1]);
        if (thread == 0)
            filled = 0;
        const uint32_t added = __syncthreads_count(offered);
        if (!added)
            return;
        if (offered)
            fresh[atomicAdd(&filled, 1U)] = entry;
        __syncthreads();

        uint32_t rank = 0, place = capacity;
        if (thread < added) {
            entry = fresh[thread];
            for (uint32_t i = 0; i < added; i++)
                rank += fresh[i] < entry;
            place = rank + count_below(entries, count, entry);
        }
        __syncthreads();
        if (thread < added)
            fresh[rank] = entry;
        __syncthreads();
        make_way(added);
        if (place < capacity)
            entries[place] = entry;
        count = lesser(count + added, capacity);
        __syncthreads();
    }

  private:
    /* Old entries only move up, so the last go first. */
    __device__ void make_way(uint32_t added)
    {
        for (uint32_t part = (count + blockDim.x - 1) / blockDim.x; part--;) {
            uint32_t from = part * blockDim.x + threadIdx.x, to = capacity;
            Entry moved = {};
            if (from < count) {
                moved = entries[from];
                to = from + count_below(fresh, added, moved);
            }
            __syncthreads();
            if (to < capacity)
                entries[to] = moved;
        }
    }
};

/* A hash set of rows in shared memory, which must never fill. */
struct RowSet {
    static constexpr uint32_t EMPTY = UINT32_MAX;
    uint32_t *slots;
    uint32_t bits;

    /* Enough to leave half of the slots empty. */
    static uint32_t bits_for(uint32_t rows)
    {
        uint32_t bits = 1;
        while (1U << bits < 2 * rows)
            bits++;
        return bits;
    }
    __host__ __device__ uint32_t size() const
    {
        return 1U << bits;
    }

    /* By the whole block. */
    __device__ void clear() const
    {
        for (uint32_t i = threadIdx.x; i < size(); i += blockDim.x)
            slots[i] = EMPTY;
        __syncthreads();
    }

    /* Whether the row is new. */
    __device__ bool add(uint32_t row) const
    {
        for (uint32_t slot = home(row);; slot = (slot + 1) & (size() - 1)) {
            uint32_t held = atomicCAS(&slots[slot], EMPTY, row);
            if (held == EMPTY || held == row)
                return held == EMPTY;
        }
    }

    /* The slot that holds the row, or else an empty one. */
    __device__ uint32_t find(uint32_t row) const
    {
        uint32_t slot = home(row);
        while (slots[slot] != row && slots[slot] != EMPTY)
            slot = (slot + 1) & (size() - 1);
        return slot;
    }

  private:
    __device__ uint32_t home(uint32_t row) const
    {
        return row * 0x9e3779b9U >> (32 - bits);
    }
};

} // namespace gpu

#endif
