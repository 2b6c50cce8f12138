/* One stage's scan. No score is written to memory: only the few rows within a query's limit are. */
#include "cuda/keys.cuh"

namespace gpu
{
namespace
{

constexpr uint32_t THREADS = 256, WARPS = THREADS / WARP;
constexpr uint32_t TILE_QUERIES = 8; /* in one product on the tensor cores */
constexpr uint32_t LANE_ROWS = 4;    /* of a warp's 32 rows, those of which a lane holds a part */
constexpr uint32_t QUAD = 4;         /* lanes that share a row, each with 16 bytes of a step */
constexpr uint32_t STEPS = CODE_STEP / (QUAD * sizeof(int4)); /* that are fetched together */
constexpr uint32_t QUEUE = 96;

__device__ void list_candidate(const Lists &lists, uint32_t query, uint32_t slot,
                               Candidate candidate)
{
    if (slot < lists.capacity)
        lists.candidates[static_cast<uint64_t>(query) * lists.capacity + slot] = candidate;
}

__device__ void append(const Lists &lists, uint32_t query, Candidate candidate)
{
    list_candidate(lists, query, atomicAdd(&lists.queries[query].candidates, 1U), candidate);
}

/* A warp's finds, which it appends together so as to wait for global memory only once. */
struct Finds {
    Candidate candidates[QUEUE];
    uint32_t queries[QUEUE], count;

    __device__ void add(const Lists &lists, uint32_t query, Candidate candidate)
    {
        uint32_t slot = atomicAdd(&count, 1U);
        if (slot >= QUEUE)
            return append(lists, query, candidate);
        candidates[slot] = candidate;
        queries[slot] = query;
    }

    __device__ void flush(const Lists &lists)
    {
        __syncwarp();
        for (uint32_t i = lane(); i < lesser(count, QUEUE); i += WARP)
            append(lists, queries[i], candidates[i]);
        __syncwarp();
        if (lane() == 0)
            count = 0;
        __syncwarp();
    }
};

/* Lays the block's queries out so that a warp reads its operand for one step and one tile from
 * adjacent words. A query's `floor` becomes its limit: NaN, which nothing is within, if absent. */
template <uint32_t TILES>
__device__ void load_queries(const Scorer &scorer, const Stage &stage, const Lists &lists,
                             uint32_t first, int4 *operands, Terms *terms)
{
    const uint32_t words = scorer.query_codes.stride / sizeof(int4);
    UNROLL_8
    for (uint32_t i = threadIdx.x; i < words * TILES * TILE_QUERIES; i += THREADS) {
        uint32_t query = first + i / QUAD % (TILES * TILE_QUERIES);
        uint32_t word = i / (TILES * WARP) * QUAD + i % QUAD;
        operands[i] = query < lists.count ? codes_of(scorer.query_codes, query)[word] : int4{};
    }
    if (threadIdx.x < TILES * TILE_QUERIES) {
        uint32_t query = first + threadIdx.x;
        Terms own = {0, NAN, 0, 0};
        if (query < lists.count) {
            own = scorer.query_codes.terms[query];
            own.floor = stage.first ? lists.queries[query].limit : INFINITY;
            if (!stage.first && blockIdx.x == 0)
                lists.queries[query].candidates = stage.end;
        }
        if (scorer.ranking == Ranking::ESTIMATE)
            own.norm = own.residual = 0;
        terms[threadIdx.x] = own;
    }
}

/* Rows go from memory straight to registers, one fetch ahead of their use. A lane's 16 bytes are
 * not the ones that the instruction names, but a product does not care, as the queries' match. */
template <uint32_t TILES>
__device__ __forceinline__ void multiply_rows(const Codes &codes, const uint32_t (&rows)[LANE_ROWS],
                                              const int4 *operands,
                                              int (&sums)[LANE_ROWS / 2][TILES][4])
{
    int4 next[STEPS][LANE_ROWS], now[STEPS][LANE_ROWS];
    auto fetch = [&](uint32_t first) {
        UNROLL
        for (uint32_t i = 0; i < STEPS * LANE_ROWS; i++)
            next[i % STEPS][i / STEPS] = __ldg(codes_of(codes, rows[i / STEPS]) +
                                               (first + i % STEPS) * QUAD + lane() % QUAD);
    };
    fetch(0);
    const uint32_t steps = codes.stride / (QUAD * sizeof(int4));
    for (uint32_t first = 0; first < steps; first += STEPS) {
        UNROLL
        for (uint32_t i = 0; i < STEPS * LANE_ROWS; i++)
            now[i % STEPS][i / STEPS] = next[i % STEPS][i / STEPS];
        if (first + STEPS < steps)
            fetch(first + STEPS);
        UNROLL
        for (uint32_t i = 0; i < STEPS * TILES; i++) {
            const int4 b = operands[(first * TILES + i) * WARP + lane()];
            UNROLL
            for (uint32_t pair = 0; pair < LANE_ROWS / 2; pair++) {
                const int4 low = now[i / TILES][2 * pair], high = now[i / TILES][2 * pair + 1];
                multiply_bytes(sums[pair][i % TILES], low.x, high.x, low.y, high.y, b.x, b.y);
                multiply_bytes(sums[pair][i % TILES], low.z, high.z, low.w, high.w, b.z, b.w);
            }
        }
    }
}

/* A block has 8 * TILES queries, and each of its warps takes 32 rows at a time. */
template <uint32_t TILES>
__global__ void __launch_bounds__(THREADS) scan_codes(Scorer scorer, Stage stage, Lists lists)
{
    __shared__ Terms query_terms[TILES * TILE_QUERIES];
    __shared__ Finds warp_finds[WARPS];
    auto *operands = static_cast<int4 *>(dynamic_shared());
    const uint32_t warp = threadIdx.x / WARP, first_query = blockIdx.y * TILES * TILE_QUERIES;
    Finds &finds = warp_finds[warp];
    if (lane() == 0)
        finds.count = 0;
    load_queries<TILES>(scorer, stage, lists, first_query, operands, query_terms);
    __syncthreads();

    for (uint32_t start = stage.first + (warp * gridDim.x + blockIdx.x) * WARP; start < stage.end;
         start += gridDim.x * THREADS) {
        auto place_of = [&](uint32_t r) { return start + r * (WARP / QUAD) + lane() / QUAD; };
        uint32_t rows[LANE_ROWS];
        UNROLL
        for (uint32_t r = 0; r < LANE_ROWS; r++)
            rows[r] = stage.row_at(lesser(place_of(r), stage.end - 1));
        int sums[LANE_ROWS / 2][TILES][4] = {};
        multiply_rows<TILES>(scorer.row_codes, rows, operands, sums);

        Terms row_terms[LANE_ROWS];
        UNROLL
        for (uint32_t r = 0; r < LANE_ROWS; r++) {
            row_terms[r] = scorer.row_codes.terms[rows[r]];
            row_terms[r].floor = place_of(r) < stage.end ? row_terms[r].floor : NAN;
        }
        UNROLL
        for (uint32_t i = 0; i < 2 * TILES; i++) {
            const uint32_t column = i / 2 * TILE_QUERIES + 2 * (lane() % QUAD) + i % 2;
            const Terms query = query_terms[column];
            float keys[LANE_ROWS];
            uint32_t within = 0;
            UNROLL
            for (uint32_t r = 0; r < LANE_ROWS; r++) {
                int product = sums[r / 2][i / 2][r % 2 * 2 + i % 2];
                keys[r] = lower_bound(row_terms[r], query, estimate(row_terms[r], query, product));
                within |= static_cast<uint32_t>(keys[r] <= query.floor) << r;
            }
            /* Rare, so written to be small. Choosing by comparison keeps the arrays in registers.
             */
            for (; within; within &= within - 1) {
                const uint32_t r = __ffs(static_cast<int>(within)) - 1;
                Candidate found = {keys[0], rows[0]};
                UNROLL
                for (uint32_t other = 1; other < LANE_ROWS; other++)
                    found = other == r ? Candidate{keys[other], rows[other]} : found;
                if (stage.first)
                    finds.add(lists, first_query + column, found);
                else
                    list_candidate(lists, first_query + column, place_of(r), found);
            }
        }
        finds.flush(lists);
    }
}

/* A row of blocks to a query. */
__global__ void scan_products(Scorer scorer, Stage stage, Lists lists)
{
    const uint32_t query = blockIdx.y;
    const float limit = stage.first ? lists.queries[query].limit : INFINITY;
    if (!stage.first && grid_thread() == 0)
        lists.queries[query].candidates = stage.end;
    for (uint64_t place = stage.first + grid_thread(); place < stage.end; place += grid_threads()) {
        const uint32_t row = stage.row_at(static_cast<uint32_t>(place));
        const Candidate candidate = {product_key(scorer, query, row), row};
        if (!stage.first)
            list_candidate(lists, query, static_cast<uint32_t>(place), candidate);
        else if (candidate.key <= limit)
            append(lists, query, candidate);
    }
}

/* Only as many blocks as run at once, since each starts by loading its queries. Those of different
 * queries then pass over the same rows together, and share them in the L2 cache. */
template <uint32_t TILES>
void launch_scan(const Scorer &scorer, const Stage &stage, const Lists &lists, const Stream &stream)
{
    constexpr uint32_t blocks_at_once = TILES > 1 ? 1 : 2; /* as registers allow */
    const auto groups = static_cast<uint32_t>(divide_up(lists.count, TILES * TILE_QUERIES));
    const uint32_t resident = std::max(blocks_at_once * device().multiprocessors / groups, 1U);
    const uint32_t blocks = std::min(blocks_for(stage.end - stage.first, 4 * WARP), resident);
    const size_t shared = size_t{TILES} * TILE_QUERIES * scorer.query_codes.stride;
    launch(scan_codes<TILES>, {{blocks, groups}, THREADS, shared}, stream, scorer, stage, lists);
}

} // namespace

void scan(const Scorer &scorer, const Stage &stage, const Lists &lists, const Stream &stream)
{
    if (scorer.ranking == Ranking::PRODUCTS)
        return launch(scan_products,
                      {{blocks_for(stage.end - stage.first, 4 * THREADS), lists.count}, THREADS},
                      stream, scorer, stage, lists);
    const size_t fitting = device().dynamic_shared / scorer.query_codes.stride;
    if (lists.count > 32 && fitting >= 128)
        launch_scan<16>(scorer, stage, lists, stream);
    else if (lists.count > 8 && fitting >= 32)
        launch_scan<4>(scorer, stage, lists, stream);
    else
        launch_scan<1>(scorer, stage, lists, stream);
}

} // namespace gpu
