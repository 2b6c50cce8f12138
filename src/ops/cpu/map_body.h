/* The elementwise operators. Part of table_body.h. Each step takes two vectors of floats. */

enum {
    INPUTS = VB_OPERATOR_OPERANDS - 1
};

struct pair {
    vf half[2];
};

VB_INLINE size_t step_bytes(enum vb_element type)
{
    return size_of(type) == 2 ? VECTOR_BYTES : 2 * VECTOR_BYTES;
}

/* Order does not matter here, so BF16 splits into even and odd elements, which needs no shuffle.
 * Doubles and integers stay as they are. */
VB_INLINE struct pair load_pair(enum vb_element type, const char *from)
{
    if (type == VB_ELEMENT_F16)
        return (struct pair){{vf_load_f16(from), vf_load_f16(from + VECTOR_BYTES / 2)}};
    vu bits = (vu)vf_load(from);
    if (type == VB_ELEMENT_BF16)
        return (struct pair){{(vf)(bits << 16), (vf)(bits & 0xffff0000)}};
    return (struct pair){{(vf)bits, vf_load(from + VECTOR_BYTES)}};
}

/* Rounds to nearest even, in the high half. A NaN made from BF16 inputs has no low bits to carry.
 */
VB_INLINE vu round_high(vf value)
{
    return (vu)value + 0x7fff + ((vu)value >> 16 & 1);
}

VB_INLINE void store_pair(enum vb_element type, char *to, struct pair pair)
{
    if (type == VB_ELEMENT_F16) {
        vf_store_f16(to, pair.half[0]);
        vf_store_f16(to + VECTOR_BYTES / 2, pair.half[1]);
    } else if (type == VB_ELEMENT_BF16) {
        vf_store(to,
                 (vf)(round_high(pair.half[0]) >> 16 | (round_high(pair.half[1]) & 0xffff0000)));
    } else {
        vf_store(to, pair.half[0]);
        vf_store(to + VECTOR_BYTES, pair.half[1]);
    }
}

/* ln(1 + e) = 2 atanh(e / (2 + e)), and e is at most 1. */
VB_INLINE vf cross_entropy(vf x, vf target, vf weight, vf pos_weight)
{
    vf e = vf_exp(-vf_abs(x)), rest = 2 * vf_small_atanh(e / (2 + e)), zero = {0};
    return weight * vf_fma(pos_weight * target, vf_max(zero, -x) + rest,
                           (1 - target) * (vf_max(zero, x) + rest));
}

VB_INLINE vf float_formula(enum vb_op op, vf a, vf b, vf c, vf d, float value)
{
    switch (op) {
    case VB_OP_ADD:
        return a + b;
    case VB_OP_SUB:
        return a - b;
    case VB_OP_MUL:
        return a * b;
    case VB_OP_SWIGLU:
        return a * over_one_plus_exp_of_minus(b, b);
    case VB_OP_SIGMOID:
        return over_one_plus_exp_of_minus(vf_set(1), a);
    case VB_OP_SILU:
        return over_one_plus_exp_of_minus(a, a);
    case VB_OP_ATANH:
        return vf_atanh(a);
    case VB_OP_RECIPROCAL:
        return 1 / a;
    case VB_OP_ADDCMUL:
        return vf_fma(b * value, c, a);
    case VB_OP_CLIP:
        return vf_max(b, vf_min(c, a));
    default:
        return cross_entropy(a, b, c, d);
    }
}

VB_INLINE vd double_formula(enum vb_op op, vd a, vd b, vd c, double value)
{
    switch (op) {
    case VB_OP_ADD:
        return a + b;
    case VB_OP_SUB:
        return a - b;
    case VB_OP_MUL:
        return a * b;
    case VB_OP_SWIGLU:
        return a * b / (1 + vd_exp(-b));
    case VB_OP_SIGMOID:
        return 1 / (1 + vd_exp(-a));
    case VB_OP_SILU:
        return a / (1 + vd_exp(-a));
    case VB_OP_ATANH:
        return vd_atanh(a);
    case VB_OP_RECIPROCAL:
        return 1 / a;
    case VB_OP_ADDCMUL:
        return a + value * b * c;
    default:
        a = vd_select((vq)(c < a), c, a);
        return vd_select((vq)(b > a), b, a);
    }
}

VB_INLINE vf formula(enum vb_op op, enum vb_element type, vf a, vf b, vf c, vf d, float value)
{
    if (type == VB_ELEMENT_I32)
        return (vf)((vu)a + (vu)b);
    if (type == VB_ELEMENT_I64)
        return (vf)((vq)a + (vq)b);
    if (type == VB_ELEMENT_F64)
        return (vf)double_formula(op, (vd)a, (vd)b, (vd)c, value);
    return float_formula(op, a, b, c, d, value);
}

VB_INLINE int inputs_of(enum vb_op op)
{
    return op == VB_OP_BCE                           ? 4
           : op == VB_OP_ADDCMUL || op == VB_OP_CLIP ? 3
           : op <= VB_OP_SWIGLU                      ? 2
                                                     : 1;
}

/* Only cross-entropy's weights can be absent, and then they are 1. */
VB_INLINE struct pair map_step(enum vb_op op, enum vb_element type, const char *const *in,
                               size_t at, float value)
{
    struct pair x[INPUTS], y;
    VB_UNROLL
    for (int i = 0; i < INPUTS; i++)
        x[i] = i < inputs_of(op) && (op != VB_OP_BCE || i < 2 || in[i])
                   ? load_pair(type, in[i] + at)
                   : (struct pair){{vf_set(1), vf_set(1)}};
    VB_UNROLL
    for (int h = 0; h < 2; h++)
        y.half[h] =
            formula(op, type, x[0].half[h], x[1].half[h], x[2].half[h], x[3].half[h], value);
    return y;
}

/* The last `size` bytes of a row go through whole steps on the stack. Returns their sum. */
VB_INLINE vf map_tail(enum vb_op op, enum vb_element type, char *out, const char *const *in,
                      size_t at, size_t size, float value)
{
    size_t first = MIN(size, VECTOR_BYTES), second = size_of(type) == 2 ? 0 : size - first;
    struct pair copies[INPUTS], result;
    const char *copied[INPUTS] = {0};
    VB_UNROLL
    for (int i = 0; i < inputs_of(op); i++)
        if (op != VB_OP_BCE || i < 2 || in[i]) {
            copies[i] = (struct pair){
                {vf_load_bytes(in[i] + at, first), vf_load_bytes(in[i] + at + first, second)}};
            copied[i] = (const char *)&copies[i];
        }
    struct pair y = map_step(op, type, copied, 0, value);
    if (op == VB_OP_BCE && !out) {
        vi places = lane_numbers() * (type == VB_ELEMENT_BF16 ? 2 : 1);
        int32_t count = (int32_t)(size / size_of(type)),
                later = type == VB_ELEMENT_BF16 ? 1 : VF_LANES;
        return (vf)((vi)y.half[0] & (places < count)) +
               (vf)((vi)y.half[1] & (places + later < count));
    }
    store_pair(type, (char *)&result, y);
    vf_store_bytes(out + at, result.half[0], first);
    if (second)
        vf_store_bytes(out + at + first, result.half[1], second);
    return (vf){0};
}

VB_INLINE double map_block(enum vb_element type, enum vb_op op, const struct vb_block *block,
                           float value)
{
    size_t bytes = block->columns * size_of(type), whole = bytes - bytes % step_bytes(type);
    double total = 0;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)block->rows; row++) {
        char *at[VB_OPERATOR_OPERANDS] = {0};
        VB_UNROLL
        for (int i = 0; i <= inputs_of(op); i++)
            if (op != VB_OP_BCE || block->planes[i].at)
                at[i] = block->planes[i].at + row * block->planes[i].row_step;
        const char *const in[INPUTS] = {at[1], at[2], at[3], at[4]};
        vf sum = {0};
        for (size_t done = 0; done < whole; done += step_bytes(type)) {
            struct pair y = map_step(op, type, in, done, value);
            if (op == VB_OP_BCE && !at[0])
                sum += y.half[0] + y.half[1];
            else
                store_pair(type, at[0] + done, y);
        }
        if (whole < bytes)
            sum += map_tail(op, type, at[0], in, whole, bytes - whole, value);
        if (op == VB_OP_BCE)
            total += vf_sum(sum);
    }
    return total;
}

VB_INLINE double map_as(enum vb_op op, enum vb_element type, const struct vb_block *block,
                        float value)
{
    if (op == VB_OP_ADD && type == VB_ELEMENT_I32)
        return map_block(VB_ELEMENT_I32, op, block, value);
    if (op == VB_OP_ADD && type == VB_ELEMENT_I64)
        return map_block(VB_ELEMENT_I64, op, block, value);
    if (op != VB_OP_BCE && type == VB_ELEMENT_F64)
        return map_block(VB_ELEMENT_F64, op, block, value);
    return FOR_TYPE(type, map_block, op, block, value);
}

static double map(enum vb_op op, enum vb_element type, const struct vb_block *block, float value)
{
#define MAP_CASE(id) \
    case id:         \
        return map_as(id, type, block, value)
    switch (op) {
        MAP_CASE(VB_OP_ADD);
        MAP_CASE(VB_OP_SUB);
        MAP_CASE(VB_OP_MUL);
        MAP_CASE(VB_OP_SWIGLU);
        MAP_CASE(VB_OP_SIGMOID);
        MAP_CASE(VB_OP_SILU);
        MAP_CASE(VB_OP_ATANH);
        MAP_CASE(VB_OP_RECIPROCAL);
        MAP_CASE(VB_OP_ADDCMUL);
        MAP_CASE(VB_OP_CLIP);
    default:
        return map_as(VB_OP_BCE, type, block, value);
    }
}
