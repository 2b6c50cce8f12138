/* One-byte codes: making them, and screening with them. Part of table_body.h. */

VB_INLINE bool has_code_popcount(void)
{
#if VF_LANES == 16
    return __builtin_cpu_supports("avx512vpopcntdq");
#else
    return false;
#endif
}

VB_INLINE vf load_centred(const struct vb_quantizer *quantizer, const float *x, size_t at,
                          size_t count)
{
    if (count == VF_LANES)
        return vf_load(x + at) * quantizer->gain - vf_load(quantizer->centre + at);
    return vf_load_first(x + at, count) * quantizer->gain -
           vf_load_first(quantizer->centre + at, count);
}

/* Returns the codes as bytes, and adds the square of what they miss to `residual`. */
VB_INLINE vi encode(const struct vb_quantizer *quantizer, vf value, float scale, float inverse,
                    vf *residual)
{
    vf scaled = vf_max(value * inverse, vf_set(-quantizer->limit));
    scaled = vf_min(scaled, vf_set(quantizer->limit < 127 ? quantizer->limit : 127));
    /* Just under a half, or the largest float below 0.5 would round up too. */
    vf half = (vf)((vi)vf_set(0x1.fffffep-2F) | ((vi)scaled & INT32_MIN));
    vi code = __builtin_convertvector(scaled + half, vi);
    vf miss = vf_fma(vf_from_int(code), vf_set(-scale), value);
    *residual = vf_fma(miss, miss, *residual);
    return (code + (int32_t)quantizer->zero) & 255;
}

static struct vb_quantized quantize(const struct vb_quantizer *settings, const float *x, size_t dim,
                                    uint8_t *codes)
{
    const struct vb_quantizer quantizer = *settings; /* a copy that `codes` cannot alias */
    size_t whole = dim - dim % VF_LANES;
    vf tail = load_centred(&quantizer, x, whole, dim - whole);
    vf largest = vf_abs(tail), norm = tail * tail, residual = {0};
    for (size_t i = 0; i < whole; i += VF_LANES) {
        vf value = load_centred(&quantizer, x, i, VF_LANES);
        largest = vf_max(largest, vf_abs(value));
        norm = vf_fma(value, value, norm);
    }
    float scale = vf_largest(largest) / quantizer.limit;
    scale = scale > quantizer.min_scale ? scale : quantizer.min_scale;
    scale = scale < quantizer.max_scale ? scale : quantizer.max_scale;
    float inverse = 1 / scale;
    for (size_t i = 0; i < whole; i += VF_LANES)
        vi_store_u8(codes + i, encode(&quantizer, load_centred(&quantizer, x, i, VF_LANES), scale,
                                      inverse, &residual));
    if (whole < dim) {
        uint8_t last[VF_LANES];
        vi_store_u8(last, encode(&quantizer, tail, scale, inverse, &residual));
        memcpy(codes + whole, last, dim - whole);
    }
    return (struct vb_quantized){scale, vf_sum(norm), vf_sum(residual)};
}

enum {
    PANEL_VECTORS = VB_PANEL / VF_LANES,
    /* One query has registers to spare, and reads a panel straight through. */
    LONE_VECTORS = PANEL_VECTORS < 8 ? PANEL_VECTORS : 8
};

/* Sums `count` rows of a strip with `vectors` vectors of a panel's columns. */
VB_INLINE void sum_columns(int sum, const uint8_t *strip, const int32_t *code_total, size_t count,
                           size_t vectors, const uint8_t *panel, size_t words,
                           vi total[VB_STRIP][LONE_VECTORS])
{
    VB_UNROLL
    for (size_t r = 0; r < count; r++) {
        VB_UNROLL
        for (size_t v = 0; v < vectors; v++)
            total[r][v] = vi_set(code_start(sum, code_total[r]));
    }
    for (size_t left = words; left; left--) {
        vi b[LONE_VECTORS];
        VB_UNROLL
        for (size_t v = 0; v < vectors; v++)
            b[v] = (vi)vf_load(panel + v * sizeof(vi));
        VB_UNROLL
        for (size_t r = 0; r < count; r++) {
            int32_t word = 0;
            memcpy(&word, strip + 4 * r, sizeof word);
            vi a = vi_set(word);
            VB_UNROLL
            for (size_t v = 0; v < vectors; v++)
                total[r][v] = code_step(sum, total[r][v], a, b[v]);
        }
        panel += sizeof(int32_t[VB_PANEL]);
        strip += sizeof(int32_t[VB_STRIP]);
    }
}

/* Stores the estimates of `vectors` vectors of columns, from `column` on, and lowers `least`. */
VB_INLINE void estimate_columns(int sum, const struct vb_strip *strip, size_t count, size_t vectors,
                                const uint8_t *panel, const struct vb_panel_terms *terms,
                                size_t words, size_t column, struct vb_hits *hits, vf *least)
{
    vi total[VB_STRIP][LONE_VECTORS];
    sum_columns(sum, strip->codes, strip->code_total, count, vectors, panel + 4 * column, words,
                total);
    VB_UNROLL
    for (size_t r = 0; r < count; r++) {
        VB_UNROLL
        for (size_t v = 0; v < vectors; v++) {
            size_t at = column + v * VF_LANES;
            vf estimate = vf_fma(vf_from_int(total[r][v]) * vf_load(terms->scale + at),
                                 vf_set(-strip->scale[r]), vf_load(terms->bias + at));
            vf_store(&hits->estimate[r][at], estimate);
            least[r] = at ? vf_min(least[r], estimate) : estimate;
        }
    }
}

VB_INLINE vf hit_limit(const struct vb_strip *strip, size_t r, const struct vb_panel_terms *terms)
{
    return vf_set(strip->limit[r] +
                  (strip->norm[r] * terms->max_residual + strip->residual[r] * terms->max_norm));
}

VB_INLINE size_t screen_rows(int sum, const struct vb_strip *strip, size_t count,
                             const struct vb_panels *panels, size_t first, size_t end,
                             struct vb_hits *hits)
{
    size_t vectors = count == 1 ? LONE_VECTORS : TILE_VECTORS, words = panels->words;
    for (size_t p = first; p < end; p++) {
        uint64_t allowed = panels->allowed ? panels->allowed[p] : UINT64_MAX;
        if (!allowed)
            continue;
        const struct vb_panel_terms *terms = &panels->terms[p];
        vf least[VB_STRIP] = {0};
        for (size_t column = 0; column < VB_PANEL; column += vectors * VF_LANES)
            estimate_columns(sum, strip, count, vectors,
                             panels->codes + p * words * sizeof(int32_t[VB_PANEL]), terms, words,
                             column, hits, least);
        unsigned near = 0;
        VB_UNROLL
        for (size_t r = 0; r < count; r++)
            near |= vf_not_above(least[r], hit_limit(strip, r, terms));
        if (!near)
            continue;
        uint64_t any = 0;
        VB_UNROLL
        for (size_t r = 0; r < count; r++) {
            uint64_t mask = 0;
            VB_UNROLL
            for (size_t at = 0; at < VB_PANEL; at += VF_LANES)
                mask |= (uint64_t)vf_not_above(vf_load(&hits->estimate[r][at]),
                                               hit_limit(strip, r, terms))
                        << at;
            any |= hits->mask[r] = mask & allowed;
        }
        if (any)
            return p;
    }
    return end;
}

VB_INLINE size_t screen_by_count(int sum, const struct vb_strip *strip,
                                 const struct vb_panels *panels, size_t first, size_t end,
                                 struct vb_hits *hits)
{
    if (strip->count == 1)
        return screen_rows(sum, strip, 1, panels, first, end, hits);
    if (strip->count <= 3)
        return screen_rows(sum, strip, 3, panels, first, end, hits);
    return screen_rows(sum, strip, VB_STRIP, panels, first, end, hits);
}

static size_t screen(enum vb_code_sum sum, const struct vb_strip *strip,
                     const struct vb_panels *panels, size_t first, size_t end, struct vb_hits *hits)
{
    if (sum == VB_CODE_FAST_PRODUCT)
        return screen_by_count(VB_CODE_FAST_PRODUCT, strip, panels, first, end, hits);
    if (sum == VB_CODE_PRODUCT)
        return screen_by_count(VB_CODE_PRODUCT, strip, panels, first, end, hits);
    if (sum == VB_CODE_MINIMUM)
        return screen_by_count(VB_CODE_MINIMUM, strip, panels, first, end, hits);
    if (has_code_popcount())
        return screen_by_count(CODE_POPCOUNT, strip, panels, first, end, hits);
    return screen_by_count(VB_CODE_DIFFERING_BITS, strip, panels, first, end, hits);
}
