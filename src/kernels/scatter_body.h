/* Distances to rows of codes that lie scattered in memory. Part of table_body.h. */

enum {
    LINE = 64,
    LINES_AHEAD = 48 /* about as many reads as a core can have under way */
};

VB_INLINE void prefetch_codes(const uint8_t *row, size_t stride)
{
    for (size_t at = 0; at < stride; at += LINE)
        __builtin_prefetch(row + at);
}

VB_INLINE float code_key(bool nibbles, bool product, const uint8_t *query, const uint8_t *levels,
                         const uint8_t *row, size_t stride)
{
    vi low = {0}, high = {0};
    for (size_t line = 0; line < stride; line += LINE, query += LINE << nibbles) {
        VB_UNROLL
        for (size_t at = 0; at < LINE; at += sizeof(vi)) {
            vi bytes = (vi)vf_load(row + line + at);
            low = small_step(product, low, (vi)vf_load(query + at),
                             nibbles ? look_up(levels, vi_low_nibbles(bytes)) : bytes);
            if (nibbles)
                high = small_step(product, high, (vi)vf_load(query + LINE + at),
                                  look_up(levels, vi_low_nibbles(bytes >> 4)));
        }
    }
    float sum = vf_sum(vf_from_int(low + high));
    return product ? 0 - sum : sum;
}

VB_INLINE void code_keys_of(bool nibbles, bool product, struct vb_code_query query, size_t stride,
                            const uint32_t *ids, size_t count, float *restrict keys)
{
    size_t lead = LINES_AHEAD * (size_t)LINE / stride + 1;
    for (size_t i = 0; i < lead && i < count; i++)
        prefetch_codes(query.codes + ids[i] * stride, stride);
    for (size_t i = 0; i < count; i++) {
        if (i + lead < count)
            prefetch_codes(query.codes + ids[i + lead] * stride, stride);
        keys[i] = code_key(nibbles, product, query.values, query.levels,
                           query.codes + ids[i] * stride, stride);
    }
}

/* For short rows the loops would cost more than the sums, so their lengths are constants. */
VB_INLINE void code_keys_by_length(bool nibbles, bool product, struct vb_code_query query,
                                   const uint32_t *ids, size_t count, float *keys)
{
    if (query.stride == LINE)
        code_keys_of(nibbles, product, query, LINE, ids, count, keys);
    else if (query.stride == 2 * (size_t)LINE)
        code_keys_of(nibbles, product, query, 2 * (size_t)LINE, ids, count, keys);
    else
        code_keys_of(nibbles, product, query, query.stride, ids, count, keys);
}

static void code_keys(const struct vb_code_query *query, const uint32_t *ids, size_t count,
                      float *keys)
{
    if (query->levels && query->product)
        code_keys_by_length(true, true, *query, ids, count, keys);
    else if (query->levels)
        code_keys_by_length(true, false, *query, ids, count, keys);
    else if (query->product)
        code_keys_by_length(false, true, *query, ids, count, keys);
    else
        code_keys_by_length(false, false, *query, ids, count, keys);
}

static void expand_nibbles(const uint8_t *row, size_t stride, const uint8_t *levels,
                           uint8_t *values)
{
    for (size_t at = 0; at < stride; at += sizeof(vi)) {
        vi bytes = (vi)vf_load(row + at);
        uint8_t *to = values + at + at / LINE * LINE;
        vf_store(to, (vf)look_up(levels, vi_low_nibbles(bytes)));
        vf_store(to + LINE, (vf)look_up(levels, vi_low_nibbles(bytes >> 4)));
    }
}

static size_t insert_sorted(uint64_t *words, size_t count, uint64_t word)
{
    /* Halving narrows a long list down; counting, which is vectorised, finishes without a branch.
     */
    size_t place = 0, left = count;
    for (; left > 32; left -= left / 2)
        place += words[place + left / 2 - 1] < word ? left / 2 : 0;
    const uint64_t *near = words + place;
    for (size_t i = 0; i < left; i++)
        place += near[i] < word;
    memmove(words + place + 1, words + place, (count - place) * sizeof word);
    words[place] = word;
    return place;
}
