/* Conversion kernels. Part of table_body.h. */

#define WIDEN_CASE(dtype, type)                                                  \
    case dtype:                                                                  \
        for (size_t i = 0; i < count; i++) {                                     \
            type value;                                                          \
            memcpy(&value, (const char *)from + i * sizeof value, sizeof value); \
            to[i] = value;                                                       \
        }                                                                        \
        break

/* Plain loops, which the compiler vectorises. */
#define WIDEN_CASES                  \
    WIDEN_CASE(VB_FLOAT32, float);   \
    WIDEN_CASE(VB_FLOAT64, double);  \
    WIDEN_CASE(VB_UINT8, uint8_t);   \
    WIDEN_CASE(VB_INT8, int8_t);     \
    WIDEN_CASE(VB_UINT16, uint16_t); \
    WIDEN_CASE(VB_INT16, int16_t);   \
    WIDEN_CASE(VB_UINT32, uint32_t); \
    WIDEN_CASE(VB_INT32, int32_t);   \
    WIDEN_CASE(VB_UINT64, uint64_t); \
    WIDEN_CASE(VB_INT64, int64_t)

VB_INLINE void widen_halves(const char *from, float *to, size_t count, bool bfloat)
{
    size_t i = 0;
    for (; i + VF_LANES <= count; i += VF_LANES)
        vf_store(to + i, load_half(from + 2 * i, bfloat));
    if (i < count) {
        uint16_t tail[VF_LANES] = {0};
        memcpy(tail, from + 2 * i, 2 * (count - i));
        vf_store_first(to + i, load_half(tail, bfloat), count - i);
    }
}

VB_INLINE void narrow_to_halves(const float *from, char *to, size_t count, bool bfloat)
{
    size_t i = 0;
    for (; i + VF_LANES <= count; i += VF_LANES)
        store_half(to + 2 * i, vf_load(from + i), bfloat);
    if (i < count) {
        uint16_t tail[VF_LANES];
        store_half(tail, vf_load_first(from + i, count - i), bfloat);
        memcpy(to + 2 * i, tail, 2 * (count - i));
    }
}

static void to_float32(enum vb_dtype dtype, const void *restrict from, float *restrict to,
                       size_t count)
{
    switch (dtype) {
        WIDEN_CASES;
    case VB_FLOAT16:
        widen_halves(from, to, count, false);
    }
}

static void to_float64(enum vb_dtype dtype, const void *restrict from, double *restrict to,
                       size_t count)
{
    switch (dtype) {
        WIDEN_CASES;
    case VB_FLOAT16:
        for (size_t done = 0, step = 0; done < count; done += step) {
            float floats[256];
            step = count - done < 256 ? count - done : 256;
            widen_halves((const char *)from + 2 * done, floats, step, false);
            to_float64(VB_FLOAT32, floats, to + done, step);
        }
    }
}

static void from_bfloat16(const void *from, float *to, size_t count)
{
    widen_halves(from, to, count, true);
}

static void to_float16(const float *from, void *to, size_t count)
{
    narrow_to_halves(from, to, count, false);
}

static void to_bfloat16(const float *from, void *to, size_t count)
{
    narrow_to_halves(from, to, count, true);
}
