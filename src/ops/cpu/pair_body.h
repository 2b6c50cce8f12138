/* Steps of two vectors of floats, which for a 16-bit type are one vector of memory. Part of
 * table_body.h. BF16 splits into its even and odd elements, which needs no shuffle. Doubles and
 * integers stay as they are. A `size` counts bytes, and is at most a step. */

struct pair {
    vf half[2];
};

VB_INLINE size_t step_bytes(enum vb_element type)
{
    return is_short(type) ? VECTOR_BYTES : 2 * VECTOR_BYTES;
}

/* Runs the statement for each step of `total` bytes, with its place in `at` and its length in
 * `size`. A first step of `head` bytes, if that is not 0, brings the others into line. */
#define EACH_PAIR(type, head, total, ...)                                                       \
    for (size_t at = 0, lead = (head); at < (total); lead = 0) {                                \
        for (const size_t size = step_bytes(type); !lead && at + size <= (total); at += size) { \
            __VA_ARGS__;                                                                        \
        }                                                                                       \
        const size_t size = (lead ? MIN(lead, (total)) : (total)-at) % step_bytes(type);        \
        if (size) {                                                                             \
            __VA_ARGS__;                                                                        \
        }                                                                                       \
        at += size;                                                                             \
    }

VB_INLINE struct pair load_pair(enum vb_element type, const char *from, size_t size)
{
    struct pair padded;
    if (size != step_bytes(type)) {
        size_t first = MIN(size, VECTOR_BYTES);
        padded.half[0] = vf_load_bytes(from, first);
        padded.half[1] = is_short(type) ? (vf){0} : vf_load_bytes(from + first, size - first);
        from = (const char *)&padded;
    }
    if (type == VB_ELEMENT_F16)
        return (struct pair){{vf_load_f16(from), vf_load_f16(from + VECTOR_BYTES / 2)}};
    vu bits = (vu)vf_load(from);
    if (type == VB_ELEMENT_BF16)
        return (struct pair){{(vf)(bits << 16), (vf)(bits & 0xffff0000)}};
    return (struct pair){{(vf)bits, vf_load(from + VECTOR_BYTES)}};
}

/* To nearest even, in the high half. A NaN made from BF16 inputs has no low bits to carry. */
VB_INLINE vu round_high(vf value)
{
    return (vu)value + 0x7fff + ((vu)value >> 16 & 1);
}

/* With `stream`, a whole step is aligned to a vector. */
VB_INLINE void store_pair(enum vb_element type, char *to, size_t size, vf first, vf second,
                          bool stream)
{
    if (type == VB_ELEMENT_F16)
        first = vf_pack_f16(first, second);
    if (type == VB_ELEMENT_BF16)
        first = (vf)(round_high(first) >> 16 | (round_high(second) & 0xffff0000));
    if (size != step_bytes(type)) {
        vf_store_bytes(to, first, MIN(size, VECTOR_BYTES));
        if (size > VECTOR_BYTES)
            vf_store_bytes(to + VECTOR_BYTES, second, size - VECTOR_BYTES);
    } else if (stream) {
        vf_stream(to, first);
        if (!is_short(type))
            vf_stream(to + VECTOR_BYTES, second);
    } else {
        vf_store(to, first);
        if (!is_short(type))
            vf_store(to + VECTOR_BYTES, second);
    }
}

/* `rest` in the lanes that lie beyond `size`. */
VB_INLINE struct pair keep_pair(enum vb_element type, struct pair pair, size_t size, float rest)
{
    if (size == step_bytes(type))
        return pair;
    vi places = lane_numbers() * (type == VB_ELEMENT_BF16 ? 2 : 1);
    int32_t count = (int32_t)(size / size_of(type)), later = type == VB_ELEMENT_BF16 ? 1 : VF_LANES;
    return (struct pair){{vf_select(places < count, pair.half[0], vf_set(rest)),
                          vf_select(places + later < count, pair.half[1], vf_set(rest))}};
}

VB_INLINE void fetch_step(enum vb_element type, const char *from)
{
    for (size_t line = 0; line < step_bytes(type); line += CACHE_LINE)
        __builtin_prefetch(from + line);
}
