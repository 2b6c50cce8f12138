/* Getting float32 rows onto the GPU, and into the type that a library reads. */
#ifndef VB_PLUGINS_GPU_ROWS_H
#define VB_PLUGINS_GPU_ROWS_H

#include <cfloat>
#include <functional>
#include <vector>

#include "gpu/runtime.h"

namespace gpu
{

constexpr uint64_t MAX_ROWS = INT32_MAX;

/* Rows on the host, and how to speak of one that is refused. */
struct HostRows {
    vb_matrix matrix;
    float largest = FLT_MAX;
    uint64_t first_id = 0;

    /* Copies some of them, densely. Fails on NaN and on values beyond `largest`. */
    void stage(uint64_t first, uint64_t count, float *to) const;

    /* Hands `send` one pinned part after another, to queue on `stream`. Returns when the GPU has
     * finished, with the seconds that it all took. */
    double stream_parts(
        const Stream &stream,
        const std::function<void(const float *part, uint64_t first, uint64_t count)> &send) const;

    /* Up to `most` rows, evenly spread, and scaled to length 1 if the metric is cosine. */
    std::vector<float> sample(uint64_t most, vb_metric metric) const;
};

enum class Precision : int {
    FLOAT32,
    FLOAT16,
    INT8
};

inline constexpr const char *precision_names[] = {"float32", "float16", "int8", nullptr};

/* How rows are converted. For cosine they get length 1, so that products rank them. Each is padded
 * with zeros to a multiple of 16 bytes. */
struct Conversion {
    Precision precision;
    vb_metric metric;
    uint32_t dim;
    float int8_gain = 0; /* 0: each row fills the range by itself */

    const char *name() const
    {
        return precision_names[static_cast<int>(precision)];
    }
    __host__ __device__ uint32_t element_bytes() const
    {
        return 4 >> static_cast<int>(precision);
    }
    __host__ __device__ uint32_t pitch() const
    {
        return static_cast<uint32_t>(round_up(dim, 16 / element_bytes()));
    }
    size_t row_bytes() const
    {
        return static_cast<size_t>(pitch()) * element_bytes();
    }

    /* The largest value whose products and sums stay finite. */
    float largest() const
    {
        return metric == VB_COSINE ? FLT_MAX : precision == Precision::FLOAT16 ? 65504 : 1e16F;
    }
};

/* `half_squares` may be NULL, or gets half of each converted row's squared length. */
void convert(const Conversion &conversion, const float *rows, uint64_t count, char *to,
             float *half_squares, const Stream &stream);

/* A base, converted on the GPU. */
struct ConvertedRows {
    Conversion conversion;
    Array<char> values;
    Array<float> half_squares;

    /* Returns the seconds that it took. */
    double upload(const vb_matrix &base, bool with_squares, const Stream &stream);

    /* Only l2 needs a query on the same scale as the base. */
    Conversion for_queries() const
    {
        Conversion own = conversion;
        own.int8_gain = own.metric == VB_L2 ? own.int8_gain : 0;
        return own;
    }
};

} // namespace gpu

#endif
