/* The sums that define truth. Part of table_body.h. Nothing here may be fused or reordered. */

enum {
    PARTIAL_SUMS = 32,
    PARTIAL_VECTORS = PARTIAL_SUMS / VD_LANES
};

typedef int64_t vl __attribute__((vector_size(sizeof(vd))));

VB_INLINE vd float64_term(enum vb_sum sum, vd a, vd b)
{
    if (sum == VB_SUM_PRODUCT)
        return a * b;
    vd difference = a - b;
    return sum == VB_SUM_SQUARED_DIFFERENCE ? difference * difference
                                            : (vd)((vl)difference & INT64_MAX);
}

/* Up to VD_LANES values; a missing one loads as zero, and so adds nothing. */
VB_INLINE vd load_as_float64(const char *from, size_t size, size_t count)
{
    if (count >= VD_LANES)
        return size == sizeof(float) ? vd_load_f32(from) : (vd)vf_load(from);
    vf first = vf_load_first(from, count * size / sizeof(float));
    return size == sizeof(float) ? vd_load_f32(&first) : (vd)first;
}

VB_INLINE double float64_sum_of(enum vb_sum sum, const char *a, const char *b, size_t size,
                                size_t dim)
{
    vd partial[PARTIAL_VECTORS] = {0};
    size_t i = 0;
    for (; i + PARTIAL_SUMS <= dim; i += PARTIAL_SUMS) {
        VB_UNROLL
        for (size_t v = 0; v < PARTIAL_VECTORS; v++) {
            size_t at = i + v * VD_LANES;
            partial[v] += float64_term(sum, load_as_float64(a + at * size, size, VD_LANES),
                                       load_as_float64(b + at * size, size, VD_LANES));
        }
    }
    VB_UNROLL
    for (size_t v = 0; v < PARTIAL_VECTORS; v++, i += VD_LANES)
        if (i < dim)
            partial[v] += float64_term(sum, load_as_float64(a + i * size, size, dim - i),
                                       load_as_float64(b + i * size, size, dim - i));
    VB_UNROLL
    for (int half = PARTIAL_VECTORS / 2; half; half /= 2) {
        VB_UNROLL
        for (int v = 0; v < half; v++)
            partial[v] += partial[v + half];
    }
    double lanes[VD_LANES];
    memcpy(lanes, partial, sizeof lanes);
    VB_UNROLL
    for (int half = VD_LANES / 2; half; half /= 2) {
        VB_UNROLL
        for (int lane = 0; lane < half; lane++)
            lanes[lane] += lanes[lane + half];
    }
    return lanes[0];
}

VB_INLINE double float64_sum_by_kind(enum vb_sum sum, const void *a, const void *b, size_t size,
                                     size_t dim)
{
    if (sum == VB_SUM_PRODUCT)
        return float64_sum_of(VB_SUM_PRODUCT, a, b, size, dim);
    if (sum == VB_SUM_SQUARED_DIFFERENCE)
        return float64_sum_of(VB_SUM_SQUARED_DIFFERENCE, a, b, size, dim);
    return float64_sum_of(VB_SUM_ABSOLUTE_DIFFERENCE, a, b, size, dim);
}

static double float64_sum(enum vb_sum sum, const void *a, const void *b, enum vb_dtype dtype,
                          size_t dim)
{
    return dtype == VB_FLOAT32 ? float64_sum_by_kind(sum, a, b, sizeof(float), dim)
                               : float64_sum_by_kind(sum, a, b, sizeof(double), dim);
}

static int64_t differing_bits(const uint8_t *a, const uint8_t *b, size_t dim)
{
    int64_t total = 0;
    size_t i = 0;
    for (uint64_t x = 0, y = 0; i + sizeof x <= dim; i += sizeof x) {
        memcpy(&x, a + i, sizeof x);
        memcpy(&y, b + i, sizeof y);
        total += __builtin_popcountll(x ^ y);
    }
    for (; i < dim; i++)
        total += __builtin_popcount(a[i] ^ b[i]);
    return total;
}

/* Few enough bytes for a 32-bit total, which the compiler turns into multiply-adds of halves. */
VB_INLINE int32_t short_byte_sum(enum vb_sum sum, const uint8_t *a, const uint8_t *b,
                                 bool is_signed, size_t count)
{
    int32_t total = 0;
    for (size_t i = 0; i < count; i++) {
        int16_t x = is_signed ? (a[i] ^ 128) - 128 : a[i],
                y = is_signed ? (b[i] ^ 128) - 128 : b[i];
        int16_t difference = x - y;
        total += sum == VB_SUM_PRODUCT              ? x * y
                 : sum == VB_SUM_SQUARED_DIFFERENCE ? difference * difference
                                                    : abs(x - y);
    }
    return total;
}

VB_INLINE int64_t byte_sum_by_kind(enum vb_sum sum, const uint8_t *a, const uint8_t *b,
                                   bool is_signed, size_t dim)
{
    int64_t total = 0;
    for (size_t i = 0, count = 0; i < dim; i += count) {
        count = dim - i < 32768 ? dim - i : 32768;
        if (sum == VB_SUM_PRODUCT)
            total += short_byte_sum(VB_SUM_PRODUCT, a + i, b + i, is_signed, count);
        else if (sum == VB_SUM_SQUARED_DIFFERENCE)
            total += short_byte_sum(VB_SUM_SQUARED_DIFFERENCE, a + i, b + i, is_signed, count);
        else
            total += short_byte_sum(VB_SUM_ABSOLUTE_DIFFERENCE, a + i, b + i, is_signed, count);
    }
    return total;
}

static int64_t byte_sum(enum vb_sum sum, const void *a, const void *b, bool is_signed, size_t dim)
{
    if (sum == VB_SUM_DIFFERING_BITS)
        return differing_bits(a, b, dim);
    return is_signed ? byte_sum_by_kind(sum, a, b, true, dim)
                     : byte_sum_by_kind(sum, a, b, false, dim);
}
