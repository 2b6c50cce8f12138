/* int8 codes with a scale for each vector, and the terms that bound what they hide. All is worked
 * out in float64, so the margins need only cover the float32 steps of `estimate` and `lower_bound`,
 * and the rounding of truth itself. */
#include "cuda/keys.cuh"

namespace gpu
{
namespace
{

constexpr uint32_t THREADS = 256;

/* Those steps round seven times, on terms that add up to at most |floor| + 3 * norm * norm. */
constexpr double FLOAT_MARGIN = 0x1p-19;
/* Of a squared length. A float64 sum of MAX_DIM terms is off by less than 2^-40 of their size. */
constexpr double DOUBLE_MARGIN = 0x1p-32;
constexpr double UNDERFLOW_MARGIN = 1e-37, LEAST_SCALE = 1e-30, LARGEST_SQUARE = 1e36;

/* A vector as the key has it. */
struct Centred {
    const float *values, *centre;
    double gain;

    __device__ double operator[](uint32_t i) const
    {
        return values[i] * gain - centre[i];
    }
};

struct Measures {
    double length, squares, along_centre, centre_squares, missed_squares;
    float scale;
};

__device__ Measures write_codes(const float *values, const float *centre, uint32_t dim,
                                bool normalize, int8_t *codes, uint32_t stride)
{
    Measures sums = {};
    UNROLL_8
    for (uint32_t i = lane(); i < dim; i += WARP)
        sums.length = add_product(sums.length, values[i], values[i]);
    sums.length = sqrt(warp_sum(sums.length));
    const Centred vector = {values, centre, normalize && sums.length > 0 ? 1 / sums.length : 1};

    double top = 0;
    UNROLL_8
    for (uint32_t i = lane(); i < dim; i += WARP) {
        double value = vector[i], middle = centre[i];
        top = greater(top, fabs(value));
        sums.squares += value * value;
        sums.along_centre += value * middle;
        sums.centre_squares += middle * middle;
    }
    top = warp_max(top) / INT8_MAX;
    sums.scale = top < LEAST_SCALE ? 0 : __double2float_ru(top);

    const double inverse = sums.scale > 0 ? 1.0 / sums.scale : 0;
    UNROLL_8
    for (uint32_t i = lane(); i < stride; i += WARP) {
        double value = i < dim ? vector[i] : 0, code = rint(value * inverse);
        double missed = value - code * sums.scale;
        codes[i] = static_cast<int8_t>(code);
        sums.missed_squares += missed * missed;
    }
    sums.squares = warp_sum(sums.squares);
    sums.along_centre = warp_sum(sums.along_centre);
    sums.centre_squares = warp_sum(sums.centre_squares);
    sums.missed_squares = warp_sum(sums.missed_squares);
    return sums;
}

/* A warp to a vector. One that is too long for float32 gets a bound that excludes nothing. */
__global__ void encode_vectors(Floats vectors, const float *centre, vb_metric metric, Codes codes,
                               Query *queries)
{
    for (uint64_t row = grid_thread() / WARP; row < vectors.count; row += grid_threads() / WARP) {
        const Measures sums =
            write_codes(vectors.values + row * vectors.dim, centre, vectors.dim,
                        metric == VB_COSINE, codes.values + row * codes.stride, codes.stride);
        if (lane())
            continue;
        double size = sums.squares + (metric == VB_L2 ? 0 : sums.centre_squares);
        double slack = DOUBLE_MARGIN * size + UNDERFLOW_MARGIN;
        double bias = metric == VB_L2 ? sums.squares / 2 : -sums.along_centre;
        double residual = sqrt(sums.missed_squares), norm = sqrt(sums.squares) + residual;
        bool trusted = size < LARGEST_SQUARE;
        codes.terms[row] =
            trusted
                ? Terms{sums.scale, -__double2float_ru(FLOAT_MARGIN * fabs(bias) + slack - bias),
                        __double2float_ru(norm), __double2float_ru(residual + FLOAT_MARGIN * norm)}
                : Terms{0, -INFINITY, 0, 0};
        if (!queries)
            continue;
        double offset = metric == VB_L2
                            ? -bias
                            : sums.along_centre + sums.centre_squares - (metric == VB_COSINE);
        queries[row].length = sums.length;
        queries[row].gain = metric == VB_L2 ? 0.5 : 1;
        queries[row].offset = trusted ? offset + slack : INFINITY;
    }
}

} // namespace

void encode(Floats vectors, const float *centre, vb_metric metric, Codes codes, Query *queries,
            const Stream &stream)
{
    launch(encode_vectors, {blocks_for(vectors.count, THREADS / WARP), THREADS}, stream, vectors,
           centre, metric, codes, queries);
}

} // namespace gpu
