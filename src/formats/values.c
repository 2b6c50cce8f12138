#include "formats/values.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "kernels/kernels.h"

/* Values pass through doubles, this many at a time. */
enum {
    CHUNK = 1024
};

/* A double converts if it lies strictly between the two. */
static const struct {
    double below, above;
} ranges[] = {
    [VB_FLOAT32] = {-0x1.ffffffp127, 0x1.ffffffp127},
    [VB_FLOAT16] = {-65520, 65520},
    [VB_FLOAT64] = {-INFINITY, INFINITY},
    [VB_UINT8] = {-1, 0x1p8},
    [VB_INT8] = {-0x1p7 - 1, 0x1p7},
    [VB_UINT16] = {-1, 0x1p16},
    [VB_INT16] = {-0x1p15 - 1, 0x1p15},
    [VB_UINT32] = {-1, 0x1p32},
    [VB_INT32] = {-0x1p31 - 1, 0x1p31},
    [VB_UINT64] = {-1, 0x1p64},
    [VB_INT64] = {-0x1.0000000000001p63, 0x1p63},
};

static const char *name_of(const struct vb_matrix *matrix)
{
    return matrix->name ? matrix->name : "array";
}

static void *value_at(const struct vb_matrix *matrix, uint64_t row, size_t column)
{
    return (char *)vb_matrix_row(matrix, row) + column * vb_dtype_size(matrix->dtype);
}

/* Adding 1 to an exponent of all ones carries into the sign bit. This form vectorises. */
#define DEFINE_ALL_FINITE(name, type, exponent, sign)        \
    static bool name(const type *values, size_t count)       \
    {                                                        \
        const type lowest = (exponent) & ~((exponent) << 1); \
        type carries = 0;                                    \
        for (size_t i = 0; i < count; i++)                   \
            carries |= (values[i] & (exponent)) + lowest;    \
        return !(carries & (sign));                          \
    }
DEFINE_ALL_FINITE(halves_are_finite, uint16_t, 0x7c00U, 0x8000U)
DEFINE_ALL_FINITE(floats_are_finite, uint32_t, 0x7f800000U, 1U << 31)
DEFINE_ALL_FINITE(doubles_are_finite, uint64_t, 0x7ffULL << 52, 1ULL << 63)

static bool all_finite(const void *values, enum vb_dtype dtype, size_t count)
{
    return dtype == VB_FLOAT32   ? floats_are_finite(values, count)
           : dtype == VB_FLOAT16 ? halves_are_finite(values, count)
           : dtype == VB_FLOAT64 ? doubles_are_finite(values, count)
                                 : true;
}

bool vb_row_is_finite(const struct vb_matrix *matrix, uint64_t row)
{
    return all_finite(vb_matrix_row(matrix, row), matrix->dtype, matrix->dim);
}

static bool refuse_value(const struct vb_matrix *from, uint64_t first_row, uint64_t row,
                         size_t column, const char *cause, struct vb_error *error)
{
    const void *stored = value_at(from, row, column);
    double value = 0;
    vb_kernels()->to_float64(from->dtype, stored, &value, 1);
    g_autofree char *text =
        from->dtype == VB_INT64    ? g_strdup_printf("%" PRId64, *(const int64_t *)stored)
        : from->dtype == VB_UINT64 ? g_strdup_printf("%" PRIu64, *(const uint64_t *)stored)
        : isnan(value)             ? g_strdup("NaN")
        : isinf(value)             ? g_strdup(value < 0 ? "-infinity" : "infinity")
                       : g_strdup_printf("%.*g", from->dtype == VB_FLOAT64 ? 17 : 10, value);
    return VB_FAIL(error, "%s: row %" PRIu64 ", column %zu is %s, which %s", name_of(from),
                   first_row + row, column, text, isfinite(value) ? cause : "is not finite");
}

bool vb_matrix_check_finite(const struct vb_matrix *matrix, uint64_t first_row,
                            struct vb_error *error)
{
    if (matrix->stride == matrix->dim * vb_dtype_size(matrix->dtype) &&
        all_finite(matrix->data, matrix->dtype, matrix->rows * matrix->dim))
        return true;
    for (uint64_t row = 0; !vb_dtype_is_integer(matrix->dtype) && row < matrix->rows; row++) {
        if (vb_row_is_finite(matrix, row))
            continue;
        size_t column = 0;
        while (all_finite(value_at(matrix, row, column), matrix->dtype, 1))
            column++;
        return refuse_value(matrix, first_row, row, column, "", error);
    }
    return true;
}

/* Rounding to the odd neighbour keeps a second rounding, to float16, from going the wrong way. */
static float round_to_odd(double value)
{
    float rounded = (float)value;
    uint32_t bits = 0;
    memcpy(&bits, &rounded, sizeof bits);
    bits -= fabs((double)rounded) > fabs(value);
    bits |= rounded != value;
    memcpy(&rounded, &bits, sizeof bits);
    return rounded;
}

static void narrow_to_halves(const double *values, size_t count, bool fit_floats, uint16_t *halves)
{
    float floats[CHUNK];
    for (size_t i = 0; i < count; i++)
        floats[i] = fit_floats ? (float)values[i] : round_to_odd(values[i]);
    vb_kernels()->to_float16(floats, halves, count);
}

#define NARROW(dtype, type)                    \
    case dtype:                                \
        for (size_t i = 0; i < count; i++)     \
            ((type *)to)[i] = (type)values[i]; \
        break

/* The values are within the type's range. */
static void narrow(const double *restrict values, size_t count, enum vb_dtype origin,
                   enum vb_dtype dtype, void *restrict to)
{
    switch (dtype) {
        NARROW(VB_FLOAT32, float);
        NARROW(VB_FLOAT64, double);
        NARROW(VB_UINT8, uint8_t);
        NARROW(VB_INT8, int8_t);
        NARROW(VB_UINT16, uint16_t);
        NARROW(VB_INT16, int16_t);
        NARROW(VB_UINT32, uint32_t);
        NARROW(VB_INT32, int32_t);
        NARROW(VB_UINT64, uint64_t);
        NARROW(VB_INT64, int64_t);
    case VB_FLOAT16:
        narrow_to_halves(values, count, origin != VB_FLOAT64, to);
    }
}

static bool is_wide_integer(enum vb_dtype dtype)
{
    return dtype == VB_INT64 || dtype == VB_UINT64;
}

/* Counts in doubles, because SSE2 vectorises that and not a mixed sum. */
static size_t count_inside(const double *values, size_t count, double below, double above)
{
    double inside = 0;
#pragma omp simd reduction(+ : inside)
    for (size_t i = 0; i < count; i++)
        inside += ((values[i] > below) & (values[i] < above)) ? 1.0 : 0.0;
    return (size_t)inside;
}

static size_t count_unequal(const double *a, const double *b, size_t count)
{
    double unequal = 0;
#pragma omp simd reduction(+ : unequal)
    for (size_t i = 0; i < count; i++)
        unequal += a[i] != b[i] ? 1.0 : 0.0;
    return (size_t)unequal;
}

/* Converts up to CHUNK values. Returns how many come before the first that does not fit. */
static size_t convert_chunk(const void *from, enum vb_dtype from_type, size_t count, void *to,
                            enum vb_dtype to_type, struct vb_conversion *conversion)
{
    size_t fitting = 0;
    if (is_wide_integer(from_type) && is_wide_integer(to_type)) {
        while (fitting < count && ((const int64_t *)from)[fitting] >= 0)
            fitting++;
        memcpy(to, from, fitting * sizeof(int64_t));
        return fitting;
    }
    double below = ranges[to_type].below, above = ranges[to_type].above;
    if (is_wide_integer(from_type)) /* beyond this, the double may not be the stored value */
        below = MAX(below, -0x1p53), above = MIN(above, 0x1p53);
    double values[CHUNK], stored[CHUNK];
    vb_kernels()->to_float64(from_type, from, values, count);
    if (count_inside(values, count, below, above) < count) {
        while (values[fitting] > below && values[fitting] < above)
            fitting++;
        count = fitting;
    }
    narrow(values, count, from_type, to_type, to);
    vb_kernels()->to_float64(to_type, to, stored, count);
    size_t changed = count_unequal(values, stored, count);
    conversion->changed += changed;
    if (!changed || conversion->cut ||
        (!vb_dtype_is_integer(from_type) && !vb_dtype_is_integer(to_type)))
        return count;
    for (fitting = 0; values[fitting] == stored[fitting];)
        fitting++;
    return fitting;
}

static bool convert_row(const struct vb_matrix *from, uint64_t first_row, uint64_t row,
                        const struct vb_matrix *to, struct vb_conversion *conversion,
                        struct vb_error *error)
{
    for (size_t column = 0; column < from->dim; column += CHUNK) {
        size_t count = MIN(from->dim - column, CHUNK);
        size_t fitting = convert_chunk(value_at(from, row, column), from->dtype, count,
                                       value_at(to, row, column), to->dtype, conversion);
        if (fitting < count) {
            g_autofree char *cause =
                g_strdup_printf("does not fit %s%s%s", vb_dtype_name(to->dtype),
                                to->name ? " in " : "", to->name ? to->name : "");
            return refuse_value(from, first_row, row, column + fitting, cause, error);
        }
    }
    return true;
}

bool vb_convert_rows(const struct vb_matrix *from, uint64_t first_row, const struct vb_matrix *to,
                     struct vb_conversion *conversion, struct vb_error *error)
{
    size_t size = vb_dtype_size(from->dtype);
    bool copies = from->dtype == to->dtype,
         widens = to->dtype == VB_FLOAT32 && size < sizeof(float);
    /* One long loop brings a block into the cache faster than a copy of each row does. */
    if ((copies || widens) && !vb_matrix_check_finite(from, first_row, error))
        return false;
    for (uint64_t row = 0; row < from->rows; row++) {
        void *source = vb_matrix_row(from, row), *target = vb_matrix_row(to, row);
        if (copies)
            memcpy(target, source, from->dim * size);
        else if (widens)
            vb_kernels()->to_float32(from->dtype, source, target, from->dim);
        else if (!convert_row(from, first_row, row, to, conversion, error))
            return false;
    }
    return true;
}

bool vb_matrix_convert(const struct vb_matrix *from, enum vb_dtype dtype, struct vb_matrix *to,
                       struct vb_error *error)
{
    if (!vb_matrix_alloc(to, from->rows, from->dim, dtype, error))
        return false;
    if (!vb_convert_rows(from, 0, to, &(struct vb_conversion){0}, error)) {
        vb_matrix_free(to);
        return false;
    }
    to->name = from->name;
    return true;
}

static bool normalize_floats(float *values, size_t count)
{
    double sums[8] = {0}, sum = 0; /* several sums, in a fixed order: fast, and alike everywhere */
    size_t whole = count - count % G_N_ELEMENTS(sums);
    for (size_t i = 0; i < whole; i += G_N_ELEMENTS(sums))
        for (size_t lane = 0; lane < G_N_ELEMENTS(sums); lane++)
            sums[lane] += (double)values[i + lane] * values[i + lane];
    for (size_t i = whole; i < count; i++)
        sum += (double)values[i] * values[i];
    for (size_t lane = 0; lane < G_N_ELEMENTS(sums); lane++)
        sum += sums[lane];
    if (sum == 0)
        return false;
    double scale = 1 / sqrt(sum);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(values[i] * scale);
    return true;
}

static bool normalize_doubles(double *values, size_t count)
{
    double largest = 0, sum = 0; /* dividing by the largest keeps the squares in range */
    for (size_t i = 0; i < count; i++)
        largest = MAX(largest, fabs(values[i]));
    if (largest == 0)
        return false;
    for (size_t i = 0; i < count; i++) {
        values[i] /= largest;
        sum += values[i] * values[i];
    }
    double norm = sqrt(sum);
    for (size_t i = 0; i < count; i++)
        values[i] /= norm;
    return true;
}

uint64_t vb_matrix_normalize(const struct vb_matrix *matrix)
{
    g_assert(matrix->dtype == VB_FLOAT32 || matrix->dtype == VB_FLOAT64);
    uint64_t zero_rows = 0;
    for (uint64_t row = 0; row < matrix->rows; row++) {
        void *values = vb_matrix_row(matrix, row);
        zero_rows += matrix->dtype == VB_FLOAT32 ? !normalize_floats(values, matrix->dim)
                                                 : !normalize_doubles(values, matrix->dim);
    }
    return zero_rows;
}
