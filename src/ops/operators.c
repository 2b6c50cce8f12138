#include "ops/operators.h"

#include <float.h>
#include <math.h>

#include "base/suggest.h"

enum {
    SHORT_FLOATS = 1 << VB_ELEMENT_F32 | 1 << VB_ELEMENT_F16 | 1 << VB_ELEMENT_BF16,
    FLOATS = SHORT_FLOATS | 1 << VB_ELEMENT_F64,
    NUMBERS = FLOATS | 1 << VB_ELEMENT_I32 | 1 << VB_ELEMENT_I64,
    ALL = NUMBERS | 1 << VB_ELEMENT_I8 | 1 << VB_ELEMENT_I16 | 1 << VB_ELEMENT_BOOL,

    OPTIONAL = VB_OPERAND_OPTIONAL,
    STORED = VB_OPERAND_STORED,
    ANY_WIDTH = VB_OPERAND_ANY_WIDTH,
    DENSE = VB_OPERAND_DENSE,
    ROWS = VB_OPERAND_DENSE_ROWS,
    LINES = VB_OPERAND_DENSE_LINES
};

/* clang-format off */
#define IN(name_, low_, high_, ...) {name_, low_, .high = high_, __VA_ARGS__}
#define OUT(name_, ...) {name_, .answer = "ans", .answer_type = VB_ELEMENT_F64, __VA_ARGS__}
#define OUT_IN_ITS_TYPE(name_) {name_, .answer = "ans"}
#define TOP_K_OUTPUTS(index_type) \
    {"values", 0, 0, DENSE, VB_ELEMENT_F32, "lable_values", VB_ELEMENT_F32}, \
    {"indices", 0, 0, DENSE, VB_ELEMENT_I32, "lable_indices", index_type}

#define OPERATOR(id, name, symbol, types, ...) [id] = {id, types, name, symbol, __VA_ARGS__}
#define OPERANDS(...) .operands = {__VA_ARGS__}

const struct vb_operator vb_operators[VB_OPS] = {
    OPERATOR(VB_OP_ADD, "add", "Add", NUMBERS,
        OPERANDS(OUT("c"), IN("a", -2, 2), IN("b", -2, 2))),
    OPERATOR(VB_OP_SUB, "sub", "Sub", FLOATS,
        OPERANDS(OUT("c"), IN("a", -2, 2), IN("b", -2, 2))),
    OPERATOR(VB_OP_MUL, "mul", "Mul", FLOATS,
        OPERANDS(OUT_IN_ITS_TYPE("c"), IN("a", -2, 2), IN("b", -2, 2))),
    OPERATOR(VB_OP_SWIGLU, "swiglu", "SwiGLU", FLOATS,
        OPERANDS(OUT("c"), IN("a", -2, 2), IN("b", -4, 4))),
    OPERATOR(VB_OP_SIGMOID, "sigmoid", "Sigmoid", FLOATS,
        OPERANDS(OUT("y"), IN("x", -4, 4))),
    OPERATOR(VB_OP_SILU, "silu", "Silu", FLOATS,
        OPERANDS(OUT("output"), IN("input", -4, 4))),
    OPERATOR(VB_OP_ATANH, "atanh", "Atanh", FLOATS,
        OPERANDS(OUT("y"), IN("a", -0.98, 0.98))),
    OPERATOR(VB_OP_RECIPROCAL, "reciprocal", "Reciprocal", FLOATS,
        OPERANDS(OUT("y"), IN("x", -4, 4))),
    OPERATOR(VB_OP_ADDCMUL, "addcmul", "Addcmul", FLOATS,
        OPERANDS(OUT("out"), IN("input", -2, 2), IN("t1", -2, 2), IN("t2", -2, 2)),
        {{"value", VB_GGUF_F32, 1, -FLT_MAX, FLT_MAX, true}}),
    OPERATOR(VB_OP_CLIP, "clip", "Clip", FLOATS,
        OPERANDS(OUT("y"), IN("x", -2, 2), IN("min_val", -1.5, 0), IN("max_val", 0, 1.5))),
    OPERATOR(VB_OP_ONES, "ones", "Ones", ALL,
        OPERANDS(OUT("y"), IN("x", -2, 2))),
    OPERATOR(VB_OP_ZEROS, "zeros", "Zeros", ALL,
        OPERANDS(OUT("y"), IN("x", -2, 2))),
    OPERATOR(VB_OP_REARRANGE, "rearrange", "Rearrange", ALL,
        OPERANDS(OUT_IN_ITS_TYPE("dst"), IN("src", -2, 2))),

    OPERATOR(VB_OP_GEMM, "gemm", "Gemm", SHORT_FLOATS,
        OPERANDS(OUT("c", .low = -1, .high = 1, .flags = STORED | LINES),
                 IN("a", -1, 1, LINES), IN("b", -1, 1, LINES)),
        {{"alpha", VB_GGUF_F32, 1, -FLT_MAX, FLT_MAX, false},
         {"beta", VB_GGUF_F32, 0, -FLT_MAX, FLT_MAX, false}}),
    OPERATOR(VB_OP_CDIST, "cdist", "Cdist", SHORT_FLOATS,
        OPERANDS(OUT("out"), IN("x1", -1, 1), IN("x2", -1, 1)),
        {{"p", VB_GGUF_F64, 2, 1e-3, INFINITY, true}}),
    OPERATOR(VB_OP_RMS_NORM, "rms_norm", "RMSNorm", FLOATS,
        OPERANDS(OUT("y", .flags = ROWS), IN("x", -2, 2, ROWS), IN("w", -2, 2, DENSE | ANY_WIDTH)),
        {{"epsilon", VB_GGUF_F32, 1e-5, 0, FLT_MAX, false}}),
    OPERATOR(VB_OP_CAUSAL_SOFTMAX, "causal_softmax", "CausalSoftmax", SHORT_FLOATS,
        OPERANDS(OUT("y"), IN("x", -4, 4))),
    OPERATOR(VB_OP_ROPE, "rope", "RoPE", FLOATS,
        OPERANDS(OUT("y", .flags = ROWS), IN("x", -2, 2, ROWS),
                 IN("pos_ids", 0, 0, DENSE | ANY_WIDTH, VB_ELEMENT_I32),
                 IN("sin_table", -1, 1, DENSE), IN("cos_table", -1, 1, DENSE)),
        {{"algo", VB_GGUF_I32, 0, 0, 1, false}}),
    OPERATOR(VB_OP_BCE, "binary_cross_entropy_with_logits", "BCEWithLogits", SHORT_FLOATS,
        OPERANDS(OUT("out"), IN("logits", -4, 4), IN("target", 0, 1),
                 IN("weight", 0.25, 2, OPTIONAL), IN("pos_weight", 0.25, 3, OPTIONAL | DENSE)),
        {{"reduction", VB_GGUF_I32, VB_REDUCE_MEAN, VB_REDUCE_NONE, VB_REDUCE_SUM, true}}),

    OPERATOR(VB_OP_RANDOM_SAMPLE, "random_sample", "RandomSample", FLOATS,
        OPERANDS({"result", 0, 0, STORED | DENSE | ANY_WIDTH, VB_ELEMENT_I64, "ans", VB_ELEMENT_I64},
                 IN("data", -8, 12, DENSE)),
        {{"random_val", VB_GGUF_F32, 0.7, 0, 1, false},
         {"topp", VB_GGUF_F32, 0.9, 0, FLT_MAX, false},
         {"topk", VB_GGUF_I32, 50, 1, INT32_MAX, false},
         {"temperature", VB_GGUF_F32, 1, 0, FLT_MAX, false},
         {"voc", VB_GGUF_I32, 0, 0, INT32_MAX, true}}), /* 0: the length of the data */
    OPERATOR(VB_OP_TOPKSOFTMAX, "topksoftmax", "Topksoftmax", SHORT_FLOATS,
        OPERANDS(TOP_K_OUTPUTS(VB_ELEMENT_I64), IN("x", -4, 12, ROWS)),
        {{"topk", VB_GGUF_I32, 8, 1, INT32_MAX, false},
         {"norm", VB_GGUF_BOOL, 0, 0, 1, false}}),
    OPERATOR(VB_OP_TOPKROUTER, "topkrouter", "Topkrouter", SHORT_FLOATS,
        OPERANDS(TOP_K_OUTPUTS(VB_ELEMENT_I32), IN("x", -2, 2, ROWS),
                 IN("correction_bias", -0.1, 0.2, DENSE, VB_ELEMENT_F32)),
        {{"topk", VB_GGUF_I32, 8, 1, INT32_MAX, false},
         {"routed_scaling_factor", VB_GGUF_F32, 2.5, -FLT_MAX, FLT_MAX, false}}),
};
/* clang-format on */

const struct vb_operator *vb_operator_find(const char *name)
{
    if (strcmp(name, "matmul") == 0)
        return &vb_operators[VB_OP_GEMM];
    for (int i = 0; i < VB_OPS; i++)
        if (strcmp(name, vb_operators[i].name) == 0)
            return &vb_operators[i];
    return NULL;
}

static int place_of(const char *what, const char *name, const char *const *names,
                    struct vb_error *error)
{
    g_autofree char *plain = g_strdelimit(g_ascii_strdown(name, -1), "-", '_');
    for (int i = 0; names[i]; i++)
        if (strcmp(plain, names[i]) == 0)
            return i;
    if (names[0])
        vb_error_unknown_name(error, what, name, names);
    else
        vb_error_set(error, VB_ERROR_USAGE, "unknown %s '%.200s': the operator has none", what,
                     name);
    return -1;
}

const struct vb_operator *vb_operator_require(const char *name, struct vb_error *error)
{
    const char *names[VB_OPS + 2] = {[VB_OPS] = "matmul"};
    for (int i = 0; i < VB_OPS; i++)
        names[i] = vb_operators[i].name;
    int place = place_of("operator", name, names, error);
    return place < 0 ? NULL : vb_operator_find(names[place]);
}

int vb_operand_place(const struct vb_operator *op, const char *name, struct vb_error *error)
{
    const char *names[G_N_ELEMENTS(op->operands)];
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        names[i] = op->operands[i].name;
    return place_of("tensor", name, names, error);
}

int vb_attribute_place(const struct vb_operator *op, const char *name, struct vb_error *error)
{
    const char *names[G_N_ELEMENTS(op->attributes)];
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        names[i] = op->attributes[i].name;
    return place_of("attribute", name, names, error);
}
