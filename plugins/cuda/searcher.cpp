#include "cuda/searcher.h"

#include <bit>
#include <numeric>

namespace gpu
{
namespace
{

/* A stage has this many times the rows of those before it, so it lists about that many times k
 * rows, and a few times more for the width of the bounds. */
constexpr uint32_t GROWTH = 16;
constexpr uint32_t FIRST_STAGE_ROWS = 8192;
constexpr uint32_t LEAST_CAPACITY = 32768, CAPACITY_PER_NEIGHBOR = 16 * GROWTH;
constexpr uint64_t CANDIDATE_BYTES = 512 << 20;
constexpr uint64_t CENTRE_SAMPLE_ROWS = 255;

/* Medians, which no outlier can drag away. The centre affects the speed, never the answer. */
std::vector<float> find_centre(const HostRows &base, vb_metric metric)
{
    const size_t dim = base.matrix.dim;
    std::vector<float> sample = base.sample(CENTRE_SAMPLE_ROWS, metric), centre(dim);
    std::vector<float> column(sample.size() / dim);
    for (size_t i = 0; i < dim; i++) {
        for (size_t row = 0; row < column.size(); row++)
            column[row] = sample[row * dim + i];
        auto middle = column.begin() + std::ssize(column) / 2;
        std::nth_element(column.begin(), middle, column.end());
        centre[i] = *middle;
    }
    return centre;
}

/* Multiples of the golden ratio are evenly spread, however many one takes. */
uint32_t scrambling_step(uint32_t tiles)
{
    auto step = static_cast<uint32_t>(0.6180339887 * tiles);
    while (std::gcd(step, tiles) > 1)
        step++;
    return step;
}

} // namespace

Codes CodeArrays::reserve(uint64_t count, uint32_t dim)
{
    const auto stride = static_cast<uint32_t>(round_up(dim, CODE_STEP));
    return {values.reserve(count * stride), terms.reserve(count), stride};
}

double CodedRows::upload(const HostRows &base, vb_metric metric, const Stream &stream)
{
    const uint64_t count = base.matrix.rows, dim = base.matrix.dim;
    scorer.rows = {values.reserve(count * dim), static_cast<uint32_t>(count),
                   static_cast<uint32_t>(dim)};
    scorer.row_codes = codes.reserve(count, scorer.rows.dim);
    double seconds =
        base.stream_parts(stream, [&](const float *part, uint64_t first, uint64_t rows) {
            stream.upload(values.data() + first * dim, part, rows * dim);
        });
    stream.upload(centre, find_centre(base, metric).data(), dim);
    return seconds;
}

void CodedRows::encode(vb_metric metric, const Stream &stream)
{
    scorer.metric = metric;
    gpu::encode(scorer.rows, centre.data(), metric, scorer.row_codes, nullptr, stream);
}

uint64_t CodedRows::bytes() const
{
    return values.bytes() + codes.values.bytes() + codes.terms.bytes() + centre.bytes();
}

bool Passing::set(const uint8_t *filter, uint64_t rows)
{
    all = static_cast<uint32_t>(rows);
    is_filtered = filter;
    if (!filter || !sent.changes_to(filter, rows))
        return false;
    is_listed = false;
    return true;
}

const uint32_t *Passing::list(const Stream &stream)
{
    if (count() == all)
        return nullptr;
    if (!is_listed) {
        std::vector<uint32_t> rows;
        rows.reserve(count());
        for (uint32_t word = 0; word < words().size(); word++)
            for (uint32_t bits = words()[word]; bits; bits &= bits - 1)
                rows.push_back(32 * word + std::countr_zero(bits));
        stream.upload(listed, rows.data(), rows.size());
        is_listed = true;
    }
    return listed.data();
}

ListSizes ListSizes::for_scan(uint64_t k, uint32_t passing)
{
    k = std::min<uint64_t>(k, passing);
    require_at_most(k, MAX_K, "neighbours");
    const auto kept = static_cast<uint32_t>(k);
    return {kept, std::min(passing, std::max(LEAST_CAPACITY, CAPACITY_PER_NEIGHBOR * kept))};
}

uint32_t ListSizes::slice() const
{
    uint64_t fitting = CANDIDATE_BYTES / sizeof(Candidate) / std::max(capacity, 1U);
    return static_cast<uint32_t>(std::bit_floor(std::min<uint64_t>(fitting, MAX_SLICE)));
}

Deliver ids_into(const vb_search &call)
{
    return [&call](uint64_t query, const Scored *nearest, uint32_t k) {
        for (uint32_t i = 0; i < k && nearest[i].row != NO_ROW; i++)
            call.ids[query * call.k + i] = nearest[i].row;
    };
}

void Searcher::search_exactly(const CodedRows &rows, const HostRows &queries, uint64_t k,
                              const Stream &stream, const Deliver &deliver)
{
    const ListSizes sizes = ListSizes::for_scan(k, passing().count());
    auto rank = [&](Floats slice, const Lists &lists) {
        scan_in_stages(encode_queries(rows, slice, lists, stream), lists, stream);
    };
    search(queries, sizes, sizes.slice(), stream, rank, deliver);
}

void Searcher::search(const HostRows &queries, ListSizes sizes, uint32_t slice,
                      const Stream &stream, const std::function<void(Floats, const Lists &)> &rank,
                      const Deliver &deliver)
{
    const auto dim = static_cast<uint32_t>(queries.matrix.dim);
    for (uint64_t first = 0; first < queries.matrix.rows; first += slice) {
        const auto count =
            static_cast<uint32_t>(std::min<uint64_t>(slice, queries.matrix.rows - first));
        const size_t values = size_t{count} * dim, answers = size_t{count} * sizes.k;
        queries.stage(first, count, staged_queries.reserve(values));
        if (!sizes.k)
            continue;
        const Lists lists = reserve_lists(count, sizes);
        rank({stream.upload(buffers.queries, staged_queries.data(), values), count, dim}, lists);
        stream.download(staged_nearest.reserve(answers), lists.nearest, answers);
        stream.wait();
        for (size_t i = 0; i < count; i++)
            deliver(first + i, staged_nearest.data() + i * sizes.k, sizes.k);
    }
}

Lists Searcher::reserve_lists(uint32_t queries, ListSizes sizes)
{
    return {buffers.states.reserve(queries),
            buffers.candidates.reserve(size_t{queries} * sizes.capacity),
            buffers.nearest.reserve(size_t{queries} * sizes.k),
            queries,
            sizes.capacity,
            sizes.k};
}

Scorer Searcher::encode_queries(const CodedRows &rows, Floats queries, const Lists &lists,
                                const Stream &stream)
{
    Scorer scorer = rows.scorer;
    scorer.queries = queries;
    scorer.query_codes = buffers.codes.reserve(queries.count, queries.dim);
    encode(queries, rows.centre.data(), scorer.metric, scorer.query_codes, lists.queries, stream);
    return scorer;
}

void Searcher::scan_in_stages(const Scorer &scorer, const Lists &lists, const Stream &stream)
{
    const uint32_t count = passing().count(), tiles = count / WARP;
    uint64_t divisor = 1;
    while (count / divisor > std::max(FIRST_STAGE_ROWS, 2 * GROWTH * lists.k))
        divisor *= GROWTH;
    Stage stage = {passing().list(stream), tiles, scrambling_step(tiles), 0, 0};
    for (; divisor; divisor /= GROWTH) {
        stage.first = stage.end;
        stage.end = divisor == 1 ? count : static_cast<uint32_t>(round_up(count / divisor, WARP));
        scan(scorer, stage, lists, stream);
        settle(scorer, stage, lists, stream);
    }
}

} // namespace gpu
