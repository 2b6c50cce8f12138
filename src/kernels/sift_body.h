/* Screening in two steps: every pair on short sketches, then the pairs that remain on whole codes.
 * Part of table_body.h. */

VB_INLINE void sift_panel(const struct vb_sketch_strip *strip, const uint8_t *panel,
                          const struct vb_sketch_terms *terms, size_t words, uint64_t *masks)
{
    for (size_t column = 0; column < VB_PANEL; column += (size_t)TILE_VECTORS * VF_LANES) {
        vi total[VB_STRIP][LONE_VECTORS];
        sum_columns(VB_CODE_FAST_PRODUCT, strip->codes, strip->code_total, VB_STRIP, TILE_VECTORS,
                    panel + 4 * column, words, total);
        VB_UNROLL
        for (size_t r = 0; r < VB_STRIP; r++) {
            uint64_t mask = 0;
            VB_UNROLL
            for (size_t v = 0; v < TILE_VECTORS; v++) {
                size_t at = column + v * VF_LANES;
                vf lower = vf_fma(vf_from_int(total[r][v]) * vf_load(terms->scale + at),
                                  vf_set(-strip->scale[r]), vf_load(terms->bias + at));
                lower = vf_fma(vf_load(terms->tail + at), vf_set(-strip->tail[r]), lower);
                mask |= (uint64_t)vf_not_above(lower, vf_set(strip->limit[r])) << v * VF_LANES;
            }
            masks[r] = column ? masks[r] | mask << column : mask;
        }
    }
}

/* Writes a few pairs whether or not they exist: a loop over the bits would mispredict its end. */
VB_INLINE struct vb_survivor *list_pairs(struct vb_survivor *pairs, uint64_t mask, size_t first_row,
                                         size_t query)
{
    struct vb_survivor *end = pairs + __builtin_popcountll(mask);
    do {
        VB_UNROLL
        for (size_t i = 0; i < 4; i++, mask &= mask - 1)
            *pairs++ =
                (struct vb_survivor){first_row + __builtin_ctzll(mask | UINT64_C(1) << 63), query};
    } while (mask);
    return end;
}

static size_t sift(const struct vb_sketch_strip *strip, const struct vb_sketch_panels *panels,
                   struct vb_survivor *pairs)
{
    struct vb_survivor *end = pairs;
    size_t words = panels->words;
    for (size_t p = 0; p < panels->count; p++) {
        uint64_t masks[VB_STRIP];
        vb_prefetch_part(strip->whole_codes, strip->whole_size, p, panels->count);
        sift_panel(strip, panels->codes + p * words * sizeof(int32_t[VB_PANEL]), &panels->terms[p],
                   words, masks);
        VB_UNROLL
        for (size_t r = 0; r < VB_STRIP; r++)
            end = list_pairs(end, r < strip->count ? masks[r] & panels->allowed[p] : 0,
                             p * VB_PANEL, r);
    }
    memset(end, 0, VB_PAIR_PADDING * sizeof *end);
    return (size_t)(end - pairs);
}

VB_INLINE void unpack_words(const float *from, size_t count, float *to, size_t stride)
{
    for (size_t row = 0; row < VB_PANEL; row += VF_LANES) {
        vf square[VF_LANES];
        VB_UNROLL
        for (size_t i = 0; i < VF_LANES; i++)
            square[i] = i < count ? vf_load(from + i * VB_PANEL + row) : vf_set(0);
        transpose_square(square);
        VB_UNROLL
        for (size_t i = 0; i < VF_LANES; i++)
            vf_store(to + (row + i) * stride, square[i]);
    }
}

static void unpack_panel(const void *panel, size_t words, void *rows)
{
    size_t stride = vb_round_up(words, 16), word = 0;
    for (; word + VF_LANES <= words; word += VF_LANES)
        unpack_words((const float *)panel + word * VB_PANEL, VF_LANES, (float *)rows + word,
                     stride);
    if (word < words)
        unpack_words((const float *)panel + word * VB_PANEL, words - word, (float *)rows + word,
                     stride);
}

/* Lane i of the result is the sum of totals[i]'s lanes. */
VB_INLINE vi sum_each(vi *totals)
{
    VB_UNROLL
    for (size_t half = VF_LANES / 2; half; half /= 2) {
        VB_UNROLL
        for (size_t i = 0; i < half; i++) {
            vf low, high;
            vf_zip((vf)totals[i], (vf)totals[i + half], &low, &high);
            totals[i] = (vi)((vu)low + (vu)high);
        }
    }
    return totals[0];
}

static void pair_products(const struct vb_survivors *pairs, int32_t *sums)
{
    enum {
        ABREAST = 4 /* pairs whose sums hide one another's latency */
    };
    size_t size = 4 * pairs->words, stride = vb_round_up(size, 64);
    for (size_t first = 0; first < pairs->count; first += VF_LANES) {
        vi totals[VF_LANES];
        VB_UNROLL
        for (size_t i = 0; i < VF_LANES; i += ABREAST) {
            const uint8_t *query[ABREAST], *row[ABREAST];
            VB_UNROLL
            for (size_t j = 0; j < ABREAST; j++) {
                query[j] = pairs->queries + pairs->pairs[first + i + j].query * stride;
                row[j] = pairs->rows + pairs->pairs[first + i + j].row * stride;
                totals[i + j] = vi_set(0);
            }
            for (size_t at = 0; at < size && first + i < pairs->count; at += sizeof(vi)) {
                VB_UNROLL
                for (size_t j = 0; j < ABREAST; j++)
                    totals[i + j] = code_step(VB_CODE_FAST_PRODUCT, totals[i + j],
                                              (vi)vf_load(query[j] + at), (vi)vf_load(row[j] + at));
            }
        }
        vf_store(sums + first, (vf)sum_each(totals));
    }
    int32_t start = code_start(VB_CODE_FAST_PRODUCT, 1);
    for (size_t i = 0; start && i < pairs->count; i++)
        sums[i] += start * pairs->code_total[pairs->pairs[i].query];
}
