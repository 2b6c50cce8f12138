/* Loading and storing F32, F16 and BF16 as floats. Part of table_body.h. Everywhere a `type` or a
 * full `count` is a constant by the time that these are inlined. */

#define VECTOR_BYTES sizeof(vf)

enum {
    CACHE_LINE = 64,
    FETCH_AHEAD = 2048 /* bytes */
};

/* Calls an inline function with the type as a constant first argument. */
#define FOR_TYPE(type, function, ...)                                   \
    ((type) == VB_ELEMENT_F32   ? function(VB_ELEMENT_F32, __VA_ARGS__) \
     : (type) == VB_ELEMENT_F16 ? function(VB_ELEMENT_F16, __VA_ARGS__) \
                                : function(VB_ELEMENT_BF16, __VA_ARGS__))

/* Runs the statement for each vector of `total` elements, with its place in `i` and its length in
 * `lanes`. Only the last copy of it handles a short vector. */
#define EACH_VECTOR(total, ...)                                                 \
    do {                                                                        \
        size_t i = 0;                                                           \
        for (const size_t lanes = VF_LANES; i + lanes <= (total); i += lanes) { \
            __VA_ARGS__;                                                        \
        }                                                                       \
        const size_t lanes = ((total)-i) % VF_LANES;                            \
        if (lanes) {                                                            \
            __VA_ARGS__;                                                        \
        }                                                                       \
    } while (0)

VB_INLINE size_t size_of(enum vb_element type)
{
    return type == VB_ELEMENT_F16 || type == VB_ELEMENT_BF16  ? 2
           : type == VB_ELEMENT_F32 || type == VB_ELEMENT_I32 ? 4
                                                              : 8;
}

VB_INLINE vi lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (vi)vf_load(numbers);
}

/* The first `count` lanes of `value`, and `rest` in the others. */
VB_INLINE vf keep_lanes(vf value, size_t count, float rest)
{
    return count == VF_LANES ? value
                             : vf_select(lane_numbers() < (int32_t)count, value, vf_set(rest));
}

VB_INLINE vf load(enum vb_element type, const void *array, size_t first, size_t count)
{
    return load_reals(vb_cpu_real(type), array, first, count);
}

VB_INLINE void store(enum vb_element type, void *array, size_t first, size_t count, vf value)
{
    store_reals(vb_cpu_real(type), array, first, count, value);
}

VB_INLINE bool is_short(enum vb_element type)
{
    return size_of(type) == 2;
}

VB_INLINE vf over_one_plus_exp_of_minus(vf numerator, vf x, bool rough)
{
    return vf_divide(numerator, 1 + vf_exp2_as(x * (float)-M_LOG2E, rough), rough);
}
