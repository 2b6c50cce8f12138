#include "gpu/rows.h"

#include <bit>
#include <chrono>
#include <cstring>

namespace gpu
{
namespace
{

constexpr size_t PART_BYTES = 16 << 20;
constexpr uint64_t GAIN_SAMPLE_ROWS = 4096;

/* As integers, these compare as the sizes do, and NaN is the largest. */
int32_t magnitude(float value)
{
    return std::bit_cast<int32_t>(value) & INT32_MAX;
}

[[noreturn]] void refuse(const HostRows &rows, uint64_t row, const float *values)
{
    size_t column = 0;
    while (magnitude(values[column]) <= magnitude(rows.largest))
        column++;
    char beyond[80];
    snprintf(beyond, sizeof beyond, "beyond %g, too large for this precision", rows.largest);
    throw shim::Refusal(VB_ERROR_FAILED,
                        std::string(rows.matrix.name ? rows.matrix.name : "vectors") + ": row " +
                            std::to_string(rows.first_id + row) + ", column " +
                            std::to_string(column) + " is " +
                            (std::isnan(values[column])   ? "NaN"
                             : std::isinf(values[column]) ? "infinite"
                                                          : beyond));
}

} // namespace

void HostRows::stage(uint64_t first, uint64_t count, float *to) const
{
    const size_t dim = matrix.dim;
    const int32_t limit = magnitude(largest);
    for (uint64_t row = first; row < first + count; row++, to += dim) {
        const auto *values = static_cast<const float *>(vb_matrix_row(&matrix, row));
        int32_t room = 0; /* negative once any value has passed the limit */
        for (size_t i = 0; i < dim; i++)
            room |= limit - magnitude(values[i]);
        if (room < 0)
            refuse(*this, row, values);
        memcpy(to, values, dim * sizeof *to);
    }
}

double HostRows::stream_parts(
    const Stream &stream,
    const std::function<void(const float *part, uint64_t first, uint64_t count)> &send) const
{
    auto start = std::chrono::steady_clock::now();
    uint64_t step = std::min(matrix.rows, divide_up(PART_BYTES, matrix.dim * sizeof(float)));
    Pinned<float> parts[2]; /* one is filled while the other is copied */
    for (uint64_t first = 0; first < matrix.rows; first += step) {
        uint64_t count = std::min(step, matrix.rows - first);
        float *part = parts[first / step % 2].reserve(count * matrix.dim);
        stage(first, count, part);
        stream.wait();
        send(part, first, count);
    }
    stream.wait();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::vector<float> HostRows::sample(uint64_t most, vb_metric metric) const
{
    uint64_t count = std::min(most, matrix.rows);
    std::vector<float> rows(count * matrix.dim);
    for (uint64_t i = 0; i < count; i++) {
        float *row = rows.data() + i * matrix.dim;
        stage(i * matrix.rows / count, 1, row);
        if (metric == VB_COSINE)
            shim::normalize(row, matrix.dim, row);
    }
    return rows;
}

double ConvertedRows::upload(const vb_matrix &base, bool with_squares, const Stream &stream)
{
    const HostRows rows = {base, conversion.largest()};
    if (conversion.precision == Precision::INT8) {
        float top = 1e-30F;
        for (float value : rows.sample(GAIN_SAMPLE_ROWS, conversion.metric))
            top = std::max(top, std::abs(value));
        conversion.int8_gain = INT8_MAX / top;
    }
    values.reserve(base.rows * conversion.row_bytes());
    half_squares.reserve(with_squares ? base.rows : 0);
    Array<float> arrived;
    return rows.stream_parts(stream, [&](const float *part, uint64_t first, uint64_t count) {
        convert(conversion, stream.upload(arrived, part, count * base.dim), count,
                values.data() + first * conversion.row_bytes(),
                with_squares ? half_squares.data() + first : nullptr, stream);
    });
}

} // namespace gpu
