/* One vector against rows as they are stored. Part of table_body.h. */

enum {
    STREAMS = 4, /* rows summed at once, which share the loads of `a` */
    STREAM_LANES = VF_LANES / STREAMS,
    STREAM_AHEAD = 2048 /* bytes; the hardware alone leaves a tenth of the bandwidth unused */
};

VB_INLINE const char *stored_row(const struct vb_row_list *rows, size_t row)
{
    return (const char *)rows->data +
           (ptrdiff_t)(rows->picks ? rows->picks[row] : row) * rows->stride;
}

VB_INLINE bool sums_bits(int sum)
{
    return sum == VB_SUM_DIFFERING_BITS || sum == CODE_POPCOUNT;
}

VB_INLINE vf add_bits(int sum, vf total, vf a, vf b)
{
    return (vf)code_step(sum == CODE_POPCOUNT ? sum : VB_CODE_DIFFERING_BITS, (vi)total, (vi)a,
                         (vi)b);
}

VB_INLINE vf load_elements(int sum, enum vb_real type, const char *row, size_t first, size_t count)
{
    if (!sums_bits(sum)) /* unoptimised, GCC cannot see that the count is within the lanes */
        return load_reals(type, row, first, count < VF_LANES ? count : VF_LANES);
    return count == sizeof(vf) ? vf_load(row + first) : vf_load_bytes(row + first, count);
}

struct stream {
    const char *row;
    vf total, square; /* bits are counted in integers */
};

VB_INLINE struct stream add_elements(int sum, enum vb_real type, struct stream stream, vf a,
                                     size_t first, size_t count)
{
    vf b = load_elements(sum, type, stream.row, first, count);
    stream.total =
        sums_bits(sum) ? add_bits(sum, stream.total, a, b) : add_term(sum, stream.total, a, b);
    stream.square = vf_fma(b, b, stream.square);
    return stream;
}

VB_INLINE void add_columns(int sum, enum vb_real type, const void *a, struct stream *streams,
                           size_t first, size_t count)
{
    vf values = load_elements(sum, VB_REAL_F32, a, first, count);
    streams[0] = add_elements(sum, type, streams[0], values, first, count);
    streams[1] = add_elements(sum, type, streams[1], values, first, count);
    streams[2] = add_elements(sum, type, streams[2], values, first, count);
    streams[3] = add_elements(sum, type, streams[3], values, first, count);
}

VB_INLINE void fetch_streams(const struct stream *streams, size_t offset)
{
    VB_UNROLL
    for (size_t s = 0; s < STREAMS; s++)
        __builtin_prefetch(streams[s].row + offset);
}

/* Even lanes hold a's total between them, and odd lanes b's. Folding rows together like this takes
 * a fraction of the shuffles that each would take alone. */
VB_INLINE vf fold(int sum, vf a, vf b)
{
    vf low, high;
    vf_zip(a, b, &low, &high);
    return sums_bits(sum)                     ? (vf)((vi)low + (vi)high)
           : sum == VB_SUM_LARGEST_DIFFERENCE ? vf_max(low, high)
                                              : low + high;
}

VB_INLINE vf fold_four(int sum, vf a, vf b, vf c, vf d)
{
    return fold(sum, fold(sum, a, c), fold(sum, b, d));
}

/* Of 1, 2, 4 or 8 vectors. A loop would keep them out of registers. */
VB_INLINE vf fold_all(int sum, const vf *v, size_t count)
{
    if (count <= 2)
        return count == 1 ? v[0] : fold(sum, v[0], v[1]);
    if (count == 4)
        return fold_four(sum, v[0], v[1], v[2], v[3]);
    return fold(sum, fold_four(sum, v[0], v[2], v[4], v[6]),
                fold_four(sum, v[1], v[3], v[5], v[7]));
}

VB_INLINE void store_streams(float *to, const size_t *starts, vf totals, size_t count)
{
    VB_UNROLL
    for (size_t s = 0; s < STREAMS; s++)
        if (count >= STREAM_LANES)
            memcpy(to + starts[s], (float *)&totals + s * STREAM_LANES, sizeof(vf) / STREAMS);
        else
            for (size_t i = 0; i < count; i++)
                to[starts[s] + i] = totals[s * STREAM_LANES + i];
}

/* Rows a quarter of the list apart are four straight streams for the prefetcher. */
VB_INLINE void sum_streams(int sum, enum vb_real type, const void *a,
                           const struct vb_row_list *given, float *sums, bool squared,
                           float *squares)
{
    const struct vb_row_list rows = *given; /* a copy that the results cannot alias */
    size_t length = vb_divide_up(rows.count, STREAMS);
    size_t last = rows.count - length; /* the later streams may overlap */
    const size_t starts[STREAMS] = {0, length < last ? length : last,
                                    2 * length < last ? 2 * length : last, last};
    size_t step = sums_bits(sum) ? sizeof(vf) : VF_LANES,
           size = sums_bits(sum) ? 1 : real_size(type);
    size_t ahead = rows.picks ? 0 : STREAM_AHEAD;
    size_t rest = rows.dim % step, whole = rows.dim - rest;
    vf totals[STREAM_LANES] = {0}, square_totals[STREAM_LANES] = {0};
    for (size_t first = 0; first < length; first += STREAM_LANES) {
        for (size_t i = 0, row = first; i < STREAM_LANES && row < length; i++, row++) {
            struct stream s[STREAMS] = {{.row = stored_row(&rows, row)},
                                        {.row = stored_row(&rows, row + starts[1])},
                                        {.row = stored_row(&rows, row + starts[2])},
                                        {.row = stored_row(&rows, row + starts[3])}};
            for (size_t at = 0; at < whole; at += step) {
                add_columns(sum, type, a, s, at, step);
                fetch_streams(s, at * size + ahead);
            }
            if (rest)
                add_columns(sum, type, a, s, whole, rest);
            totals[i] = fold_four(sum, s[0].total, s[1].total, s[2].total, s[3].total);
            if (squared)
                square_totals[i] =
                    fold_four(sum, s[0].square, s[1].square, s[2].square, s[3].square);
        }
        vf folded = fold_all(sum, totals, STREAM_LANES);
        store_streams(sums + first, starts, sums_bits(sum) ? vf_from_int((vi)folded) : folded,
                      length - first);
        if (squared)
            store_streams(squares + first, starts, fold_all(sum, square_totals, STREAM_LANES),
                          length - first);
    }
}

VB_INLINE void sum_reals(enum vb_real type, enum vb_sum sum, const float *a,
                         const struct vb_row_list *rows, float *sums, float *squares)
{
    if (squares)
        sum_streams(VB_SUM_PRODUCT, type, a, rows, sums, true, squares);
    else
        WITH_CONSTANT_SUM(sum_streams, sum, type, a, rows, sums, false, NULL);
}

/* Several rows of `words` words fill a vector. The last rows may be summed twice. */
VB_INLINE void sum_dense_bits(int sum, const char *a, const char *data, size_t count, size_t words,
                              float *sums)
{
    vf repeated;
    for (size_t at = 0; at < sizeof repeated; at += 4 * words)
        memcpy((char *)&repeated + at, a, 4 * words);
    for (size_t next = 0; next < count; next += VF_LANES) {
        size_t row = next + VF_LANES <= count ? next : count - VF_LANES;
        vf totals[VF_LANES];
        VB_UNROLL
        for (size_t v = 0; v < words; v++)
            totals[v] = add_bits(sum, vf_set(0), repeated,
                                 vf_load(data + 4 * (row * words + v * VF_LANES)));
        VB_UNROLL
        for (size_t apart = words; apart < VF_LANES; apart *= 2)
            riffle(totals, words);
        vf_store(sums + row, vf_from_int((vi)fold_all(sum, totals, words)));
    }
}

VB_INLINE void sum_bits(int sum, const void *a, const struct vb_row_list *rows, float *sums)
{
    bool dense = !rows->picks && rows->stride == (ptrdiff_t)rows->dim && rows->count >= VF_LANES;
    if (dense && rows->dim == 8)
        sum_dense_bits(sum, a, rows->data, rows->count, 2, sums);
    else if (dense && rows->dim == 16)
        sum_dense_bits(sum, a, rows->data, rows->count, 4, sums);
    else if (dense && rows->dim == 32 && VF_LANES >= 8)
        sum_dense_bits(sum, a, rows->data, rows->count, 8, sums);
    else
        sum_streams(sum, VB_REAL_F32, a, rows, sums, false, NULL);
}

static void row_sums(enum vb_sum sum, const void *a, const struct vb_row_list *rows, float *sums,
                     float *squares)
{
    if (sum == VB_SUM_DIFFERING_BITS && has_code_popcount())
        sum_bits(CODE_POPCOUNT, a, rows, sums);
    else if (sum == VB_SUM_DIFFERING_BITS)
        sum_bits(VB_SUM_DIFFERING_BITS, a, rows, sums);
    else
        FOR_REAL(rows->type, sum_reals, sum, a, rows, sums, squares);
}

VB_INLINE void sum_pair(enum vb_sum sum, const float *a, const float *b, size_t dim, float *result)
{
    vf total = {0};
    size_t i = 0;
    for (; i + VF_LANES <= dim; i += VF_LANES)
        total = add_term(sum, total, vf_load(a + i), vf_load(b + i));
    if (i < dim)
        total = add_term(sum, total, vf_load_first(a + i, dim - i), vf_load_first(b + i, dim - i));
    *result = sum == VB_SUM_LARGEST_DIFFERENCE ? vf_largest(total) : vf_sum(total);
}

static float float32_sum(enum vb_sum sum, const float *a, const float *b, size_t dim)
{
    float result = 0;
    WITH_CONSTANT_SUM(sum_pair, sum, a, b, dim, &result);
    return result;
}
