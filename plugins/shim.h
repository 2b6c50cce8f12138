/* What every shim over a C++ library needs: exceptions as errors, and rows as floats. */
#ifndef VB_PLUGINS_SHIM_H
#define VB_PLUGINS_SHIM_H

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

#include "vecbench/engine.h"

namespace shim
{

/* An error of ours, which passes through `guarded` as it is. */
struct Refusal : std::runtime_error {
    vb_error_kind kind;
    Refusal(vb_error_kind error_kind, const std::string &message)
        : std::runtime_error(message), kind(error_kind)
    {
    }
};

/* No exception may reach the C caller. */
template <typename Work> bool guarded(vb_error *error, const Work &work)
{
    try {
        work();
        return true;
    } catch (const Refusal &refusal) {
        vb_error_set(error, refusal.kind, "%s", refusal.what());
        return false;
    } catch (const std::bad_alloc &) {
        return VB_FAIL(error, "out of memory");
    } catch (const std::exception &exception) {
        return VB_FAIL(error, "%s", exception.what());
    }
}

/* Scales to length 1, so that the inner product ranks as cosine does. A zero vector stays. */
inline void normalize(const float *row, size_t dim, float *unit)
{
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (size_t i = 0; i < dim; i++)
        squares += static_cast<double>(row[i]) * row[i];
    double scale = squares > 0 ? 1 / std::sqrt(squares) : 0;
    for (size_t i = 0; i < dim; i++)
        unit[i] = static_cast<float>(row[i] * scale);
}

inline void require_equal(uint64_t found, uint64_t expected, const char *what)
{
    if (found != expected)
        throw Refusal(VB_ERROR_FAILED, "the index has " + std::to_string(found) + " " + what +
                                           ", but the data has " + std::to_string(expected));
}

} // namespace shim

#endif
