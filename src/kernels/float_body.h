/* Float32 terms, panels and tiles. Part of table_body.h. */

/* Calls `function(SUM, ...)` with `sum` as a constant, so that its inner loop has no branch. */
#define WITH_CONSTANT_SUM(function, sum, ...)                    \
    do {                                                         \
        if ((sum) == VB_SUM_PRODUCT)                             \
            function(VB_SUM_PRODUCT, __VA_ARGS__);               \
        else if ((sum) == VB_SUM_SQUARED_DIFFERENCE)             \
            function(VB_SUM_SQUARED_DIFFERENCE, __VA_ARGS__);    \
        else if ((sum) == VB_SUM_ABSOLUTE_DIFFERENCE)            \
            function(VB_SUM_ABSOLUTE_DIFFERENCE, __VA_ARGS__);   \
        else if (VF_LANES == 16 && (sum) == VB_SUM_PAIR_PRODUCT) \
            function(VB_SUM_PAIR_PRODUCT, __VA_ARGS__);          \
        else                                                     \
            function(VB_SUM_LARGEST_DIFFERENCE, __VA_ARGS__);    \
    } while (0)

VB_INLINE vf add_term(enum vb_sum sum, vf total, vf a, vf b)
{
    if (sum == VB_SUM_PRODUCT)
        return vf_fma(a, b, total);
#if VF_LANES == 16
    if (sum == VB_SUM_PAIR_PRODUCT) { /* in assembly, since this file is compiled without BF16 */
        __asm__("vdpbf16ps %2, %1, %0" : "+v"(total) : "v"(a), "v"(b));
        return total;
    }
#endif
    vf difference = a - b;
    if (sum == VB_SUM_SQUARED_DIFFERENCE)
        return vf_fma(difference, difference, total);
    if (sum == VB_SUM_ABSOLUTE_DIFFERENCE)
        return total + vf_abs(difference);
    return vf_max(total, vf_abs(difference));
}

VB_INLINE void pack_square(const void *const *rows, size_t first, size_t count, ptrdiff_t ahead,
                           float *to)
{
    vf square[VF_LANES];
    VB_UNROLL
    for (size_t r = 0; r < VF_LANES; r++) {
        const float *from = (const float *)rows[r] + first;
        square[r] = count == VF_LANES ? vf_load(from) : vf_load_first(from, count);
        __builtin_prefetch((const char *)from + ahead);
    }
    transpose_square(square);
    VB_UNROLL
    for (size_t word = 0; word < VF_LANES; word++)
        if (word < count)
            vf_store(to + (first + word) * VB_PANEL, square[word]);
}

static void pack_panel(const void *const *rows, size_t words, void *panel)
{
    /* The hardware does not foresee the next square of rows. Evenly spaced ones are fetched. */
    intptr_t step = (intptr_t)rows[1] - (intptr_t)rows[0];
    bool even = (intptr_t)rows[VB_PANEL - 1] - (intptr_t)rows[0] == step * (VB_PANEL - 1);
    ptrdiff_t ahead = even ? VF_LANES * step : 0;
    for (size_t row = 0; row < VB_PANEL; row += VF_LANES) {
        size_t word = 0;
        for (; word + VF_LANES <= words; word += VF_LANES)
            pack_square(rows + row, word, VF_LANES, ahead, (float *)panel + row);
        if (word < words)
            pack_square(rows + row, word, words - word, ahead, (float *)panel + row);
    }
}

/* As many of a tile's columns as the registers hold. */
VB_INLINE void float_columns(enum vb_sum sum, const float *strip, size_t stride, size_t count,
                             const float *panel, size_t depth, bool resume, float *tile)
{
    vf total[VB_STRIP][TILE_VECTORS];
    VB_UNROLL
    for (size_t r = 0; r < count; r++) {
        VB_UNROLL
        for (size_t v = 0; v < TILE_VECTORS; v++)
            total[r][v] = resume ? vf_load(tile + r * VB_PANEL + v * VF_LANES) : vf_set(0);
    }
    for (size_t i = 0; i < depth; i++) {
        vf b[TILE_VECTORS];
        VB_UNROLL
        for (size_t v = 0; v < TILE_VECTORS; v++)
            b[v] = vf_load(panel + i * VB_PANEL + v * VF_LANES);
        VB_UNROLL
        for (size_t r = 0; r < count; r++) {
            vf a = vf_set(strip[r * stride + i]);
            VB_UNROLL
            for (size_t v = 0; v < TILE_VECTORS; v++)
                total[r][v] = add_term(sum, total[r][v], a, b[v]);
        }
    }
    VB_UNROLL
    for (size_t r = 0; r < count; r++) {
        VB_UNROLL
        for (size_t v = 0; v < TILE_VECTORS; v++)
            vf_store(tile + r * VB_PANEL + v * VF_LANES, total[r][v]);
    }
}

VB_INLINE void float_tile_of(enum vb_sum sum, const float *strip, size_t stride, size_t count,
                             const float *panel, size_t depth, bool resume, float *tile)
{
    for (size_t step = 0; count; count -= step, strip += step * stride, tile += step * VB_PANEL) {
        step = count == 1 ? 1 : count & ~(size_t)1;
        for (size_t at = 0; at < VB_PANEL; at += (size_t)TILE_VECTORS * VF_LANES) {
            if (step == VB_STRIP)
                float_columns(sum, strip, stride, VB_STRIP, panel + at, depth, resume, tile + at);
            else if (step == 4)
                float_columns(sum, strip, stride, 4, panel + at, depth, resume, tile + at);
            else if (step == 2)
                float_columns(sum, strip, stride, 2, panel + at, depth, resume, tile + at);
            else
                float_columns(sum, strip, stride, 1, panel + at, depth, resume, tile + at);
        }
    }
}

static void float_tile(enum vb_sum sum, const float *strip, size_t strip_stride, unsigned count,
                       const float *panel, size_t depth, bool resume, float *tile)
{
    WITH_CONSTANT_SUM(float_tile_of, sum, strip, strip_stride, count, panel, depth, resume, tile);
}
