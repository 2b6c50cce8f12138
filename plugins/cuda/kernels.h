/* The search kernels, and what they are given. Each function only queues its work.
 *
 * With c a centre, every metric ranks a row b for a query q by the key
 *     bias(b) - (q - c).(b - c),
 * where cosine's vectors have length 1, and the bias is |b - c|^2 / 2 for l2 and -c.(b - c)
 * otherwise. int8 codes give a lower bound on that key. A search takes the rows in growing stages:
 * a scan lists those whose bound is within the query's limit, and `settle` scores them in float64,
 * keeps the k nearest and lowers the limit to the key of the k-th. */
#ifndef VB_PLUGINS_CUDA_KERNELS_H
#define VB_PLUGINS_CUDA_KERNELS_H

#include "gpu/runtime.h"

namespace gpu
{

constexpr uint32_t NO_ROW = UINT32_MAX;
constexpr uint32_t CODE_STEP = 128; /* a row of codes is padded with zeros to a multiple of this */
constexpr uint32_t MAX_DIM = 8192;  /* eight queries' codes then fit any GPU's shared memory */
constexpr uint32_t MAX_LAYERS = 8;

/* `norm` and `residual` bound the lengths of a centred vector and of what its codes miss, and
 * `floor` its bias. Each has a margin for the rounding on the way to a bound. */
struct alignas(16) Terms {
    float scale, floor, norm, residual;
};

struct Codes {
    int8_t *values;
    Terms *terms;
    uint32_t stride;
};

struct Floats {
    const float *values;
    uint32_t count, dim;
};

/* Aligned, so that different queries' counters are in different sectors of the cache. */
struct alignas(64) Query {
    double length;       /* as truth computes it */
    double gain, offset; /* key <= distance * gain + offset */
    float limit;
    uint32_t candidates; /* may pass the capacity: the rest were dropped */
    uint32_t found;
};

struct alignas(8) Candidate {
    float key;
    uint32_t row;
};

struct alignas(16) Scored {
    double distance;
    uint32_t row;

    __device__ bool operator<(const Scored &other) const
    {
        return distance < other.distance || (distance == other.distance && row < other.row);
    }
};

struct Lists {
    Query *queries;
    Candidate *candidates; /* `capacity` for each query */
    Scored *nearest;       /* `k` for each, padded with NO_ROW */
    uint32_t count, capacity, k;
};

/* The places from `first` to `end` in a scrambled order of the rows that pass, so that each stage
 * is a fair sample even of a sorted base. The first stage lists every row, at its place. */
struct Stage {
    const uint32_t *rows; /* NULL: all of them */
    uint32_t tiles, step; /* whole tiles of WARP rows, and a number coprime to that */
    uint32_t first, end;

    __device__ uint32_t row_at(uint32_t place) const
    {
        uint64_t tile = place / WARP;
        if (tile < tiles)
            place = static_cast<uint32_t>(tile * step % tiles) * WARP + place % WARP;
        return rows ? rows[place] : place;
    }
};

enum class Ranking {
    EXACT,    /* by the distance of truth */
    ESTIMATE, /* by the key that the codes give */
    PRODUCTS, /* by half_squares - products, which cuBLAS has computed */
};

struct Scorer {
    Ranking ranking;
    vb_metric metric;
    Floats rows, queries;
    Codes row_codes, query_codes;
    const float *products, *half_squares; /* the second is NULL but for l2 */
    uint64_t product_pitch;
};

/* `queries` is NULL for rows of a base. */
void encode(Floats vectors, const float *centre, vb_metric metric, Codes codes, Query *queries,
            const Stream &stream);

void scan(const Scorer &scorer, const Stage &stage, const Lists &lists, const Stream &stream);
void settle(const Scorer &scorer, const Stage &stage, const Lists &lists, const Stream &stream);

/* The `graph` engine's graph. Above layer 0 a node's edges are at its slot. */
struct Graph {
    const uint32_t *edges[MAX_LAYERS];
    const uint32_t *slot_of, *top;
    uint32_t layers, top_count, degree;
};

struct Walk {
    const uint32_t *passing; /* a bit for each node, or NULL */
    uint32_t width, parents;
    uint32_t depth;    /* unless k of the first so many nodes pass, the query gets no candidates */
    uint32_t zero_row; /* a candidate for every query, or NO_ROW */
};

/* Lists at most width + 1 candidates for each query, as a first stage would. */
void walk(const Scorer &scorer, const Graph &graph, const Walk &plan, const Lists &lists,
          const Stream &stream);

/* The queries are the rows from `first` on. Each keeps k - 1 of its nearest: all but itself. */
void keep_neighbors(const Lists &lists, uint32_t first, uint32_t *neighbors, const Stream &stream);

/* Keeps the `degree` of each row's `width` neighbours that the fewest detours lead to. */
void prune(const uint32_t *neighbors, uint32_t rows, uint32_t width, uint32_t degree,
           uint32_t *edges, const Stream &stream);

} // namespace gpu

#endif
