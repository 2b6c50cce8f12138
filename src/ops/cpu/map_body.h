/* The elementwise operators. Part of table_body.h. */

enum {
    INPUTS = VB_OPERATOR_OPERANDS - 1
};

/* ln(1 + e) = 2 atanh(e / (2 + e)), and e is at most 1. */
VB_INLINE vf cross_entropy(vf x, vf target, vf weight, vf pos_weight, bool rough)
{
    vf e = vf_exp2_as(vf_abs(x) * (float)-M_LOG2E, rough), zero = {0}, two = vf_set(2);
    vf half_rest = vf_small_atanh(vf_divide(e, 2 + e, rough), rough);
    return weight * vf_fma(pos_weight * target, vf_fma(half_rest, two, -vf_min(zero, x)),
                           (1 - target) * vf_fma(half_rest, two, vf_max(zero, x)));
}

VB_INLINE vf float_formula(enum vb_op op, vf a, vf b, vf c, vf d, float value, bool rough)
{
    switch (op) {
    case VB_OP_ADD:
        return a + b;
    case VB_OP_SUB:
        return a - b;
    case VB_OP_MUL:
        return a * b;
    case VB_OP_SWIGLU:
        return a * over_one_plus_exp_of_minus(b, b, rough);
    case VB_OP_SIGMOID:
        return over_one_plus_exp_of_minus(vf_set(1), a, rough);
    case VB_OP_SILU:
        return over_one_plus_exp_of_minus(a, a, rough);
    case VB_OP_ATANH:
        return vf_atanh(a, rough);
    case VB_OP_RECIPROCAL:
        return 1 / a;
    case VB_OP_ADDCMUL:
        return vf_fma(b * value, c, a);
    case VB_OP_CLIP:
        return vf_max(b, vf_min(c, a));
    default:
        return cross_entropy(a, b, c, d, rough);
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
    return float_formula(op, a, b, c, d, value, is_short(type));
}

VB_INLINE int inputs_of(enum vb_op op)
{
    return op == VB_OP_BCE                           ? 4
           : op == VB_OP_ADDCMUL || op == VB_OP_CLIP ? 3
           : op <= VB_OP_SWIGLU                      ? 2
                                                     : 1;
}

/* Only cross-entropy's weights can be absent, and then they are 1; or its output, and then this
 * returns the sum. */
VB_INLINE vf map_step(enum vb_op op, enum vb_element type, char *const *rows, size_t at,
                      size_t size, float value, bool stream)
{
    struct pair x[INPUTS], y;
    VB_UNROLL
    for (int i = 0; i < INPUTS; i++) {
        bool present = i < inputs_of(op) && (op != VB_OP_BCE || i < 2 || rows[i + 1]);
        x[i] = present ? load_pair(type, rows[i + 1] + at, size)
                       : (struct pair){{vf_set(1), vf_set(1)}};
        if (present && stream)
            fetch_step(type, rows[i + 1] + at + FETCH_AHEAD);
    }
    VB_UNROLL
    for (int h = 0; h < 2; h++)
        y.half[h] =
            formula(op, type, x[0].half[h], x[1].half[h], x[2].half[h], x[3].half[h], value);
    if (op == VB_OP_BCE && !rows[0]) {
        y = keep_pair(type, y, size, 0);
        return y.half[0] + y.half[1];
    }
    store_pair(type, rows[0] + at, size, y.half[0], y.half[1], stream);
    return (vf){0};
}

VB_INLINE double map_block(enum vb_element type, enum vb_op op, const struct vb_block *block,
                           float value)
{
    const size_t bytes = block->columns * size_of(type);
    const bool stream = block->stream;
    double total = 0;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)block->rows; row++) {
        char *rows[VB_OPERATOR_OPERANDS] = {0};
        VB_UNROLL
        for (int i = 0; i <= inputs_of(op); i++)
            if (op != VB_OP_BCE || block->planes[i].at)
                rows[i] = block->planes[i].at + row * block->planes[i].row_step;
        vf sum = {0};
        EACH_PAIR(type, stream ? -(uintptr_t)rows[0] % VECTOR_BYTES : 0, bytes,
                  sum += map_step(op, type, rows, at, size, value, stream));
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
